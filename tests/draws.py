"""Repeated random splits, and the files that hold them."""

import numpy as np
import pandas as pd

from coverslip.cohort.folds import Split
from coverslip.evaluation.cross_validation import cross_validate
from coverslip.evaluation.scoring import Scored


def random_draws(strata, draws=10, share=0.1, seed=0):
    """Return splits that each score a fresh random `share` of every stratum, and train on the rest."""
    rng = np.random.default_rng(seed)
    everyone = np.arange(len(strata))
    splits = []
    for draw in range(draws):
        chosen = []
        for stratum in np.unique(strata):
            members = everyone[strata == stratum]
            chosen += rng.choice(members, max(1, round(share * len(members))), replace=False).tolist()
        splits.append(Split(str(draw), np.setdiff1d(everyone, chosen), np.sort(chosen)))
    return splits


def scored_on(splits, models, samples, outcome, seed=0):
    fitted = cross_validate(models, samples, outcome, splits, seed=seed)
    return Scored.gather(samples, outcome, splits, fitted, seed)


def write_split_folder(folder, draws):
    """Write three files for each draw, as CLAM does. A draw maps `train`, `val` and `test` to their ids."""
    folder.mkdir()
    for index, sides in enumerate(draws):
        ragged = pd.DataFrame({side: pd.Series(ids) for side, ids in sides.items()})
        ragged.to_csv(folder / f"splits_{index}.csv")
        everyone = pd.Index([name for ids in sides.values() for name in ids])
        flags = pd.DataFrame({side: everyone.isin(ids) for side, ids in sides.items()}, everyone)
        flags.to_csv(folder / f"splits_{index}_bool.csv")
        counts = pd.DataFrame({side: len(ids) for side, ids in sides.items()}, ["tumour"])
        counts.to_csv(folder / f"splits_{index}_descriptor.csv")
    return folder
