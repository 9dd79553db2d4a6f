"""Either outcome as yes-or-no questions, to which each model gives a chance: an event by a horizon, or a class."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from coverslip.evaluation.predictor import Predictor
from coverslip.evaluation.scoring import Estimate, Scored, wilson
from coverslip.evaluation.tables import headline_first
from coverslip.evaluation.usefulness import Rate, calibration_slope, observed_over_expected
from coverslip.outcomes.classes import Classes
from coverslip.outcomes.survival import Survival
from coverslip.outcomes.survival.outcome import survival_column


@dataclass(frozen=True, eq=False)
class Question:
    key: str
    """As it ends the names of metrics."""
    title: str
    chances: dict[str, np.ndarray]
    """By model."""
    rate: Rate


def questions(scored: Scored) -> list[Question]:
    """Return the questions that can be asked of `scored`, in which each sample counts once."""
    scored = scored.distinct

    def rate(of_samples: Rate) -> Rate:
        return lambda rows: Estimate(*np.clip(_by_patient(scored, *of_samples(rows)), 0, 1).tolist())

    outcome = scored.outcome
    if isinstance(outcome, Classes):
        return [
            Question(
                name, name, {m: own[f"p_{name}"] for m, own in scored.columns.items()}, rate(partial(_share, truth))
            )
            for name, truth in zip(outcome.target.classes, outcome.truth.T, strict=True)
        ]
    assert isinstance(outcome, Survival)
    return [
        Question(
            f"{horizon:g}",
            f"Event by {horizon:g} {outcome.target.unit or ''}".strip(),
            {model: 1 - own[survival_column(horizon)] for model, own in scored.columns.items()},
            rate(partial(_event_rate, outcome, horizon)),
        )
        for horizon in outcome.scored_horizons
    ]


def calibration_estimates(scored: Scored, predictor: Predictor) -> dict[tuple[str, str], Estimate]:
    """By model and metric, for samples that one predictor scored."""
    found, target = {}, predictor.target
    for model in headline_first(scored.columns):
        log_odds = target.log_odds(scored.columns[model], predictor.calibrations[model])
        found[model, "calibration_slope"] = _by_patient(scored, *calibration_slope(scored.outcome, log_odds))
        for own in questions(scored):
            found[model, f"observed_expected_{own.key}"] = observed_over_expected(own.chances[model], own.rate)
    return found


def _by_patient(scored: Scored, value: float, low: float, high: float) -> Estimate:
    """Widened as if a patient's slides told no more than one of them."""
    return Estimate(value, *(value + scored.slides_each**0.5 * (limit - value) for limit in (low, high)))


def _share(truth: np.ndarray, rows: np.ndarray) -> tuple[float, float, float]:
    return truth[rows].mean(), *wilson(truth[rows].mean(), len(rows))


def _event_rate(outcome: Survival, horizon: float, rows: np.ndarray) -> tuple[float, float, float]:
    sets = outcome.take(rows).risk_sets
    survival, low, high = (float(curve(horizon)) for curve in (sets.kaplan_meier(), *sets.kaplan_meier_band()))
    return 1 - survival, 1 - high, 1 - low
