import json
import subprocess
import sys

import numpy as np
import pytest
from cohorts import training_of, write_bag
from pathomic_cohorts import awkward_table, classes_of, handcrafted, samples_of

from coverslip.cohort.bags import Bag
from coverslip.evaluation.fitting import FitUnit, load_unit, run_unit
from coverslip.learners.handcrafted import learner
from coverslip.learners.handcrafted.one_versus_rest import class_scores
from coverslip.learners.handcrafted.search import RECIPES, class_aucs, fit_recipes, repeated_splits, search
from coverslip.pathomics import dictionary
from coverslip.store.features import describe

WIDTH, MODEL = len(dictionary()), handcrafted(2)
PLANTED = np.arange(12).reshape(3, 4) + learner.family_columns()["nuclear_texture"].start


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Three classes, each marked by four features of one family. The fit has been to disk and back."""
    folder, rng, labels = tmp_path_factory.mktemp("study"), np.random.default_rng(0), np.arange(90) % 3
    table = awkward_table(90, WIDTH, rng)
    table[:, PLANTED] = rng.normal(size=(90, 3, 4)) + 3 * np.eye(3)[labels][..., None]
    samples, outcome, seen, new = samples_of(folder, table), classes_of(labels, 3), np.arange(60), np.arange(60, 90)
    unit = FitUnit(MODEL, training_of(samples.take(seen), outcome.take(seen)), samples.take(new), folder)
    run_unit(unit)
    return unit, *load_unit(unit), outcome.take(new), table


def test_it_finds_the_planted_features_and_their_family(study):
    unit, fit, scores, outcome, _ = study
    assert outcome.quality(scores) > 0.95
    assert unit.training.outcome.quality(fit.scores) > 0.95
    assert [columns[0] in own for columns, own in zip(fit.notes["final"], PLANTED, strict=True)] == [True] * 3
    assert fit.notes["selected"][0][0] in PLANTED
    assert np.sum(fit.notes["selected"], 0)[1:].tolist() == [10 * fit.notes["folds"]] * 3 == [60] * 3
    families = {name: np.mean(aucs) for name, aucs in fit.notes["families"].items()}
    assert families.pop("nuclear_texture") > 0.95
    assert max(families.values()) < 0.7


def test_a_sample_is_predicted_alone_from_the_stored_state(study):
    unit, fit, scores, outcome, _ = study
    alone = learner.predict(MODEL, fit.state, unit.scored.take(np.array([7])), outcome.target)
    np.testing.assert_allclose(alone, scores[7:8])


def test_predicting_imports_neither_scikit_learn_nor_numba(study):
    script = f"""
import sys, numpy, safetensors.numpy
from coverslip.learners.handcrafted import learner
state = learner.part(safetensors.numpy.load_file(sys.argv[1]), "state/all")
learner.class_scores(state, numpy.zeros((1, {WIDTH})), 3)
assert not {{"sklearn", "numba", "umap"}} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", script, study[0].path], check=True)


def test_a_tile_is_explained_by_the_score_it_would_get_alone(study, tmp_path):
    _, fit, scores, outcome, table = study
    bag = Bag(((describe(write_bag(tmp_path / "a.h5", np.r_[table[60:], np.full((1, WIDTH), np.nan)])),),))
    attention, evidence = learner.explain(handcrafted(representative=True), fit.state, bag, outcome.target)
    np.testing.assert_allclose(attention.sum(0), 1)
    assert np.count_nonzero(attention[:, 0]) == 9
    np.testing.assert_allclose(evidence[:-1] - evidence[0], scores - scores[0], atol=1e-9)
    np.testing.assert_allclose(evidence[-1], 0, atol=1e-9)


def test_a_folds_models_owe_nothing_to_its_held_out_samples():
    rng, rows = np.random.default_rng(0), np.arange(30)
    table, labels = awkward_table(45, 200, rng), np.arange(45) % 3
    changed = np.r_[table[:30], awkward_table(15, 200, rng)], classes_of(np.r_[labels[:30], [0] * 15], 3)
    first, second = (
        list(fit_recipes(*own, rows, RECIPES, np.random.default_rng(0)))
        for own in [(table, classes_of(labels, 3)), changed]
    )
    np.testing.assert_equal(first, second)


def test_noise_scores_a_half_though_each_patient_has_two_like_slides():
    patients, searched, scored = np.arange(60) // 2, [], []
    outcome, seen, new = classes_of(patients % 3, 3), np.arange(42), np.arange(42, 60)
    for seed in range(20):
        rng = np.random.default_rng(seed)
        table = (rng.normal(size=(30, 500))[patients] + 0.1 * rng.normal(size=(60, 500))).astype(np.float32)
        splits = repeated_splits(patients[seen], outcome.labels[seen], 1, rng)
        trials = search(table[seen], outcome.take(seen), splits, RECIPES, rng)
        [(_, state)] = fit_recipes(table, outcome, seen, [max(trials, key=lambda own: trials[own].auc)], rng)
        searched += [trial.auc for trial in trials.values()]
        scored.append(class_aucs(outcome.take(new), class_scores(state, table[new], 3)))
    assert np.mean(searched) == pytest.approx(0.5, abs=0.05)
    assert np.mean(scored) == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize(
    ("labels", "classes", "blank"),
    [(np.arange(16) % 4, 4, None), ([0, 0, 0, 1], 3, None), ([0, 1], 2, None), (np.arange(8) % 2, 2, np.nan)],
    ids=["four of each", "a lone and an absent class", "two samples", "no feature"],
)
def test_it_survives_the_least_cohorts(tmp_path, labels, classes, blank):
    table = awkward_table(len(labels), WIDTH, np.random.default_rng(0))
    samples = samples_of(tmp_path, table if blank is None else np.full_like(table, blank))
    unit = FitUnit(handcrafted(), training_of(samples, classes_of(labels, classes)), samples, tmp_path)
    run_unit(unit)
    fit, scores = load_unit(unit)
    assert scores.shape == fit.scores.shape == (len(labels), classes)
    json.dumps(fit.notes, allow_nan=False)
