"""The one cross-validation loop. The final model is one more of its splits."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from coverslip.cohort.folds import Split, inner_folds
from coverslip.cohort.samples import Samples
from coverslip.errors import RunError
from coverslip.evaluation.fitting import FitUnit, fit_and_score, load_unit, run_unit
from coverslip.evaluation.predictor import Predictor, fusions
from coverslip.learners.learner import DENSENET, NOVELTY, PAPER_HEADS, Fit, Model, Training
from coverslip.outcomes.outcome import Arrays, Outcome
from coverslip.runtime.hardware import memory_bytes, one_blas_thread
from coverslip.runtime.workers import Failure, Workers, seats
from coverslip.store.atomic import sweep
from coverslip.store.ledger import is_reusable

FINAL = "final"
"""The name of the split that trains on everyone but the hold-out set, and scores that."""

_WORKER_BYTES = 2 << 30

Execute = Callable[[Sequence[FitUnit]], list[tuple[Fit, np.ndarray]]]


@dataclass(frozen=True, eq=False)
class Fitted:
    """Every model and fusion on one split."""

    predictor: Predictor
    notes: dict[str, dict[str, Any]]
    columns: dict[str, Arrays]
    """Each one's predictions for the scored samples."""


def in_this_process(units: Sequence[FitUnit]) -> list[tuple[Fit, np.ndarray]]:
    return [fit_and_score(unit) for unit in units]


def cross_validate(
    models: Sequence[Model],
    samples: Samples,
    outcome: Outcome,
    splits: Sequence[Split],
    *,
    seed: int,
    execute: Execute = in_this_process,
) -> dict[str, Fitted]:
    """Every model and fusion, by split. A split's scored outcomes are read nowhere below here."""
    trainings = {split.name: _training(samples.take(split.train), outcome.take(split.train), seed) for split in splits}
    pairs = [(model, split) for model in models for split in splits]
    units = [_unit(model, trainings[split.name], samples.take(split.scored)) for model, split in pairs]
    found: dict[str, dict[str, tuple[Fit, np.ndarray]]] = {split.name: {} for split in splits}
    for (model, split), result in zip(pairs, execute(units), strict=True):
        found[split.name][model.name] = result
    with one_blas_thread():
        return {name: _fused_and_calibrated(models, found[name], training) for name, training in trainings.items()}


def _training(samples: Samples, outcome: Outcome, seed: int) -> Training:
    return Training(samples, outcome, inner_folds(samples.groups, samples.patients, outcome.strata, seed), seed)


def _unit(model: Model, training: Training, scored: Samples) -> FitUnit:
    def narrowed(samples: Samples) -> Samples:
        return dataclasses.replace(
            samples, bags={name: own for name, own in samples.bags.items() if name == model.features}
        )

    return FitUnit(model, dataclasses.replace(training, samples=narrowed(training.samples)), narrowed(scored))


def _fused_and_calibrated(
    models: Sequence[Model], found: dict[str, tuple[Fit, np.ndarray]], training: Training
) -> Fitted:
    fits = {name: fit for name, (fit, _) in found.items()}
    for name, (members, fuse) in fusions(models).items():
        fits[name] = fuse([fits[member] for member in members], training)
    silent = {model.name for model in models if model.kind == NOVELTY}
    calibrations = {
        name: training.outcome.calibrate(fit.scores, fit.held_out) for name, fit in fits.items() if name not in silent
    }
    predictor = Predictor(
        training.outcome.target, models, {name: fit.state for name, fit in fits.items()}, calibrations
    )
    columns = predictor.columns({name: scores for name, (_, scores) in found.items()})
    return Fitted(predictor, {name: fit.notes for name, fit in fits.items() if fit.notes}, columns)


def in_workers(folder: Path, memory_gb: float | None) -> Execute:
    """Runs the units that `folder` does not yet hold. `memory_gb` bounds the bags that all workers together keep."""

    def execute(units: Sequence[FitUnit]) -> list[tuple[Fit, np.ndarray]]:
        # Seats depend on the whole study and not on what is left, since the thread count moves the last digits.
        places = seats(
            len(units), bytes_each=_WORKER_BYTES, gpu=any(unit.model.kind in (*PAPER_HEADS, DENSENET) for unit in units)
        )
        budget = memory_gb * 2**30 if memory_gb else max(0, 0.7 * memory_bytes() - len(places) * _WORKER_BYTES)
        units = [dataclasses.replace(unit, folder=folder, cache_bytes=int(budget / len(places))) for unit in units]
        folder.mkdir(parents=True, exist_ok=True)
        # Two of a user's splits may be the same, and then share one fit.
        missing = {unit.path: unit for unit in units if not is_reusable(unit.path)}
        with Workers(places) as workers:
            for unit, result in workers.map(run_unit, list(missing.values()), "Training"):
                if isinstance(result, Failure):
                    raise RunError(f"{unit.model.name} could not be trained: {result.reason}\n{result.details}".strip())
        sweep(folder)
        return [load_unit(unit) for unit in units]

    return execute
