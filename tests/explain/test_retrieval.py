import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from coverslip.explain.retrieval import retrieve


def test_a_line_of_cases_worked_by_hand():
    ids, labels = np.array(list("pqrs")), np.array(list("aaba"))
    found = retrieve(np.array([[0], [1], [3], [7]]), ids, ids, labels, count=2)
    assert "".join(found.nearest["match"]) == "qrprqprq"
    assert list(found.nearest["distance"]) == [1, 3, 1, 2, 2, 3, 4, 6]
    # The queries of class a find hit, miss, hit twice, and miss, hit, hit once. Class b has nothing to find.
    np.testing.assert_allclose(found.curves[["recall", "precision"]].T, [[1 / 3, 1 / 2, 1], [2 / 3, 1 / 2, 2 / 3]])
    [row] = found.summary.to_dict("records")
    expected = {"class": "a", "queries": 3, "prevalence": 2 / 3, "nearest_agrees": 2 / 3}
    assert row == pytest.approx(expected | {"mean_average_precision": 3 / 4, "auprc": 11 / 18})


def test_average_precision_is_scikit_learns_without_the_patients_own_slides():
    rng, patients = np.random.default_rng(0), np.arange(300) // 3
    features, labels = (
        rng.integers(4, size=(100, 3))[patients],
        rng.choice(list("abc"), 100, p=[0.1, 0.2, 0.7])[patients],
    )
    found = retrieve(features, np.arange(300), patients, labels)
    assert (patients[found.nearest["query"]] != patients[found.nearest["match"]]).all()
    expected = [
        average_precision_score(labels[others] == "a", -np.square(features[others] - features[query]).sum(1))
        for query in np.flatnonzero(labels == "a")
        for others in [patients != patients[query]]
    ]
    assert found.summary["mean_average_precision"][0] == pytest.approx(np.mean(expected))


def test_identical_cases_score_their_prevalence_in_whatever_order():
    ids = np.arange(20)
    summary = retrieve(np.zeros((20, 2)), ids, ids, np.where(ids < 5, "a", "b")).summary
    for name in ("prevalence", "mean_average_precision", "auprc", "nearest_agrees"):
        np.testing.assert_allclose(summary[name], [4 / 19, 14 / 19])


def test_labels_are_optional_and_a_lone_patient_finds_nothing():
    features, ids = np.eye(3), np.array(list("abc"))
    unlabelled = retrieve(features, ids, ids)
    assert unlabelled.nearest.shape == (6, 4)
    assert unlabelled.summary.empty
    assert retrieve(features, ids, np.zeros(3), ids).nearest.empty
