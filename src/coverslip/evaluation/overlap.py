"""What follows when folds score some of the same patients, as repeated random splits do.

Such folds are not independent, so the mean of their metrics varies more than their number suggests. Where no two folds
overlap, each function here gives the usual answer for independent folds.
"""

from collections.abc import Sequence

import numpy as np
import scipy


def first_scorings(patients: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Return a mask of the rows that belong to the first fold to score their patient.

    Which fold comes first does not depend on outcomes or predictions, so these rows are a fair sample.
    """
    _, first_row, patient_of_row = np.unique(patients, return_index=True, return_inverse=True)
    first_fold = folds[first_row]  # (patients,)
    return folds == first_fold[patient_of_row]


def times_scored(patients: np.ndarray, fold_rows: Sequence[np.ndarray]) -> np.ndarray:
    """Return, for each row, the number of folds that score its patient."""
    return _membership(patients, fold_rows).sum(axis=0)[np.unique(patients, return_inverse=True)[1]]


def fold_correlations(units: np.ndarray, fold_rows: Sequence[np.ndarray]) -> np.ndarray:
    """Return the folds × folds correlations of a metric, supposing that a unit counts alike in every fold that has it.

    `units` names each row's patient or hospital. Different models agree less than that, so this errs towards wide
    intervals.
    """
    membership = _membership(units, fold_rows)
    shared = membership @ membership.T  # (folds, folds)
    sizes = np.diag(shared)
    return shared / np.sqrt(np.outer(sizes, sizes))


def variance_of_mean(variances: np.ndarray, correlations: np.ndarray) -> float:
    """Return the variance of a metric's mean over the folds that define it, or NaN if none does.

    `variances` has the metric's variance in each fold, and NaN where it is undefined.
    """
    defined = ~np.isnan(variances)
    if not defined.any():
        return np.nan
    deviations = np.sqrt(variances[defined])
    covariances = np.outer(deviations, deviations) * correlations[np.ix_(defined, defined)]
    return float(covariances.mean())


def student_margin(values: np.ndarray, correlations: np.ndarray) -> float:
    """Return half the width of Student's 95% interval for the mean of `values`, which holds a metric in each fold.

    It is NaN where the folds that define the metric amount to a single one.
    """
    defined = np.isfinite(values)
    count = defined.sum()
    if count < 2:
        return np.nan
    independent_folds = count**2 / correlations[np.ix_(defined, defined)].sum()
    if independent_folds <= 1:
        return np.nan
    deviation = np.nanstd(values, ddof=count / independent_folds)
    degrees_of_freedom = max(independent_folds - 1, 1)
    return float(scipy.special.stdtrit(degrees_of_freedom, 0.975) * deviation / independent_folds**0.5)


def _membership(units: np.ndarray, fold_rows: Sequence[np.ndarray]) -> np.ndarray:
    """Return a folds × distinct units matrix, with 1 where the fold has the unit."""
    names, unit_of_row = np.unique(units, return_inverse=True)
    membership = np.zeros((len(fold_rows), len(names)))
    for fold, rows in enumerate(fold_rows):
        membership[fold, unit_of_row[rows]] = 1
    return membership
