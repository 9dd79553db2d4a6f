"""What a learner may see of the samples: everything but their outcomes."""

from dataclasses import dataclass

import numpy as np

from coverslip.cohort.bags import Bag


@dataclass(frozen=True, eq=False)
class Samples:
    """A sample is a patient or a slide. Its group is the patient or the hospital."""

    ids: np.ndarray
    patients: np.ndarray
    groups: np.ndarray
    covariates: np.ndarray
    bags: dict[str, list[Bag]]
    """By the name of the feature set."""

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, rows: np.ndarray) -> "Samples":
        bags = {name: [own[row] for row in rows] for name, own in self.bags.items()}
        return Samples(self.ids[rows], self.patients[rows], self.groups[rows], self.covariates[rows], bags)
