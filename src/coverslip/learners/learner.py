"""What every learner is given and gives back, and the list of learners."""

import importlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from coverslip.cohort.bags import Bag
from coverslip.cohort.samples import Samples
from coverslip.outcomes.outcome import Arrays, Outcome, Target

SUMMARIES = ("moments", "prototypes")
RECIPES = {"survival": ("hotspot",), "classes": ("hotspot", *SUMMARIES)}
"""The heads that a study uses unless it names its own. With few events, the summaries add nothing."""
PAPER_HEADS = ("mean", "max", "abmil", "transmil")
HEADS = ("hotspot", *SUMMARIES, *PAPER_HEADS)
CLINICAL, PATHOMICS, HANDCRAFTED, DENSENET = "clinical", "pathomics", "handcrafted", "densenet"
NOVELTY = "novelty"
"""Learns what the training samples look like, and nothing of their outcomes."""
PATCHES = "patches"
"""The feature set of raw pixels on which the DenseNet trains."""

# Imported on demand, so that only the workers that train a network pay for PyTorch.
_MODULES = {name: name for name in ("hotspot", CLINICAL, PATHOMICS, NOVELTY)} | dict.fromkeys(SUMMARIES, "summary")
_MODULES |= dict.fromkeys(PAPER_HEADS, "mil.learner")
_MODULES |= {name: f"{name}.learner" for name in (HANDCRAFTED, DENSENET)}


@dataclass(frozen=True)
class Model:
    """One row of the results: a kind of learner on a feature set."""

    name: str
    kind: str
    features: str = ""
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def learner(self) -> "Learner":
        module: Any = importlib.import_module(f"coverslip.learners.{_MODULES[self.kind]}")
        return module


@dataclass(frozen=True, eq=False)
class Training:
    samples: Samples
    outcome: Outcome
    inner: np.ndarray
    """Each sample's inner fold, the same for all learners."""
    seed: int

    def inner_splits(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The rows to fit on and the rows held out, for each inner fold."""
        for fold in np.unique(self.inner):
            yield np.flatnonzero(self.inner != fold), np.flatnonzero(self.inner == fold)

    def watched_split(self) -> tuple[np.ndarray, np.ndarray]:
        """For a learner that can afford only one: that which holds out nearest a fifth, since hospitals are unequal."""
        return min(self.inner_splits(), key=lambda split: max(0.05, abs(len(split[1]) / len(self.inner) - 0.2)))


@dataclass(frozen=True, eq=False)
class Fit:
    state: Arrays
    """All that `predict` needs."""
    scores: np.ndarray
    """For the training samples, which fusion and calibration need."""
    held_out: np.ndarray
    """Which of those scores come from a model that did not train on the sample."""
    notes: dict[str, Any] = field(default_factory=dict)


class Learner(Protocol):
    """A module with these functions."""

    def fit(self, model: Model, training: Training) -> Fit: ...

    def predict(self, model: Model, state: Arrays, samples: Samples, target: Target) -> np.ndarray: ...

    def explain(self, model: Model, state: Arrays, bag: Bag, target: Target) -> tuple[np.ndarray, np.ndarray]:
        """For learners that have heat maps, two tiles × width matrices.

        Attention is each tile's share in the bag's score, so a column sums to 1. Evidence is the score that the tile
        would get on its own, less that of an average training tile.
        """
