import numpy as np
import pandas as pd
import pytest

from coverslip.explain.differences import against_the_rest, between_pairs, holm, patient_means


def test_holm_on_a_worked_example():
    np.testing.assert_allclose(holm(np.array([0.01, 0.04, 0.03, 0.005, 0.6])), [0.04, 0.09, 0.09, 0.025, 0.6])


def test_more_slides_of_the_same_patients_are_no_more_evidence():
    patients = np.arange(60) // 10
    features = pd.DataFrame({"size": patients + np.arange(60) / 100, "undefined": np.nan})
    [test] = against_the_rest(patient_means(features, patients, np.where(patients < 3, "a", "b"))).to_dict("records")
    # Of the 20 ways to part six patients in half, two are as extreme.
    assert (test["patients"], test["auc"], test["p_holm"]) == (3, 0, pytest.approx(2 / 20))


def test_every_feature_and_contrast_counts_in_the_correction():
    patients = np.arange(40)
    means = patient_means(pd.DataFrame({"a": patients, "b": 1.0}), patients, patients // 10)
    for tests, count in [(against_the_rest(means), 8), (between_pairs(means), 12)]:
        assert len(tests) == count
        assert tests["p_holm"].min() == pytest.approx(count * tests["p"].min())
        assert (tests["p_holm"][tests["feature"] == "b"] == 1).all()
