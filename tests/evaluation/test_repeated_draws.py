"""Metrics and intervals where a patient is scored in several draws."""

import numpy as np
import pytest
from cohorts import TARGET, make_cohort
from draws import random_draws, scored_on
from sklearn.metrics import roc_auc_score

from coverslip.cohort.samples import Samples
from coverslip.evaluation import overlap
from coverslip.evaluation.scoring import Scored
from coverslip.evaluation.survival import survival_findings
from coverslip.learners.learner import Model
from coverslip.outcomes.classes import Classes, ClassTarget
from coverslip.outcomes.survival import Survival
from coverslip.simulation.cohorts import simulate_survival

COUNT = 120
IDS = np.arange(COUNT).astype(str)
FOLDS = np.array_split(np.arange(COUNT), 4)


def scored_in(draws, outcome, columns, groups=IDS):
    """Return the patients of each draw, with the same predictions in all of them."""
    rows = np.concatenate(draws)
    samples = Samples(IDS, IDS, groups, np.empty((COUNT, 0)), {})
    folds = np.repeat(np.arange(len(draws)).astype(str), list(map(len, draws)))
    by_model = {model: {name: values[rows] for name, values in named.items()} for model, named in columns.items()}
    return Scored(samples.take(rows), outcome.take(rows), folds, by_model, 0)


def survival_predictions():
    rng = np.random.default_rng(0)
    risk = rng.normal(size=COUNT)
    columns = {}
    for model, scores in {"slides": risk, "clinical": risk + rng.normal(size=COUNT)}.items():
        chance = 1 / (1 + np.exp(scores))
        group = np.where(scores > 0, "high", "low")
        columns[model] = {"risk": scores, "risk_group": group, "survival_365": chance, "survival_1095": chance}
    return Survival(*simulate_survival(risk, rng), TARGET), columns


def class_predictions():
    rng = np.random.default_rng(0)
    labels = np.arange(COUNT) % 2
    columns = {}
    for model in ("slides", "clinical"):
        chance = 1 / (1 + np.exp(0.5 - labels + rng.normal(size=COUNT)))
        predicted = np.where(chance > 0.5, "b", "a")
        columns[model] = {"predicted": predicted, "set": predicted, "p_a": 1 - chance, "p_b": chance}
    return Classes(labels, ClassTarget(("a", "b"))), columns


def width(estimate):
    return estimate.high - estimate.low


@pytest.mark.parametrize("predictions", [survival_predictions, class_predictions])
def test_repeating_the_folds_moves_no_metric_and_narrows_no_interval(predictions):
    once = scored_in(FOLDS, *predictions())
    repeated = scored_in(FOLDS * 5, *predictions())
    for measure in (lambda scored: scored.estimates("slides"), lambda scored: scored.differences("slides", "clinical")):
        expected = measure(once)
        assert list(measure(repeated)) == list(expected)
        for metric, estimate in measure(repeated).items():
            assert estimate.value == pytest.approx(expected[metric].value)
            # Treating the copies as new patients would leave 45% of the width. What is left is resampling noise.
            assert width(estimate) == pytest.approx(width(expected[metric]), rel=0.2)


def test_repeats_do_not_tighten_the_interval_of_a_perfect_score():
    outcome, columns = class_predictions()
    columns["slides"] |= {"p_a": 1.0 - outcome.labels, "p_b": 1.0 * outcome.labels}
    once, repeated = (scored_in(draws, outcome, columns).estimates("slides")["auc"] for draws in (FOLDS, FOLDS * 5))
    assert repeated.low == pytest.approx(once.low)
    assert repeated.low < repeated.value == 1


def test_repeats_of_a_hospital_are_no_new_hospitals():
    outcome, columns = class_predictions()
    columns["slides"]["p_b"][FOLDS[0]] = 1 - outcome.labels[FOLDS[0]]
    columns["slides"]["p_a"] = 1 - columns["slides"]["p_b"]
    hospitals = np.repeat(list("abcd"), COUNT // 4)
    once, repeated = (scored_in(draws, outcome, columns, hospitals) for draws in (FOLDS, FOLDS * 5))
    assert repeated.estimates("slides")["auc"] == pytest.approx(once.estimates("slides")["auc"])


def test_ranks_are_taken_within_each_draw_and_counts_weigh_each_patient_once():
    outcome, columns = class_predictions()
    draws = [np.arange(0, 60), np.arange(20, 70), np.arange(20, 100)]
    estimates = scored_in(draws, outcome, columns).estimates("slides")
    chance = columns["slides"]["p_b"]
    aucs = [roc_auc_score(outcome.labels[rows], chance[rows]) for rows in draws]
    assert estimates["auc"].value == pytest.approx(np.mean(aucs))
    assert estimates["accuracy"].value == pytest.approx(((chance > 0.5) == outcome.labels)[:100].mean())


def test_the_pattern_of_censoring_counts_each_patient_once():
    once = scored_in(FOLDS, *survival_predictions()).by_fold("slides")
    lopsided = scored_in(FOLDS + FOLDS[:1] * 6, *survival_predictions()).by_fold("slides")
    for metric, values in once.items():
        assert lopsided[metric][:4] == pytest.approx(values)


def test_the_log_rank_test_and_cox_model_gain_nothing_from_repeats():
    once = survival_findings(scored_in(FOLDS, *survival_predictions()), [])
    scored = scored_in(FOLDS * 3, *survival_predictions())
    scored.columns["slides"]["risk"][COUNT:] *= -1
    repeated = survival_findings(scored, [])
    assert (repeated.log_rank_p, repeated.alone) == (once.log_rank_p, once.alone)


def test_two_draws_that_share_half_their_patients_are_worth_one_and_a_third():
    correlations = overlap.fold_correlations(np.array(list("abbc")), [np.array([0, 1]), np.array([2, 3])])
    assert overlap.variance_of_mean(np.ones(2), correlations) == pytest.approx(3 / 4)


def test_shuffled_outcomes_score_a_half_over_random_draws_and_intervals_say_so(tmp_path):
    """This is a small version of benchmarks/no_signal_draws.py."""
    samples, outcome = make_cohort(tmp_path, 60)
    estimates = []
    for seed in range(10):
        shuffled = outcome.take(np.random.default_rng(seed).permutation(60))
        splits = random_draws(shuffled.strata, draws=6, share=0.3, seed=seed)
        scored = scored_on(splits, [Model("moments", "moments", "bags")], samples, shuffled, seed)
        estimates.append(scored.estimates("slides")["c_index"])
    values, lows, highs = np.array(estimates).T
    assert values.mean() == pytest.approx(0.5, abs=0.06)
    assert ((lows <= 0.5) & (highs >= 0.5)).sum() >= 9
