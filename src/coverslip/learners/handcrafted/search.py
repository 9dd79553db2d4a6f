"""Repeated cross-validation of selectors and classifiers. Every step is fitted anew on each fold's training samples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from coverslip.cohort.folds import assign_folds
from coverslip.learners.handcrafted.candidates import Candidates
from coverslip.learners.handcrafted.one_versus_rest import CLASSIFIERS, class_scores, fit_classes
from coverslip.learners.handcrafted.selection import SELECTORS
from coverslip.outcomes.classes import Classes, metrics
from coverslip.outcomes.outcome import Arrays
from coverslip.runtime.progress import report_progress

FOLDS = 3

Splits = Sequence[tuple[np.ndarray, np.ndarray]]
"""The rows to fit on and the rows held out."""


class Recipe(NamedTuple):
    selector: str
    classifier: str


RECIPES = [Recipe(selector, classifier) for selector in SELECTORS for classifier in CLASSIFIERS]


@dataclass(frozen=True, eq=False)
class Trial:
    """One recipe over all the folds."""

    aucs: np.ndarray
    """Each class's mean over the folds that define it."""
    counts: np.ndarray
    """Features × classes: the number of folds that selected it."""

    @property
    def auc(self) -> float:
        return float(metrics.macro(list(self.aucs)))

    @property
    def most_selected(self) -> np.ndarray:
        """Every feature that was ever selected, the most often first."""
        totals = self.counts.sum(1)
        return np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]


def repeated_splits(patients: np.ndarray, labels: np.ndarray, repeats: int, rng: np.random.Generator) -> Splits:
    dealt = [assign_folds(patients, labels, FOLDS, seed) for seed in rng.integers(2**32, size=repeats)]
    return [(np.flatnonzero(own != fold), np.flatnonzero(own == fold)) for own in dealt for fold in np.unique(own)]


def fit_recipes(
    table: np.ndarray, outcome: Classes, rows: np.ndarray, recipes: Sequence[Recipe], rng: np.random.Generator
) -> Iterator[tuple[list[np.ndarray], Arrays]]:
    """Each recipe's features and models, from these rows alone. It is quickest on a table in Fortran order."""
    candidates, labels = Candidates(table.T, rows), outcome.labels[rows]
    selectors = dict.fromkeys(recipe.selector for recipe in recipes)
    chosen = {name: SELECTORS[name](candidates, labels, outcome.target.width) for name in selectors}
    for selector, classifier in recipes:
        yield chosen[selector], fit_classes(candidates.values.T, labels, chosen[selector], classifier, rng)


def search(
    table: np.ndarray, outcome: Classes, splits: Splits, recipes: Sequence[Recipe], rng: np.random.Generator
) -> dict[Recipe, Trial]:
    table, classes = np.asfortranarray(table), outcome.target.width
    aucs = np.empty((len(recipes), len(splits), classes))
    counts = np.zeros((len(recipes), table.shape[1], classes), int)
    for fold, (rows, held) in enumerate(splits):
        report_progress(0)
        scored = table[held]
        for place, (chosen, state) in enumerate(fit_recipes(table, outcome, rows, recipes, rng)):
            aucs[place, fold] = class_aucs(outcome.take(held), class_scores(state, scored, classes))
            for label, columns in enumerate(chosen):
                counts[place, columns, label] += 1
    return {recipe: Trial(metrics.macro(list(aucs[place])), counts[place]) for place, recipe in enumerate(recipes)}


def class_aucs(outcome: Classes, scores: np.ndarray) -> np.ndarray:
    """Of each class's own score against the rest."""
    once, pairs = np.ones((1, len(outcome))), zip(outcome.truth.T, scores.T, strict=True)
    return np.concatenate([metrics.auc(*metrics.ranked_counts(*pair, once)) for pair in pairs])
