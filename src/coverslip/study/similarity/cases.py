"""Each sample's most similar cases, by the mean of its tiles' features."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from coverslip.cohort.bags import Bag
from coverslip.errors import RunError
from coverslip.explain.retrieval import retrieve
from coverslip.learners.learner import PATHOMICS
from coverslip.learners.tabular import fit_scaling, scaled
from coverslip.outcomes.outcome import Arrays
from coverslip.pathomics import dictionary, slide_vector
from coverslip.pathomics.patches import PATCH_FAMILIES
from coverslip.runtime.workers import Failure
from coverslip.store import versions
from coverslip.store.keys import digest
from coverslip.study.keyed import keep_arrays
from coverslip.study.planning.plan import Plan

MAX_TILES = 2048


@dataclass(frozen=True)
class _Summary:
    bag: Bag
    is_pathomic: bool
    representative: bool
    seed: int

    @property
    def key(self) -> str:
        return digest("mean", versions.SIMILAR_CASES, self.bag.key, self.is_pathomic, self.representative, self.seed)


def similar_cases(plan: Plan, features: str, work: Path) -> pd.DataFrame:
    """The table of `Retrieval.nearest`. No outcome bears on the distance, which is in SDs among training samples."""
    study, samples, outcome = plan.study, plan.cohort.samples, plan.cohort.outcome
    is_pathomic = features == PATHOMICS
    representative = is_pathomic and study.pathomics.representative_tiles
    units = [_Summary(bag, is_pathomic, representative, study.seed) for bag in samples.bags[features]]
    rows = []
    for name, result in zip(samples.ids, keep_arrays(_mean, units, work, "Summarising samples"), strict=True):
        if isinstance(result, Failure):
            raise RunError(f"The features of {name} could not be read: {result.reason}")
        rows.append(result["mean"])
    table = np.stack(rows)
    scaling = fit_scaling(table[plan.splits[-1].train])
    standard = scaled(table, scaling) / np.sqrt(np.count_nonzero(scaling["gain"]) or 1)
    labels = np.array(outcome.target.outputs)[outcome.strata] if study.outcome.label else None
    return retrieve(standard, samples.ids, samples.patients, labels, count=study.pairs.cases).nearest


def _mean(unit: _Summary) -> Arrays:
    tiles = unit.bag.sample(MAX_TILES, np.random.default_rng(unit.seed))
    mean = slide_vector(tiles, representative=unit.representative)
    return {"mean": mean[[own.family in PATCH_FAMILIES for own in dictionary()]] if unit.is_pathomic else mean}
