"""A model for each class, on its own min-max scaled features."""

from collections.abc import Callable, Sequence

import numpy as np

from coverslip.learners.handcrafted.discriminants import discriminant_chances, fit_discriminant
from coverslip.learners.handcrafted.forest import fit_forest, forest_chances
from coverslip.outcomes.outcome import Arrays

CLASSIFIERS: dict[str, Callable[[np.ndarray, np.ndarray, np.random.Generator], Arrays]] = {
    "LDA": lambda table, members, _: fit_discriminant(table, members, pooled=True),
    "QDA": lambda table, members, _: fit_discriminant(table, members, pooled=False),
    "random forest": fit_forest,
}
LEAST_CHANCE = 0.005
"""A quarter of one tree's vote: no vote is a finite score, and not far below one vote."""
_LIMITS = -1.0, 2.0
"""Where a new sample's scaled value is held, so that one wild feature does not decide a distance or a logit."""


def fit_min_max(table: np.ndarray, columns: np.ndarray) -> Arrays:
    own = table[:, columns].astype(float)
    low = np.nanmin(own, 0)
    return {"columns": columns, "low": low, "span": np.nanmax(own, 0) - low, "mean": np.nanmean(own, 0)}


def min_max(scaling: Arrays, table: np.ndarray) -> np.ndarray:
    """The chosen columns on the training samples' scale, with their mean in place of an undefined value."""
    own = table[:, scaling["columns"]]
    return ((np.where(np.isnan(own), scaling["mean"], own) - scaling["low"]) / scaling["span"]).clip(*_LIMITS)


def fit_classes(
    table: np.ndarray, labels: np.ndarray, chosen: Sequence[np.ndarray], classifier: str, rng: np.random.Generator
) -> Arrays:
    state: Arrays = {}
    for label, columns in enumerate(chosen):
        scaling = fit_min_max(table, columns)
        state |= nested(label, scaling | CLASSIFIERS[classifier](min_max(scaling, table), labels == label, rng))
    return state


def class_scores(state: Arrays, table: np.ndarray, classes: int) -> np.ndarray:
    """Samples × classes: the log of each model's probability. They are not normalised across the classes."""
    models = [part(state, label) for label in range(classes)]
    chances = [(forest_chances if "roots" in own else discriminant_chances)(own, min_max(own, table)) for own in models]
    # A floor by clipping would tie most of a confident discriminant's scores.
    return np.log(LEAST_CHANCE + (1 - LEAST_CHANCE) * np.column_stack(chances))


def nested(name: object, arrays: Arrays) -> Arrays:
    return {f"{name}/{key}": value for key, value in arrays.items()}


def part(arrays: Arrays, name: object) -> Arrays:
    prefix = f"{name}/"
    return {key.removeprefix(prefix): value for key, value in arrays.items() if key.startswith(prefix)}
