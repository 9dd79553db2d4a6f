"""The search as a learner: choose a recipe by cross-validation, then fit it on all the training samples."""

from typing import Any, cast

import numpy as np

from coverslip.cohort.bags import Bag
from coverslip.cohort.samples import Samples
from coverslip.learners.handcrafted.one_versus_rest import class_scores, fit_min_max, nested, part
from coverslip.learners.handcrafted.search import (
    FOLDS,
    RECIPES,
    Recipe,
    Splits,
    Trial,
    fit_recipes,
    repeated_splits,
    search,
)
from coverslip.learners.handcrafted.selection import TOP
from coverslip.learners.learner import Fit, Model, Training
from coverslip.learners.pathomics import sample_table
from coverslip.outcomes.classes import Classes
from coverslip.outcomes.outcome import Arrays, Target
from coverslip.pathomics import FAMILIES, dictionary, representative_tiles

ALL, SHARED = "all", "shared"
"""Parts of the state. `all` and each family hold their classes' models, and the scaling of their `shared` top ten."""
_FAMILY_REPEATS = 10


def fit(model: Model, training: Training) -> Fit:
    table, outcome = np.asfortranarray(sample_table(model, training.samples)), cast(Classes, training.outcome)
    rng = np.random.default_rng(training.seed)
    splits = repeated_splits(training.samples.patients, outcome.labels, model.settings["repeats"], rng)
    trials = search(table, outcome, splits, RECIPES, rng)
    recipe = RECIPES[np.argmax([trial.auc for trial in trials.values()])]
    state = nested(ALL, _refitted(table, outcome, recipe, trials[recipe], rng))
    scores = np.empty((len(table), outcome.target.width))
    for rows, held in training.inner_splits():
        [(_, models)] = fit_recipes(table, outcome, rows, [recipe], rng)
        scores[held] = class_scores(models, table[held], outcome.target.width)
    family_splits = splits[: FOLDS * _FAMILY_REPEATS]
    family_state, families = _by_family(table, outcome, family_splits, recipe, rng)
    notes = {"classes": list(outcome.target.classes), "samples": len(table), "folds": len(splits)} | recipe._asdict()
    notes |= _search_notes(trials, recipe) | {"families": families, "family_folds": len(family_splits)}
    notes["final"] = [state[f"{ALL}/{label}/columns"].tolist() for label in range(outcome.target.width)]
    return Fit(state | family_state, scores, np.ones(len(table), bool), notes)


def predict(model: Model, state: Arrays, samples: Samples, target: Target) -> np.ndarray:
    return class_scores(part(state, ALL), sample_table(model, samples), target.width)


def explain(model: Model, state: Arrays, bag: Bag, target: Target) -> tuple[np.ndarray, np.ndarray]:
    tiles, models = bag.load(), part(state, ALL)
    counted = representative_tiles(tiles) if model.settings["representative"] else np.arange(len(tiles))
    attention = np.zeros((len(tiles), target.width))
    attention[counted if len(counted) else slice(None)] = 1
    # A tile that defines no feature takes the training mean of each.
    average = class_scores(models, np.full_like(tiles[:1], np.nan), target.width)
    return attention / attention.sum(0), class_scores(models, tiles, target.width) - average


def family_columns() -> dict[str, slice]:
    """Where each family lies in the table. A family's state counts its columns from the start of that."""
    families = [feature.family for feature in dictionary()]
    return {name: slice(start := families.index(name), start + families.count(name)) for name in FAMILIES}


def _refitted(table: np.ndarray, outcome: Classes, recipe: Recipe, trial: Trial, rng: np.random.Generator) -> Arrays:
    [(_, models)] = fit_recipes(table, outcome, np.arange(len(table)), [recipe], rng)
    return models | nested(SHARED, fit_min_max(table, trial.most_selected[:TOP]))


def _by_family(
    table: np.ndarray, outcome: Classes, splits: Splits, recipe: Recipe, rng: np.random.Generator
) -> tuple[Arrays, dict[str, list[float | None]]]:
    """The recipe on each family that has a usable feature: its models, and its cross-validated AUCs."""
    state: Arrays = {}
    aucs = {}
    for name, columns in family_columns().items():
        trial = search(table[:, columns], outcome, splits, [recipe], rng)[recipe]
        if trial.counts.any():
            state |= nested(name, _refitted(table[:, columns], outcome, recipe, trial, rng))
            aucs[name] = _listed(trial.aucs)
    return state, aucs


def _search_notes(trials: dict[Recipe, Trial], recipe: Recipe) -> dict[str, Any]:
    """A row of `selected` is a column of the table, then the number of folds that selected it for each class."""
    columns = trials[recipe].most_selected
    return {
        "recipes": [own._asdict() | {"aucs": _listed(trial.aucs)} for own, trial in trials.items()],
        "selected": np.column_stack([columns, trials[recipe].counts[columns]]).tolist(),
    }


def _listed(aucs: np.ndarray) -> list[float | None]:
    return [None if np.isnan(auc) else round(float(auc), 4) for auc in aucs]
