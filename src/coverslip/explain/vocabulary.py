"""A deep model in named features: how the tiles that raise its prediction differ from those that lower it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy

from coverslip.pathomics.glossary import glossary

TILES_EACH_WAY = 6
FEWEST_PATIENTS = 5
LEVEL = 0.95


def extreme_tiles(contributions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Indices of one patient's highest and lowest tiles: a quarter of them each way, from 1 to `TILES_EACH_WAY`."""
    known = np.flatnonzero(np.isfinite(contributions))
    rising = known[np.argsort(contributions[known], kind="stable")]
    if not len(rising) or contributions[rising[0]] == contributions[rising[-1]]:
        return rising[:0], rising[:0]
    count = min(TILES_EACH_WAY, max(1, len(rising) // 4))
    return rising[-count:], rising[:count]


def contrasts(patients: Sequence[tuple[np.ndarray, np.ndarray]]) -> pd.DataFrame:
    """A row per word of the glossary, from each patient's raising and lowering tiles × words.

    `difference` is the mean over patients of raising less lowering, in SDs of all these tiles. Patients, not tiles, are
    the observations. Intervals and `p` are Student's, with Bonferroni's correction. A word that too few patients
    define, or that never varies, has no row.
    """
    sides = [[np.ma.masked_invalid(tiles.astype(float)) for tiles in own] for own in patients]
    raising, lowering = (np.ma.stack([own[side].mean(0) for own in sides]) for side in (0, 1))
    spread = np.ma.concatenate([tiles for own in sides for tiles in own]).std(0)
    differences = (raising - lowering) / spread
    kept = differences.count(0) >= FEWEST_PATIENTS
    differences, unpaired = differences[:, kept], np.ma.getmaskarray(differences[:, kept])
    count, mean, tests = differences.count(0), differences.mean(0).filled(0), max(1, kept.sum())
    error = (differences.std(0, ddof=1).filled(0) / np.sqrt(count)).clip(1e-12)
    margin = error * scipy.special.stdtrit(count - 1, 1 - (1 - LEVEL) / (2 * tests))
    return pd.DataFrame(glossary())[kept].assign(
        raising=np.ma.array(raising[:, kept], mask=unpaired).mean(0).filled(np.nan),
        lowering=np.ma.array(lowering[:, kept], mask=unpaired).mean(0).filled(np.nan),
        difference=mean,
        low=mean - margin,
        high=mean + margin,
        p=(2 * tests * scipy.special.stdtr(count - 1, -abs(mean) / error)).clip(max=1),
        patients=count,
        agreeing=(differences.filled(0) * mean > 0).sum(0),
    )
