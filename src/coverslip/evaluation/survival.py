"""What a reviewer asks of a survival model, beyond its metrics. Each patient counts once."""

from dataclasses import dataclass

import numpy as np

from coverslip.evaluation.predictor import SLIDES
from coverslip.evaluation.scoring import Scored
from coverslip.learners.tabular import fit_scaling
from coverslip.outcomes.survival import Survival
from coverslip.outcomes.survival.inference import HazardRatio, hazard_ratios, log_rank

RISK_TERM = "slides risk, per SD"


@dataclass(frozen=True, eq=False)
class SurvivalFindings:
    outcome: Survival
    high_risk: np.ndarray
    log_rank_p: float
    alone: HazardRatio
    adjusted: dict[str, HazardRatio]


def survival_findings(scored: Scored, terms: list[str]) -> SurvivalFindings:
    """For the headline model. `terms` names the columns of the covariates."""
    scored = scored.distinct
    _, first, patient = np.unique(scored.samples.patients, return_index=True, return_inverse=True)
    outcome, folds, columns = scored.outcome.take(first), scored.folds[first], scored.columns[SLIDES]
    assert isinstance(outcome, Survival)

    def per_patient(values: np.ndarray) -> np.ndarray:
        return np.bincount(patient, values) / np.bincount(patient)

    risk, high = per_patient(columns["risk"]), per_patient(columns["risk_group"] == "high") >= 0.5
    covariates = scored.samples.covariates[first]
    scaling = fit_scaling(covariates)
    varies = scaling["gain"] > 0
    table = np.c_[risk, np.where(np.isnan(covariates), scaling["centre"], covariates)[:, varies]]
    names = [RISK_TERM, *np.array(terms, str)[varies].tolist()]
    return SurvivalFindings(
        outcome=outcome,
        high_risk=high,
        log_rank_p=log_rank(outcome, high, folds),
        alone=hazard_ratios(outcome, risk[:, None], folds)[0],
        adjusted=dict(zip(names, hazard_ratios(outcome, table, folds), strict=True)) if varies.any() else {},
    )
