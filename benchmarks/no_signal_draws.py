"""Honesty under the null, where the splits are repeated random draws that overlap."""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from measuring import figure

# isort: split
from cohorts import DEFAULT_MODELS, make_cohort
from draws import random_draws, scored_on

from coverslip.runtime.hardware import cores


def one_cohort(draws, share, seed):
    """Return the c-index of the slides, its limits, and the lower limit of what they add to age.

    The cohorts are those of no_signal.py: age predicts the outcome, and the slides do not.
    """
    rng = np.random.default_rng(seed)
    patients = int(rng.integers(30, 200))
    width = int(rng.choice([12, 48, 192]))
    with tempfile.TemporaryDirectory() as folder:
        samples, outcome = make_cohort(Path(folder), patients, signal=0, width=width, seed=seed)
        splits = random_draws(outcome.strata, draws, share, seed)
        scored = scored_on(splits, DEFAULT_MODELS, samples, outcome, seed)
    gain = scored.differences("slides+clinical", "clinical")["c_index"]
    return *scored.estimates("slides")["c_index"], gain.low


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=100)
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--share", type=float, default=0.1, help="the share of the patients that a draw scores")
    parser.add_argument("--workers", type=int, default=cores())
    given = parser.parse_args()
    with ProcessPoolExecutor(given.workers) as pool:
        results = list(pool.map(partial(one_cohort, given.draws, given.share), range(given.cohorts)))
    value, low, high, least_gain = np.array(results).T
    covered = (low <= 0.5) & (high >= 0.5)
    figure(
        f"95% intervals that cover 0.5, in {given.cohorts} cohorts with no signal and {given.draws} random draws of "
        f"{given.share:.0%}",
        f"{covered.mean():.1%}",
        f"Mean c-index: {value.mean():.3f}. Claims of a gain: {(least_gain > 0).mean():.1%}",
    )
