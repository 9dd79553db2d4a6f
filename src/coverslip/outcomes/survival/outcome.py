"""Survival as an outcome."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from coverslip.errors import InputError
from coverslip.outcomes.linear import fit_weights
from coverslip.outcomes.outcome import Arrays
from coverslip.outcomes.survival import metrics
from coverslip.outcomes.survival.discrete import DiscreteLoss, discrete_risk
from coverslip.outcomes.survival.risk_sets import RiskSets, Steps

DAYS_IN = {"days": 1.0, "weeks": 7.0, "months": 365.25 / 12, "years": 365.25}
_MIN_AT_HORIZON = 5
_MIN_FOLLOWED = 0.1  # Below this, a handful of patients would carry all the weight of Uno's c-index.
_MAX_RISK = 6.0  # In SD. Curves are not extrapolated beyond it.


def default_horizons(unit: str | None) -> tuple[float, ...]:
    """One, three and five years. They do not depend on the data, so that no scored patient can move them."""
    return tuple(float(round(years * 365 / DAYS_IN[unit])) for years in (1, 3, 5)) if unit else ()


def survival_column(horizon: float) -> str:
    return f"survival_{horizon:g}"


@dataclass(frozen=True)
class SurvivalTarget:
    unit: str | None
    horizons: tuple[float, ...] = ()
    kind = "survival"
    headline = "c_index"
    width = 1
    outputs = ("risk",)

    def is_pooled(self, metric: str) -> bool:
        return False

    def bag_scores(self, outputs: np.ndarray) -> np.ndarray:
        return discrete_risk(outputs)

    def contrast(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def columns(self, scores: np.ndarray, calibration: Arrays) -> Arrays:
        """Risk in SD of the training patients, its group, and survival at the horizons that their follow-up reaches."""
        risk = (scores[:, 0] - calibration["centre"]) / calibration["scale"]
        curves = self.curves(risk, calibration, np.array(self.horizons))
        survival = {survival_column(horizon): curve for horizon, curve in zip(self.horizons, curves.T, strict=True)}
        return {"risk": risk, **survival, "risk_group": np.where(risk > calibration["cut"], "high", "low")}

    def log_odds(self, columns: Mapping[str, np.ndarray], calibration: Arrays) -> np.ndarray:
        return calibration["slope"] * columns["risk"].clip(-_MAX_RISK, _MAX_RISK)[:, None]

    def curves(self, risk: np.ndarray, calibration: Arrays, times: np.ndarray) -> np.ndarray:
        """Samples × times chances of survival."""
        baseline = Steps(calibration["times"], calibration["hazard"], 0.0)(times)
        baseline[times > calibration["times"][-1]] = np.nan
        return np.exp(-np.outer(np.exp(calibration["slope"] * risk.clip(-_MAX_RISK, _MAX_RISK)), baseline))


@dataclass(frozen=True, eq=False)
class Survival:
    time: np.ndarray
    event: np.ndarray
    target: SurvivalTarget

    def __len__(self) -> int:
        return len(self.time)

    def take(self, rows: np.ndarray) -> "Survival":
        return Survival(self.time[rows], self.event[rows], self.target)

    def in_terms_of(self, target: SurvivalTarget, *, own_horizons: bool) -> "Survival":
        """In a saved model's unit of time, and at its horizons unless these keep their own."""
        if bool(target.unit) != bool(self.target.unit):
            raise InputError(
                f"The model counts time in {target.unit}. Set `time_unit` under [outcome], so that times can be "
                "converted."
                if target.unit
                else "The model has no unit of time, so times cannot be converted. Train it with `time_unit`."
            )
        factor = DAYS_IN[self.target.unit] / DAYS_IN[target.unit] if self.target.unit and target.unit else 1.0
        horizons = tuple(factor * own for own in self.target.horizons) if own_horizons else target.horizons
        return Survival(factor * self.time, self.event, SurvivalTarget(target.unit, horizons))

    @property
    def strata(self) -> np.ndarray:
        return self.event

    @property
    def values(self) -> Arrays:
        return {"time": self.time, "event": self.event}

    @cached_property
    def risk_sets(self) -> RiskSets:
        return RiskSets(self.time, self.event)

    @cached_property
    def scored_horizons(self) -> list[float]:
        """The horizons with enough events before them and enough patients followed beyond them."""
        counts = {t: min(self.event[self.time <= t].sum(), (self.time > t).sum()) for t in self.target.horizons}
        return [horizon for horizon, count in counts.items() if count >= _MIN_AT_HORIZON]

    @cached_property
    def uno_limit(self) -> float:
        followed = self.risk_sets.still_followed()
        return float(followed.times[followed.values < _MIN_FOLLOWED].min(initial=self.time.max()))

    def tally(self, patients: np.ndarray) -> dict[str, int]:
        return {"an event": len(set(patients[self.event]))}

    def loss(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        return self.risk_sets.cox_loss(scores)

    def bag_loss(self) -> DiscreteLoss:
        return DiscreteLoss(self.time, self.event)

    def quality(self, scores: np.ndarray) -> float:
        return float(metrics.harrell_c(self.time, self.event, scores[:, 0], np.ones((1, len(self))))[0])

    def chance_variances(self, rows: np.ndarray) -> dict[str, float]:
        """The weighted metrics rest on fewer pairs than Harrell's, so its variance is a floor for theirs."""
        variance = metrics.harrell_chance_variance(self.take(rows).risk_sets)
        return dict.fromkeys(["c_index", "uno_c", *(f"auc_{t:g}" for t in self.scored_horizons)], variance)

    def calibrate(self, scores: np.ndarray, held_out: np.ndarray) -> Arrays:
        """The slope comes from held-out scores alone, since a model flatters the patients that it was trained on."""
        centre, scale = scores.mean(), scores[held_out].std() or 1.0
        risk = (scores - centre) / scale
        bounded = risk.clip(-_MAX_RISK, _MAX_RISK)
        (slope,), _ = fit_weights(self.take(held_out).loss, bounded[None, held_out])
        baseline = self.risk_sets.breslow(slope * bounded[:, 0])
        # A grid, since the exact times of the training patients are their data, and a saved model is passed around.
        times = np.union1d(
            np.linspace(0, self.time.max(), 201), [t for t in self.target.horizons if t < self.time.max()]
        )
        found = {"centre": centre, "scale": scale, "slope": slope, "cut": np.median(risk)}
        return {name: np.array([value]) for name, value in found.items()} | {"times": times, "hazard": baseline(times)}

    def metrics(self, columns: Mapping[str, np.ndarray], rows: np.ndarray, weights: np.ndarray) -> Arrays:
        followed, time, event = self.risk_sets.still_followed(), self.time[rows], self.event[rows]
        risk = columns["risk"][rows]
        found = {
            "c_index": metrics.harrell_c(time, event, risk, weights),
            "uno_c": metrics.uno_c(time, event, risk, weights, followed, self.uno_limit),
        }
        for horizon in self.scored_horizons:
            survival = columns[survival_column(horizon)][rows]
            found[f"auc_{horizon:g}"] = metrics.auc_at(time, event, risk, weights, followed, horizon)
            found[f"brier_{horizon:g}"] = metrics.brier_at(time, event, survival, weights, followed, horizon)
        return found
