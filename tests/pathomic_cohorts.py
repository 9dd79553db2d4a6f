"""Tables like those of pathomics, and cohorts that hold them."""

import numpy as np
from cohorts import write_bag

from coverslip.cohort.bags import Bag
from coverslip.cohort.samples import Samples
from coverslip.learners.learner import Model
from coverslip.outcomes.classes import Classes, ClassTarget
from coverslip.store.features import describe

ORGANS = ("breast", "colon", "oesophagus", "pancreas")


def handcrafted(repeats=1, *, representative=False):
    return Model("pathomics", "handcrafted", "pathomics", {"repeats": repeats, "representative": representative})


def classes_of(labels, count=4):
    return Classes(np.asarray(labels), ClassTarget(ORGANS[:count]))


def awkward_table(samples, width, rng):
    """Groups of near twins on many scales, with skewed, tied, constant, patchy and empty columns."""
    sources = rng.normal(size=(samples, max(1, width // 12)))
    table = sources[:, rng.integers(sources.shape[1], size=width)] * rng.choice([-1, 1], width)
    table += rng.normal(size=table.shape) * rng.choice([0.02, 0.15, 0.25, 0.6, 2], width)
    kind = rng.choice(7, width, p=[0.5, 0.2, 0.1, 0.03, 0.1, 0.04, 0.03])
    table[:, kind == 1] = np.exp(table[:, kind == 1])
    table[:, kind == 2] = table[:, kind == 2].round()
    table[:, kind == 3] = 0.1
    table[rng.random(table.shape) < np.array([0, 0, 0, 0, 0.1, 0.6, 1])[kind]] = np.nan
    return (table * 10 ** rng.uniform(-6, 6, width)).astype(np.float32)


def samples_of(folder, table, patients=None):
    """Each row as a slide of one tile."""
    ids = np.array([f"S{index:03}" for index in range(len(table))])
    files = [write_bag(folder / f"{name}.h5", row[None]) for name, row in zip(ids, table, strict=True)]
    patients = ids if patients is None else np.asarray(patients)
    bags = [Bag(((describe(file),),)) for file in files]
    return Samples(ids, patients, patients, np.empty((len(ids), 0)), {"pathomics": bags})
