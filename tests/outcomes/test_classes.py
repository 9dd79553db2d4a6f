import numpy as np
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from coverslip.cohort.labels import read_labels
from coverslip.cohort.values import Column
from coverslip.errors import InputError
from coverslip.learners.fusion import predict_fused
from coverslip.outcomes.classes import Classes, ClassTarget
from coverslip.outcomes.linear import fit_linear

TARGET = ClassTarget(("a", "b", "c", "d"))
FREQUENCIES = np.array([0.6, 0.25, 0.1, 0.05])


def draw(count, seed):
    """Scores that are the true log-likelihoods, but three times too sure and with offsets."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(4, count, p=FREQUENCIES)
    return Classes(labels, TARGET), 3 * 1.5 * (1.5 * np.eye(4)[labels] + rng.normal(size=(count, 4))) + [5, 0, -9, 1]


def test_metrics_are_scikit_learns_with_ties_and_weights():
    outcome, scores = draw(300, 0)
    columns = TARGET.columns((scores / 6).round() * 6, outcome.calibrate(scores, np.ones(300, bool)))
    weights = np.random.default_rng(0).integers(0, 4, 300)
    found = {name: own[0] for name, own in outcome.metrics(columns, np.arange(300), weights[None]).items()}
    truth, chances = np.array(TARGET.classes)[outcome.labels], TARGET.chances(columns)
    expected = {
        "auc": metrics.roc_auc_score(truth, chances, multi_class="ovr", sample_weight=weights),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, columns["predicted"], sample_weight=weights),
        "accuracy": metrics.accuracy_score(truth, columns["predicted"], sample_weight=weights),
        "top_2_accuracy": metrics.top_k_accuracy_score(truth, chances, k=2, sample_weight=weights),
        "auc_c": metrics.roc_auc_score(truth == "c", columns["p_c"], sample_weight=weights),
        "auprc_c": metrics.average_precision_score(truth == "c", columns["p_c"], sample_weight=weights),
        "sensitivity_b": metrics.recall_score(truth == "b", columns["predicted"] == "b", sample_weight=weights),
        "specificity_b": metrics.recall_score(truth != "b", columns["predicted"] != "b", sample_weight=weights),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_a_linear_model_is_scikit_learns_logistic_regression():
    outcome, scores = draw(400, 1)
    table = scores / 4
    expected = LogisticRegression(C=0.5, tol=1e-8).fit(table, outcome.labels).coef_.T
    np.testing.assert_allclose(fit_linear(outcome.loss, table, 4, 2.0), expected, atol=0.02)


def test_the_loss_has_the_gradient_that_it_gives_even_without_a_class():
    outcome, scores = draw(12, 2)
    assert outcome.truth.sum(0).min() == 0
    step = 1e-5 * np.random.default_rng(0).normal(size=scores.shape)
    for loss in (outcome.loss, lambda own: outcome.bag_loss()(own, np.arange(12))):
        assert loss(scores + step)[0] - loss(scores - step)[0] == pytest.approx(
            2 * (loss(scores)[1] * step).sum(), rel=1e-3
        )


def test_calibration_recovers_the_true_chances_and_sets_cover_every_class():
    (seen, scores), (new, new_scores) = draw(4000, 3), draw(20_000, 4)
    columns = TARGET.columns(new_scores, seen.calibrate(scores, np.ones(4000, bool)))
    odds = FREQUENCIES * np.exp((new_scores - [5, 0, -9, 1]) / 3)
    assert np.abs(TARGET.chances(columns) - odds / odds.sum(1, keepdims=True)).mean() < 0.01
    found = new.metrics(columns, np.arange(len(new)), np.ones((1, len(new))))
    for name in TARGET.classes:
        assert found[f"coverage_{name}"] == pytest.approx(0.9, abs=0.04)
        assert found[f"sensitivity_{name}"] == pytest.approx(found["balanced_accuracy"], abs=0.06)


def test_the_papers_fusion_takes_each_classs_maximum():
    members = np.log([[[0.6, 0.2, 0.1, 0.1]], [[0.1, 0.7, 0.1, 0.1]]])
    np.testing.assert_allclose(np.exp(predict_fused({}, members)), [[0.6, 0.7, 0.1, 0.1]])


def test_labels_match_however_they_are_typed():
    column = Column("site", ["Lung", "lung ", "Lung", None, "Colon", "skin"], [""] * 6)
    outcome, reasons = read_labels(column, ["LUNG", "colon"], 0.9)
    assert outcome.target.classes == ("Colon", "Lung")
    assert outcome.labels.tolist() == [1, 1, 1, -1, 0, -1]
    assert set(reasons) == {3, 5}
    with pytest.raises(InputError, match="Did you mean 'Colon'"):
        read_labels(column, ["lung", "collon"], 0.9)
