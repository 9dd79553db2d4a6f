"""The handcrafted model's most selected features, on samples that its selection did not see."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from coverslip.cohort.samples import Samples
from coverslip.explain.differences import patient_means
from coverslip.explain.retrieval import Retrieval, retrieve
from coverslip.learners.handcrafted.learner import ALL, SHARED, family_columns
from coverslip.learners.handcrafted.one_versus_rest import class_scores, min_max, part
from coverslip.learners.handcrafted.search import class_aucs
from coverslip.learners.learner import Model
from coverslip.learners.pathomics import sample_table
from coverslip.outcomes.classes import Classes
from coverslip.outcomes.outcome import Arrays
from coverslip.pathomics import feature_names


@dataclass(frozen=True, eq=False)
class View:
    """The samples as one family shows them, or all the families."""

    scaled: pd.DataFrame
    """Its ten most selected features, the most often first, on the training samples' min-max scale."""
    aucs: np.ndarray
    """Of each class's model."""
    retrieval: Retrieval


@dataclass(frozen=True, eq=False)
class Exploration:
    classes: tuple[str, ...]
    labels: np.ndarray
    """Each sample's class, by name."""
    overall: View
    families: dict[str, View]
    means: pd.DataFrame
    """The overall top ten and each family's first, in their own units, for each patient and class."""


def explore(model: Model, state: Arrays, samples: Samples, outcome: Classes) -> Exploration:
    table = pd.DataFrame(sample_table(model, samples), samples.ids, feature_names())
    labels = np.array(outcome.target.classes)[outcome.labels]

    def view(own: Arrays, columns: slice) -> View:
        values, shared = table.iloc[:, columns], part(own, SHARED)
        scaled = pd.DataFrame(min_max(shared, values.to_numpy()), samples.ids, values.columns[shared["columns"]])
        aucs = class_aucs(outcome, class_scores(own, values.to_numpy(), outcome.target.width))
        return View(scaled, aucs, retrieve(scaled.to_numpy(), samples.ids, samples.patients, labels, count=1))

    overall = view(part(state, ALL), slice(None))
    families = {name: view(own, columns) for name, columns in family_columns().items() if (own := part(state, name))}
    shown = dict.fromkeys([*overall.scaled, *(own.scaled.columns[0] for own in families.values())])
    means = patient_means(table[list(shown)].astype(float), samples.patients, labels)
    return Exploration(outcome.target.classes, labels, overall, families, means)
