"""How well the features predict the hospital, which a model could use in place of the disease."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from coverslip.cohort.bags import Bag
from coverslip.cohort.folds import assign_folds
from coverslip.learners.tabular import fit_scaling, scaled

MIN_PATIENTS = 10
_FOLDS, _TILES, _MAX_PATIENTS = 5, 64, 2000


@dataclass(frozen=True)
class HospitalCheck:
    auc: float
    """Cross-validated, one hospital against the rest, averaged over hospitals."""
    hospitals: int
    patients: int


def hospital_check(bags: Sequence[Bag], hospitals: np.ndarray, patients: np.ndarray) -> HospitalCheck | None:
    """A ridge classifier on each bag's mean. None unless two hospitals have enough patients."""
    rng = np.random.default_rng(0)
    rows = rng.permutation(np.unique(patients, return_index=True)[1])[:_MAX_PATIENTS]
    names, counts = np.unique(hospitals[rows], return_counts=True)
    names = names[(counts >= MIN_PATIENTS) & (names != "")]
    if len(names) < 2:
        return None
    rows = rows[np.isin(hospitals[rows], names)]
    table = np.stack([np.ma.masked_invalid(bags[row].sample(_TILES, rng)).mean(0).filled(np.nan) for row in rows])
    table = scaled(table, fit_scaling(table))
    similarity, truth = table @ table.T / table.shape[1], hospitals[rows, None] == names
    folds, aucs = assign_folds(rows, hospitals[rows], _FOLDS, 0), []
    for seen in (folds != fold for fold in range(_FOLDS)):
        weights = np.linalg.solve(similarity[seen][:, seen] + np.eye(seen.sum()), truth[seen] - truth[seen].mean(0))
        for scores, own in zip((similarity[~seen][:, seen] @ weights).T, truth[~seen].T, strict=True):
            aucs.append((1 + np.sign(scores[own, None] - scores[~own]).mean()) / 2)
    return HospitalCheck(float(np.mean(aucs)), len(names), len(rows))
