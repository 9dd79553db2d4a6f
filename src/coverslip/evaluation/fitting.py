"""One learner on one fold: a unit of work, stored under a key of its inputs."""

import dataclasses
import functools
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors
from safetensors.numpy import save

from coverslip.cohort.samples import Samples
from coverslip.errors import RunError
from coverslip.learners.cache import cache
from coverslip.learners.learner import Fit, Model, Training
from coverslip.outcomes.outcome import Arrays
from coverslip.runtime.hardware import memory_bytes, one_blas_thread
from coverslip.runtime.shared import require_visible
from coverslip.store import versions
from coverslip.store.atomic import write_bytes
from coverslip.store.keys import digest


@dataclass(frozen=True, eq=False)
class FitUnit:
    """The samples to score come without their outcomes."""

    model: Model
    training: Training
    scored: Samples
    folder: Path = Path()
    cache_bytes: int = 1 << 30

    @functools.cached_property
    def path(self) -> Path:
        inputs = [self._inputs(samples) for samples in (self.training.samples, self.scored)]
        guide = self.training.samples.covariates if self.model.settings.get("guided") else None
        learned_from = (
            self.training.outcome.values,
            self.training.outcome.target.outputs,
            guide,
            self.training.inner,
            _grouping(self.training.samples),
            self.training.seed,
        )
        key = digest(
            versions.FITTING, versions.LEARNERS[self.model.kind], dataclasses.asdict(self.model), inputs, learned_from
        )
        return self.folder / f"{key}.safetensors"

    def _inputs(self, samples: Samples) -> object:
        return [bag.key for bag in samples.bags[self.model.features]] if self.model.features else samples.covariates


def _grouping(samples: Samples) -> list[np.ndarray]:
    """Return which samples share a patient, and which a hospital. Learners that make their own folds depend on it."""
    return [np.unique(names, return_inverse=True)[1] for names in (samples.patients, samples.groups)]


def fit_and_score(unit: FitUnit) -> tuple[Fit, np.ndarray]:
    learner, target = unit.model.learner, unit.training.outcome.target
    cache.budget = min(unit.cache_bytes, int(0.7 * memory_bytes()))  # A cluster's worker may have less.
    with one_blas_thread():
        fit = learner.fit(unit.model, unit.training)
        scores = learner.predict(unit.model, fit.state, unit.scored, target) if len(unit.scored) else fit.scores[:0]
    if not (np.isfinite(fit.scores).all() and np.isfinite(scores).all()):
        raise RunError("Its scores are not numbers. The features may hold values too large for float32 arithmetic.")
    return fit, scores


def run_unit(unit: FitUnit) -> None:
    require_visible(unit.folder)
    fit, scores = fit_and_score(unit)
    state = {f"state/{name}": value for name, value in fit.state.items()}
    arrays = state | {"training": fit.scores, "held_out": fit.held_out, "scored": scores}
    write_bytes(unit.path, packed_arrays(arrays, fit.notes))


def load_unit(unit: FitUnit) -> tuple[Fit, np.ndarray]:
    with safetensors.safe_open(unit.path, "numpy") as file:
        arrays, notes = {name: file.get_tensor(name) for name in file.keys()}, file.metadata()["notes"]  # noqa: SIM118
    state = {name.removeprefix("state/"): value for name, value in arrays.items() if name.startswith("state/")}
    return Fit(state, arrays["training"], arrays["held_out"], json.loads(notes)), arrays["scored"]


def packed_arrays(arrays: Arrays, notes: object = None) -> bytes:
    """Return the content of a safetensors file that holds `arrays`."""
    return save({name: np.ascontiguousarray(array) for name, array in arrays.items()}, {"notes": json.dumps(notes)})
