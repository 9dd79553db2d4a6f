import numpy as np
import pandas as pd
import pytest
from cohorts import TARGET
from lifelines import CoxPHFitter
from sklearn.linear_model import LogisticRegression

from coverslip.evaluation.usefulness import EVERYONE, calibration_slope, net_benefit
from coverslip.outcomes.classes import Classes, ClassTarget
from coverslip.outcomes.survival import Survival


def test_the_calibration_slope_of_survival_is_a_cox_models_coefficient():
    rng = np.random.default_rng(0)
    risk = rng.normal(size=300)
    table = pd.DataFrame({"risk": risk, "time": rng.exponential(np.exp(-0.6 * risk)), "event": rng.random(300) < 0.7})
    expected = CoxPHFitter().fit(table, "time", "event").summary.iloc[0][["coef", "coef lower 95%", "coef upper 95%"]]
    outcome = Survival(table["time"].to_numpy(), table["event"].to_numpy(), TARGET)
    assert list(calibration_slope(outcome, risk[:, None])) == pytest.approx(list(expected), abs=1e-3)


def test_the_calibration_slope_of_two_classes_is_a_logistic_coefficient():
    rng = np.random.default_rng(0)
    logit = rng.normal(size=500)
    labels = (rng.logistic(size=500) < 0.6 * logit - 1).astype(int)
    expected = LogisticRegression(C=np.inf).fit(logit[:, None], labels).coef_[0, 0]
    found = calibration_slope(Classes(labels, ClassTarget(("a", "b"))), np.c_[0 * logit, logit])
    assert found.value == pytest.approx(expected, abs=2e-3)


def test_net_benefit_counts_false_positives_at_the_thresholds_odds():
    truth, chances = np.array([1, 1, 1, 0, 0, 0, 0, 0, 0, 0]), np.array([0.9, 0.5, 0.1, 0.6, 0.3, 0.1, 0.1, 0, 0, 0])
    curves = net_benefit({"model": chances}, lambda rows: (truth[rows].mean(), 0, 1))
    at = curves[np.isclose(curves["threshold"], 0.2)].set_index("model")["net_benefit"]
    assert at.to_dict() == pytest.approx({"model": (2 - 2 / 4) / 10, EVERYONE: (3 - 7 / 4) / 10})
