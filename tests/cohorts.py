"""Small cohorts with a known answer."""

import csv

import h5py
import numpy as np

from coverslip.cohort.bags import Bag
from coverslip.cohort.folds import Split, assign_folds, inner_folds
from coverslip.cohort.samples import Samples
from coverslip.evaluation.cross_validation import cross_validate
from coverslip.evaluation.scoring import Scored
from coverslip.learners.learner import RECIPES, Model, Training
from coverslip.outcomes.classes import Classes, ClassTarget
from coverslip.outcomes.survival import Survival, SurvivalTarget
from coverslip.simulation.cohorts import simulate_survival
from coverslip.store.features import describe

TARGET = SurvivalTarget("days", (365.0, 1095.0))
DEFAULT_MODELS = [
    *(Model(kind, kind, "bags", {"guided": True}) for kind in RECIPES["survival"]),
    Model("clinical", "clinical"),
]


def write_bag(path, features, coords=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file["features"] = np.asarray(features, np.float32)
        if coords is not None:
            file["coords"] = coords
    return path


def write_table(path, columns):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])
    return path


def make_cohort(folder, patients=80, *, signal=1.5, width=12, tiles=(5, 20), seed=0):
    """Bags in `folder/bags` and `clinical.csv`. Each patient has their own look, whose first part is the risk."""
    rng = np.random.default_rng(seed)
    looks, age = rng.normal(size=(patients, width)), rng.normal(60, 10, patients).round()
    time, event = simulate_survival(signal * looks[:, 0] + 0.05 * (age - 60), rng)
    ids, bags = np.array([f"P{index:03}" for index in range(patients)]), []
    looks[:, 1:3] = looks[:, :1] + 0.3 * looks[:, 1:3]
    for name, look in zip(ids, looks, strict=True):
        path = write_bag(folder / "bags" / f"{name}.h5", look + rng.normal(size=(rng.integers(*tiles), width)))
        bags.append(Bag(((describe(path),),)))
    columns = {"case": ids, "age": age, "days": time, "status": np.where(event, "Dead", "Alive")}
    columns |= {"sex": rng.choice(["F", "M"], patients), "site": rng.choice(list("ABCDEF"), patients)}
    write_table(folder / "clinical.csv", columns)
    return Samples(ids, ids, ids, age[:, None], {"bags": bags}), Survival(time, event, TARGET)


def make_classes(folder, patients=90, *, signal=2.5, width=12, shares=(0.5, 0.3, 0.2), seed=0):
    """As `make_cohort`, with a `label` whose classes each raise one feature."""
    rng = np.random.default_rng(seed)
    target = ClassTarget(("breast", "colon", "lung")[: len(shares)])
    labels = rng.permutation(np.searchsorted(np.cumsum(shares), (np.arange(patients) + 0.5) / patients))
    looks = rng.normal(size=(patients, width)) + signal * np.eye(width)[labels]
    ids, bags, age = np.array([f"P{index:03}" for index in range(patients)]), [], rng.normal(60, 10, patients).round()
    for name, look in zip(ids, looks, strict=True):
        path = write_bag(folder / "bags" / f"{name}.h5", look + rng.normal(size=(rng.integers(8, 20), width)))
        bags.append(Bag(((describe(path),),)))
    columns = {
        "case": ids,
        "age": age,
        "label": np.array(target.classes)[labels],
        "site": rng.choice(list("ABCDEF"), patients),
    }
    write_table(folder / "clinical.csv", columns)
    return Samples(ids, ids, ids, age[:, None], {"bags": bags}), Classes(labels, target)


def training_of(samples, outcome, seed=0):
    return Training(samples, outcome, inner_folds(samples.groups, samples.patients, outcome.strata, seed), seed)


def splits_of(samples, outcome, folds=5, seed=0):
    fold = assign_folds(samples.groups, outcome.strata, folds, seed)
    return [Split(str(index), np.flatnonzero(fold != index), np.flatnonzero(fold == index)) for index in range(folds)]


def scored_by_recipe(samples, outcome, seed, models=DEFAULT_MODELS):
    splits = splits_of(samples, outcome, seed=seed)
    return Scored.gather(samples, outcome, splits, cross_validate(models, samples, outcome, splits, seed=seed), seed)


def write_study(folder, *, top="", cohort='features = { bags = "bags" }', outcome="", rest=""):
    path = folder / "study.toml"
    outcome = outcome if "label" in outcome else f'time = "days"\nevent = "status"\nevent_value = "Dead"\n{outcome}'
    path.write_text(
        f'out = "out"\n{top}\n[cohort]\ntable = "clinical.csv"\npatient = "case"\n{cohort}\n'
        f"[outcome]\n{outcome}\n{rest}\n",
        encoding="utf-8",
    )
    return path
