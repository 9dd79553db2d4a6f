"""The one cross-validation loop. The final model is one more of its splits."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from coverslip.cohort.folds import Split, inner_folds
from coverslip.cohort.samples import Samples
from coverslip.errors import RunError
from coverslip.evaluation.fitting import FitUnit, fit_and_score, load_unit, run_unit
from coverslip.learners import fusion
from coverslip.learners.learner import CLINICAL, PAPER_HEADS, Fit, Model, Training
from coverslip.outcomes.outcome import Arrays, Outcome
from coverslip.runtime.hardware import memory_bytes, one_blas_thread
from coverslip.runtime.workers import Failure, Workers, seats

SLIDES, BOTH = "slides", "slides+clinical"
FINAL = "final"
"""The name of the split that trains on everyone but the hold-out set, and scores that."""

_WORKER_BYTES = 2 << 30

Execute = Callable[[Sequence[FitUnit]], list[tuple[Fit, np.ndarray]]]


@dataclass(frozen=True, eq=False)
class Fitted:
    """One model on one split."""

    fit: Fit
    calibration: Arrays
    columns: Arrays
    """Its predictions for the scored samples."""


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
) -> dict[str, dict[str, Fitted]]:
    """Every model and fusion, by split and then by name. A split's scored outcomes are read nowhere below here."""
    trainings = {split.name: _training(samples.take(split.train), outcome.take(split.train), seed) for split in splits}
    pairs = [(model, split) for model in models for split in splits]
    units = [_unit(model, trainings[split.name], samples.take(split.scored)) for model, split in pairs]
    found: dict[str, dict[str, tuple[Fit, np.ndarray]]] = {split.name: {} for split in splits}
    for (model, split), result in zip(pairs, execute(units), strict=True):
        found[split.name][model.name] = result
    with one_blas_thread():
        return {name: _fused_and_calibrated(found[name], training) for name, training in trainings.items()}


def fusions(names: Sequence[str]) -> dict[str, tuple[list[str], fusion.Rule]]:
    """The members and the rule of each fusion, in the order in which they are made."""
    found = {SLIDES: ([name for name in names if name != CLINICAL], fusion.among_equals)}
    return found | ({BOTH: ([CLINICAL, SLIDES], fusion.onto_baseline)} if CLINICAL in names else {})


def _training(samples: Samples, outcome: Outcome, seed: int) -> Training:
    return Training(samples, outcome, inner_folds(samples.groups, samples.patients, outcome.strata, seed), seed)


def _unit(model: Model, training: Training, scored: Samples) -> FitUnit:
    def narrowed(samples: Samples) -> Samples:
        return dataclasses.replace(
            samples, bags={name: own for name, own in samples.bags.items() if name == model.features}
        )

    return FitUnit(model, dataclasses.replace(training, samples=narrowed(training.samples)), narrowed(scored))


def _fused_and_calibrated(found: dict[str, tuple[Fit, np.ndarray]], training: Training) -> dict[str, Fitted]:
    for name, (members, rule) in fusions(list(found)).items():
        fit = fusion.fuse([found[member][0] for member in members], training, rule)
        found[name] = fit, fusion.predict_fused(fit.state, [found[member][1] for member in members])
    fitted = {}
    for name, (fit, scores) in found.items():
        calibration = training.outcome.calibrate(fit.scores, fit.held_out)
        fitted[name] = Fitted(fit, calibration, training.outcome.target.columns(scores, calibration))
    return fitted


def in_workers(folder: Path, memory_gb: float | None) -> Execute:
    """Runs the units that `folder` does not yet hold. `memory_gb` bounds the bags that all workers together keep."""

    def execute(units: Sequence[FitUnit]) -> list[tuple[Fit, np.ndarray]]:
        # Seats depend on the whole study and not on what is left, since the thread count moves the last digits.
        places = seats(len(units), bytes_each=_WORKER_BYTES, gpu=any(unit.model.kind in PAPER_HEADS for unit in units))
        budget = memory_gb * 2**30 if memory_gb else max(0, 0.7 * memory_bytes() - len(places) * _WORKER_BYTES)
        units = [dataclasses.replace(unit, folder=folder, cache_bytes=int(budget / len(places))) for unit in units]
        with Workers(places) as workers:
            for unit, result in workers.map(run_unit, [unit for unit in units if not unit.path.exists()], "Training"):
                if isinstance(result, Failure):
                    raise RunError(f"{unit.model.name} could not be trained: {result.reason}\n{result.details}".strip())
        return [load_unit(unit) for unit in units]

    return execute
