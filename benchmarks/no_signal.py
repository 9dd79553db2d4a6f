"""Honesty under the null: simulated cohorts whose slides say nothing, through the default recipe."""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from measuring import figure

# isort: split
from cohorts import make_cohort, scored_by_recipe

from coverslip.evaluation.scoring import SHARED_TRAINING
from coverslip.runtime.hardware import cores


def one_cohort(seed):
    """Age predicts the outcome, so the primary comparison has a real baseline. Sizes and widths vary with the seed."""
    rng = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory() as folder:
        patients, width = int(rng.integers(30, 200)), int(rng.choice([12, 48, 192]))
        scored = scored_by_recipe(*make_cohort(Path(folder), patients, signal=0, width=width, seed=seed), seed)
    return *scored.estimates("slides")["c_index"], scored.differences("slides+clinical", "clinical")["c_index"].low


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=200)
    parser.add_argument("--first", type=int, default=200, help="the first seed; 0 to 199 set the widening")
    given = parser.parse_args()
    with ProcessPoolExecutor(cores()) as pool:
        value, low, high, least_gain = np.array(
            list(pool.map(one_cohort, range(given.first, given.first + given.cohorts)))
        ).T
    plain_low, plain_high = (value + (limit - value) / SHARED_TRAINING for limit in (low, high))
    figure(f"Mean c-index of {given.cohorts} simulated cohorts with no signal", f"{value.mean():.3f}", "Chance: 0.5")
    unwidened = f"Without widening: {((plain_low <= 0.5) & (plain_high >= 0.5)).mean():.1%}"
    figure("Their 95% intervals that cover 0.5", f"{((low <= 0.5) & (high >= 0.5)).mean():.1%}", unwidened)
    figure("Their primary comparisons that claim a gain", f"{(least_gain > 0).mean():.1%}")
