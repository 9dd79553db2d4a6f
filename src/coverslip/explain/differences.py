"""Whether features differ between classes: unpaired Mann–Whitney tests on patients, with Holm's correction."""

import itertools
from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import stats

_COLUMNS = ["feature", "class", "other", "patients", "other_patients", "auc", "p"]


def patient_means(features: pd.DataFrame, patients: np.ndarray, labels: np.ndarray) -> pd.DataFrame:
    """A row for each patient in each class, indexed by class. A patient's slides are not independent of each other."""
    return features.groupby([labels, patients]).mean().droplevel(1).rename_axis("class")


def against_the_rest(means: pd.DataFrame) -> pd.DataFrame:
    """Each feature, in each class against all others. Two classes make one test."""
    names = means.index.unique()
    if len(names) < 3:
        return between_pairs(means)
    return _tested(means, [(name, "the rest", means.index != name) for name in names])


def between_pairs(means: pd.DataFrame) -> pd.DataFrame:
    """Each feature, in each pair of classes."""
    pairs = itertools.combinations(means.index.unique(), 2)
    return _tested(means, [(name, other, means.index == other) for name, other in pairs])


def _tested(means: pd.DataFrame, contrasts: Iterable[tuple[str, str, np.ndarray]]) -> pd.DataFrame:
    """`auc` is the chance that a patient of `class` has the higher value. `p_holm` allows for all the rows."""
    rows = []
    for (feature, values), (name, other, others) in itertools.product(means.items(), contrasts):
        own, rest = values[means.index == name].dropna(), values[others].dropna()
        if len(own) and len(rest):
            test = stats.mannwhitneyu(own.to_numpy(), rest.to_numpy())
            rows.append((feature, name, other, len(own), len(rest), test.statistic / len(own) / len(rest), test.pvalue))
    table = pd.DataFrame(rows, columns=_COLUMNS)
    return table.assign(p_holm=holm(table["p"].to_numpy(float)))


def holm(p: np.ndarray) -> np.ndarray:
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return adjusted
