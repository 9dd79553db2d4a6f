import itertools

import numpy as np
import pandas as pd
import pytest
from cohorts import TARGET
from hypothesis import assume, given
from hypothesis import strategies as st
from lifelines import CoxPHFitter, KaplanMeierFitter
from lifelines.statistics import logrank_test, proportional_hazard_test
from sksurv import metrics as oracle
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv

from coverslip.outcomes.linear import fit_linear, fit_weights
from coverslip.outcomes.survival import Survival
from coverslip.outcomes.survival.discrete import DiscreteLoss, discrete_risk
from coverslip.outcomes.survival.inference import hazard_ratios, log_rank
from coverslip.outcomes.survival.metrics import harrell_c
from coverslip.outcomes.survival.risk_sets import median_time
from coverslip.simulation.cohorts import simulate_survival


def cohort(count=300, *, tied=True, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(count, 3))
    time, event = simulate_survival(x @ [0.8, -0.4, 0], rng)
    return x, Survival(np.ceil(time / 30) * 30 if tied else time + rng.random(count), event, TARGET)


@given(
    st.lists(st.tuples(st.integers(0, 5), st.booleans(), st.sampled_from([0, 5e-9, 1, 2.5])), min_size=2, max_size=30)
)
def test_the_c_index_is_scikit_survivals_ties_included(rows):
    time, event, risk = (np.array(column) for column in zip(*rows, strict=True))
    ours = Survival(time.astype(float), event, TARGET).quality(risk[:, None].astype(float))
    assume(not np.isnan(ours))
    assert ours == pytest.approx(oracle.concordance_index_censored(event, time, risk)[0])


def test_the_c_index_is_undefined_without_a_pair_and_may_fall_below_a_half():
    time, risk = np.array([1.0, 2, 3]), np.array([[0.0], [1], [2]])
    assert np.isnan(Survival(time, np.array([False, False, True]), TARGET).quality(risk))
    assert Survival(time, np.ones(3, bool), TARGET).quality(risk) == 0


def test_the_variance_under_chance_is_that_over_all_orders():
    outcome = Survival(np.array([1.0, 2, 2, 2, 3, 4]), np.array([0, 1, 1, 0, 1, 0], bool), TARGET)
    values = [outcome.quality(np.array(order, float)[:, None]) for order in itertools.permutations(range(6))]
    assert outcome.chance_variances(np.arange(6))["c_index"] == pytest.approx(np.var(values))


def test_weights_count_as_copies_of_patients():
    x, outcome = cohort(1500)
    counts = np.random.default_rng(1).poisson(1, 1500)
    copies = np.repeat(np.arange(1500), counts)
    expected = oracle.concordance_index_censored(outcome.event[copies], outcome.time[copies], x[copies, 0])[0]
    assert harrell_c(outcome.time, outcome.event, x[:, 0], counts[None] * 1.0)[0] == pytest.approx(expected)


def test_censoring_weighted_metrics_are_scikit_survivals():
    x, outcome = cohort()
    survival, truth = 1 / (1 + np.exp(x[:, 0])), Surv.from_arrays(outcome.event, outcome.time)
    columns = {"risk": x[:, 0], "survival_365": survival, "survival_1095": survival}
    ours = {name: value[0] for name, value in outcome.metrics(columns, np.arange(300), np.ones((1, 300))).items()}
    assert ours["uno_c"] == pytest.approx(oracle.concordance_index_ipcw(truth, truth, x[:, 0], outcome.uno_limit)[0])
    for horizon in (365, 1095):
        assert ours[f"auc_{horizon}"] == pytest.approx(
            oracle.cumulative_dynamic_auc(truth, truth, x[:, 0], horizon)[0][0]
        )
        assert ours[f"brier_{horizon}"] == pytest.approx(oracle.brier_score(truth, truth, survival, horizon)[1][0])


def test_ridge_cox_and_breslow_are_scikit_survivals():
    x, outcome = cohort()
    theirs = CoxPHSurvivalAnalysis(alpha=5).fit(x, Surv.from_arrays(outcome.event, outcome.time))
    np.testing.assert_allclose(fit_linear(outcome.loss, x, 1, 5.0)[:, 0], theirs.coef_, atol=1e-3)
    baseline = theirs.cum_baseline_hazard_
    np.testing.assert_allclose(outcome.risk_sets.breslow(x @ theirs.coef_)(baseline.x), baseline.y, rtol=1e-6)


def test_a_model_that_is_worse_than_chance_gets_no_weight():
    x, outcome = cohort()
    weights, _ = fit_weights(outcome.loss, x.T[:2, :, None])
    assert weights[0] > 0.5
    assert weights[1] == 0


def test_kaplan_meier_its_band_and_median_follow_up_are_lifelines():
    _, outcome = cohort()
    theirs, sets = KaplanMeierFitter().fit(outcome.time, outcome.event), outcome.risk_sets
    times = theirs.timeline[:-1]
    np.testing.assert_allclose(sets.kaplan_meier()(times), theirs.survival_function_.iloc[:-1, 0])
    np.testing.assert_allclose(
        np.array([own(times) for own in sets.kaplan_meier_band()]).T, theirs.confidence_interval_.iloc[:-1], atol=1e-6
    )
    _, untied = cohort(tied=False)
    reverse = KaplanMeierFitter().fit(untied.time, ~untied.event)
    assert median_time(untied.risk_sets.still_followed()) == reverse.median_survival_time_


def test_the_log_rank_test_is_lifelines():
    x, outcome = cohort()
    group = x[:, 1] > 0
    theirs = logrank_test(outcome.time[group], outcome.time[~group], outcome.event[group], outcome.event[~group])
    assert log_rank(outcome, group, np.zeros(300)) == pytest.approx(theirs.p_value)


def test_stratified_hazard_ratios_are_lifelines():
    x, outcome = cohort(tied=False)
    x, folds = x * [1, 10, 0.1], np.arange(300) % 3
    table = pd.DataFrame(x, columns=list("abc")).assign(time=outcome.time, event=outcome.event)
    theirs = CoxPHFitter().fit(table.assign(fold=folds), "time", "event", strata="fold").summary
    ours = [[own.ratio, own.low, own.high] for own in hazard_ratios(outcome, x, folds)]
    np.testing.assert_allclose(ours, theirs[["exp(coef)", "exp(coef) lower 95%", "exp(coef) upper 95%"]], rtol=5e-3)
    drift = proportional_hazard_test(CoxPHFitter().fit(table, "time", "event"), table, "rank").p_value
    np.testing.assert_allclose([own.p_proportional for own in hazard_ratios(outcome, x, folds * 0)], drift, atol=5e-3)


def test_bins_are_quartiles_of_events_and_tied_edges_merge():
    time, event = np.array([1.0, 2, 3, 4, 5, 99]), np.arange(6) < 5
    assert DiscreteLoss(time, event).edges.tolist() == [2, 3, 4]
    assert DiscreteLoss(np.array([1.0, 2, 2, 2, 2, 9]), event).width == 2
    assert discrete_risk(np.zeros((1, 4)))[0, 0] == -(0.5 + 0.25 + 0.125 + 0.0625)


def test_calibrated_curves_recover_the_true_survival():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=4000)
    outcome = Survival(*simulate_survival(truth, rng), TARGET)
    calibration = outcome.calibrate(7 * truth[:, None] + 3, np.ones(4000, bool))
    columns = TARGET.columns(7 * truth[:, None] + 3, calibration)
    np.testing.assert_allclose(columns["survival_1095"], 0.5 ** (1095 / 900 * np.exp(truth)), atol=0.03)
    assert (columns["risk_group"] == "high").mean() == 0.5
    assert np.isnan(TARGET.curves(np.zeros(1), calibration, np.array([1e5]))).all()
