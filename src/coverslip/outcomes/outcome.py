"""What learners and the evaluation may ask of an outcome.

A model's scores are a samples × `width` matrix. Losses return their own gradient, so that linear models and networks
share them and none of this needs PyTorch.
"""

from collections.abc import Callable, Mapping
from typing import Protocol, Self

import numpy as np

Arrays = dict[str, np.ndarray]
Loss = Callable[[np.ndarray], tuple[float, np.ndarray]]
"""From scores to a negative log-likelihood, summed over samples, and its gradient."""


class BagLoss(Protocol):
    """A loss that is a sum over samples, for networks that see a few bags at a time."""

    @property
    def width(self) -> int: ...

    def __call__(self, outputs: np.ndarray, rows: np.ndarray) -> tuple[float, np.ndarray]: ...


class Target(Protocol):
    """What is predicted, without anyone's value: all that a saved model needs in order to speak."""

    @property
    def kind(self) -> str: ...

    @property
    def headline(self) -> str:
        """The metric that answers the study's question. A half is chance."""

    @property
    def width(self) -> int: ...

    @property
    def outputs(self) -> tuple[str, ...]:
        """What each column of the scores speaks for."""

    def is_pooled(self, metric: str) -> bool:
        """Whether it counts samples, and so can be taken over all folds at once."""

    def bag_scores(self, outputs: np.ndarray) -> np.ndarray:
        """Scores from the outputs of a network that was trained on the bag loss."""

    def contrast(self, scores: np.ndarray) -> np.ndarray:
        """The part of the scores that moves a prediction."""

    def columns(self, scores: np.ndarray, calibration: Arrays) -> Arrays:
        """The columns of `predictions.csv`."""

    def log_odds(self, columns: Mapping[str, np.ndarray], calibration: Arrays) -> np.ndarray:
        """The calibrated scores behind some columns."""


class Outcome(Protocol):
    """The true values for some samples."""

    @property
    def target(self) -> Target: ...

    @property
    def strata(self) -> np.ndarray:
        """What folds should be balanced in."""

    @property
    def values(self) -> Arrays: ...

    def __len__(self) -> int: ...

    def take(self, rows: np.ndarray) -> Self: ...

    def tally(self, patients: np.ndarray) -> dict[str, int]:
        """How many patients have each thing that is learned from: an event, or each class."""

    def loss(self, scores: np.ndarray) -> tuple[float, np.ndarray]: ...

    def bag_loss(self) -> BagLoss: ...

    def quality(self, scores: np.ndarray) -> float:
        """The headline metric, higher being better. NaN where these samples do not define it."""

    def chance_variances(self, rows: np.ndarray) -> dict[str, float]:
        """For each metric that is a share, its variance on `rows` if coin tosses decided it."""

    def calibrate(self, scores: np.ndarray, held_out: np.ndarray) -> Arrays:
        """What `Target.columns` needs, from training scores of which those marked `held_out` are out of sample."""

    def metrics(self, columns: Mapping[str, np.ndarray], rows: np.ndarray, weights: np.ndarray) -> Arrays:
        """Each metric on `rows`, once for every row of `weights`, which counts how often each sample is drawn."""
