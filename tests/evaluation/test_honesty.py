import numpy as np
import pytest
from cohorts import DEFAULT_MODELS, TARGET, make_classes, make_cohort, scored_by_recipe, splits_of

from coverslip.cohort.samples import Samples
from coverslip.evaluation.cross_validation import cross_validate
from coverslip.evaluation.hospitals import hospital_check
from coverslip.evaluation.scoring import Scored
from coverslip.learners.learner import NOVELTY, SUMMARIES, Model
from coverslip.outcomes.classes import Classes, ClassTarget
from coverslip.outcomes.survival import Survival
from coverslip.simulation.cohorts import simulate_survival


def test_the_outcomes_of_scored_patients_do_not_reach_their_predictions(tmp_path):
    samples, outcome = make_cohort(tmp_path, 60)
    models, split = [*DEFAULT_MODELS, Model("abmil", "abmil", "bags", {"epochs": 3})], splits_of(samples, outcome)[0]
    time, event = outcome.time.copy(), outcome.event.copy()
    time[split.scored], event[split.scored] = 9000 - time[split.scored], ~event[split.scored]
    before, after = (
        cross_validate(models, samples, own, [split], seed=0)["0"] for own in (outcome, Survival(time, event, TARGET))
    )
    assert {"slides", "slides+clinical", "abmil"} < set(before.columns)
    np.testing.assert_equal(before.columns, after.columns)


def test_the_labels_of_scored_patients_do_not_reach_their_predictions(tmp_path):
    samples, outcome = make_classes(tmp_path, 60)
    models = [*DEFAULT_MODELS, *(Model(kind, kind, "bags") for kind in (*SUMMARIES, NOVELTY))]
    split, labels = splits_of(samples, outcome)[0], outcome.labels.copy()
    labels[split.scored] = (labels[split.scored] + 1) % 3
    before, after = (
        cross_validate(models, samples, own, [split], seed=0)["0"] for own in (outcome, Classes(labels, outcome.target))
    )
    np.testing.assert_equal(before.columns, after.columns)


def test_shuffled_labels_score_chance_and_sets_still_cover(tmp_path):
    samples, outcome = make_classes(tmp_path, 80)
    models, found = [Model(kind, kind, "bags") for kind in SUMMARIES], []
    for seed in range(10):
        shuffled = outcome.take(np.random.default_rng(seed).permutation(80))
        estimates = scored_by_recipe(samples, shuffled, seed, models).estimates("slides")
        found.append([*estimates["auc"], estimates["balanced_accuracy"].value, estimates["coverage"].value])
    auc, low, high, balanced, coverage = np.array(found).T
    assert (auc.mean(), balanced.mean()) == pytest.approx((1 / 2, 1 / 3), abs=0.05)
    assert ((low <= 0.5) & (high >= 0.5)).sum() >= 8
    assert coverage.mean() > 0.88


def test_the_covariates_of_scored_patients_do_not_reach_the_slides_model(tmp_path):
    samples, outcome = make_cohort(tmp_path, 60)
    split = splits_of(samples, outcome)[0]
    before = cross_validate(DEFAULT_MODELS, samples, outcome, [split], seed=0)["0"]
    samples.covariates[split.scored] += 30
    after = cross_validate(DEFAULT_MODELS, samples, outcome, [split], seed=0)["0"]
    np.testing.assert_equal(before.columns["slides"], after.columns["slides"])
    assert (after.columns["clinical"]["risk"] != before.columns["clinical"]["risk"]).all()


def test_shuffled_outcomes_score_a_half_and_intervals_say_so(tmp_path):
    """A small version of benchmarks/no_signal.py."""
    samples, outcome = make_cohort(tmp_path, 70)
    runs = [
        scored_by_recipe(samples, outcome.take(np.random.default_rng(seed).permutation(70)), seed) for seed in range(20)
    ]
    values, lows, highs = np.array([run.estimates("slides")["c_index"] for run in runs]).T
    assert values.mean() == pytest.approx(0.5, abs=0.04)
    assert ((lows <= 0.5) & (highs >= 0.5)).sum() >= 17
    assert sum(run.differences("slides+clinical", "clinical")["c_index"].low > 0 for run in runs) <= 1


def test_survival_and_risk_groups_are_calibrated_on_the_outer_folds(tmp_path):
    scored = scored_by_recipe(*make_cohort(tmp_path, 400, signal=1.0), 0)
    columns = scored.columns["slides"]
    assert (columns["risk_group"] == "high").mean() == pytest.approx(0.5, abs=0.06)
    for third in np.array_split(np.argsort(columns["survival_1095"]), 3):
        observed = scored.outcome.take(third).risk_sets.kaplan_meier()(1095)
        assert columns["survival_1095"][third].mean() == pytest.approx(observed, abs=0.07)
    assert scored.differences("slides+clinical", "clinical")["c_index"].low > 0


def fixed_scores(rng, count, groups=None, copies=1):
    risk = rng.normal(size=count) if groups is None else rng.normal(size=groups.max() + 1)[groups]
    rows, patients = np.repeat(np.arange(count), copies), np.arange(count).astype(str)
    outcome = Survival(
        *simulate_survival(risk + (0 if groups is None else rng.normal(size=count)[groups]), rng), TARGET
    )
    samples = Samples(patients, patients, patients if groups is None else groups.astype(str), np.empty((count, 0)), {})
    columns = {"risk": risk, "survival_365": risk * 0, "survival_1095": risk * 0}
    return Scored(samples, outcome, np.zeros(count, str), {"model": columns}, 0).take(rows)


def test_an_interval_has_the_width_of_the_sampling_error():
    found = np.array(
        [fixed_scores(np.random.default_rng(seed), 100).estimates("model")["c_index"] for seed in range(100)]
    )
    assert (found[:, 2] - found[:, 1]).mean() == pytest.approx(2 * 1.96 * found[:, 0].std(), rel=0.2)


def test_one_lucky_event_proves_nothing():
    ids, time = np.arange(20).astype(str), np.arange(1.0, 21)
    samples, outcome = Samples(ids, ids, ids, np.empty((20, 0)), {}), Survival(time, time == 10, TARGET)
    estimate = Scored(samples, outcome, np.zeros(20, str), {"model": {"risk": -time}}, 0).estimates("model")["c_index"]
    assert estimate.low < 0.5 < estimate.value == 1


def test_more_slides_of_a_patient_narrow_no_interval_and_hospitals_widen_it():
    def width(**how):
        estimate = fixed_scores(np.random.default_rng(0), 300, **how).estimates("model")["c_index"]
        return estimate.high - estimate.low

    assert width(copies=3) == pytest.approx(width())
    assert width(groups=np.arange(300) % 10) > 2 * width()


def test_the_hospital_check_tells_a_batch_effect_from_none(tmp_path):
    samples, _ = make_cohort(tmp_path, 200)
    bags = samples.bags["bags"]
    telling = np.array(["A" if bag.load()[:, 5].mean() > 0 else "B" for bag in bags])
    assert hospital_check(bags, telling, samples.patients).auc > 0.95
    assert hospital_check(bags, np.roll(telling, 1), samples.patients).auc == pytest.approx(0.5, abs=0.12)
    assert hospital_check(bags, samples.patients, samples.patients) is None


def called(labels, predicted, patients, groups, folds):
    target = ClassTarget(("a", "b"))
    names = np.array(target.classes)[predicted]
    columns = {"predicted": names, "set": names, "p_a": 1.0 - predicted, "p_b": 1.0 * predicted}
    samples = Samples(patients, patients, groups, np.empty((len(labels), 0)), {})
    return Scored(samples, Classes(labels, target), folds, {"model": columns}, 0).estimates("model")


def test_a_perfect_score_on_paired_slides_of_two_classes_keeps_an_interval():
    labels, patients = np.arange(40) % 2, (np.arange(40) // 2).astype(str)
    found = called(labels, labels, patients, patients, np.zeros(40, str))
    assert 0.8 < found["auc"].low < 0.95
    assert 0.8 < found["balanced_accuracy"].low < 0.95


def test_hospitals_that_differ_widen_the_interval_when_each_is_a_fold():
    rows = np.arange(1000)
    labels, hospitals = rows % 2, (rows // 200).astype(str)
    found = called(labels, np.where(rows < 200, rows // 2 % 2, labels), rows.astype(str), hospitals, hospitals)
    assert found["auc"].value == pytest.approx(0.9)
    assert found["auc"].low < 0.7
