"""Estimates that are sums over the patients still at risk: Cox's likelihood, Breslow's hazard and Kaplan-Meier."""

from dataclasses import dataclass

import numpy as np

from coverslip.outcomes.arithmetic import Z_95


@dataclass(frozen=True)
class Steps:
    """A step function of time, continuous from the right."""

    times: np.ndarray
    values: np.ndarray
    before: float

    def __call__(self, time: np.ndarray | float) -> np.ndarray:
        return np.r_[self.before, self.values][np.searchsorted(self.times, time, side="right")]


class RiskSets:
    """The distinct times of a cohort. Tied events share a risk set (Breslow's rule)."""

    def __init__(self, time: np.ndarray, event: np.ndarray) -> None:
        self.times, self.step = np.unique(time, return_inverse=True)
        self.event = event
        self.events, self.leaving = self.at_each(event), self.at_each(np.ones(len(time)))
        self.at_risk = _from_the_end(self.leaving)

    def at_each(self, values: np.ndarray) -> np.ndarray:
        """The sum of `values` over the patients whose follow-up ends at each time."""
        return np.bincount(self.step, values, len(self.times))

    def among_at_risk(self, values: np.ndarray) -> np.ndarray:
        return _from_the_end(self.at_each(values))

    def cox_loss(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        """The negative log partial likelihood of samples × 1 log-hazards, and its gradient."""
        log_hazard = np.maximum(scores[:, 0].astype(float) - scores.max(initial=-np.inf), -300)
        hazard = np.exp(log_hazard)
        total = self.among_at_risk(hazard)
        expected = hazard * np.cumsum(self.events / total)[self.step]
        return self.events @ np.log(total) - log_hazard[self.event].sum(), (expected - self.event)[:, None]

    def breslow(self, log_hazard: np.ndarray) -> Steps:
        """The cumulative hazard of a patient whose log-hazard is zero."""
        return Steps(self.times, np.cumsum(self.events / self.among_at_risk(np.exp(log_hazard))), 0.0)

    def kaplan_meier(self) -> Steps:
        return Steps(self.times, np.cumprod(1 - self.events / self.at_risk), 1.0)

    def kaplan_meier_band(self) -> tuple[Steps, Steps]:
        """Pointwise 95% limits, by Greenwood's variance on the log(-log) scale."""
        survival = self.kaplan_meier().values
        with np.errstate(divide="ignore", invalid="ignore"):
            variance = np.cumsum(self.events / (self.at_risk * (self.at_risk - self.events)))
            power = np.nan_to_num(np.exp(Z_95 * np.sqrt(variance) / -np.log(survival)), nan=1.0)
            return Steps(self.times, survival**power, 1.0), Steps(self.times, survival ** (1 / power), 1.0)

    def still_followed(self) -> Steps:
        """The reverse Kaplan-Meier curve: the chance of not yet being censored."""
        censored, exposed = self.leaving - self.events, np.maximum(self.at_risk - self.events, 1)
        return Steps(self.times, np.cumprod(1 - censored / exposed), 1.0)


def _from_the_end(values: np.ndarray) -> np.ndarray:
    return np.cumsum(values[::-1])[::-1]


def median_time(curve: Steps) -> float:
    """When a survival curve first falls to a half, or NaN if it never does."""
    reached = curve.times[curve.values <= 0.5 + 1e-12]
    return float(reached[0]) if len(reached) else np.nan
