import dataclasses

import numpy as np
import pytest
import torch
from cohorts import TARGET, make_classes, make_cohort, training_of, write_bag
from sklearn.metrics import roc_auc_score

from coverslip.cohort import bags
from coverslip.cohort.bags import Bag
from coverslip.errors import RunError
from coverslip.learners import fusion, hotspot
from coverslip.learners.cache import cache
from coverslip.learners.learner import NOVELTY, SUMMARIES, Fit, Model
from coverslip.store.features import describe

QUICK = {"epochs": 6, "learning_rate": 2e-3, "accumulation": 8}
MODELS = [
    Model("hotspot", "hotspot", "bags"),
    Model("guided", "hotspot", "bags", {"guided": True}),
    *(Model(kind, kind, "bags", QUICK) for kind in ("mean", "max", "abmil")),
    *(Model(kind, kind, "bags") for kind in SUMMARIES),
    Model("fixed", "mean", "bags", QUICK | {"early_stopping": False, "max_tiles": 10}),
]


def halved(samples, outcome):
    seen, new = np.arange(100), np.arange(100, 180)
    return training_of(samples.take(seen), outcome.take(seen)), samples.take(new), outcome.take(new)


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return halved(*make_cohort(tmp_path_factory.mktemp("cohort"), 180))


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    return halved(*make_classes(tmp_path_factory.mktemp("classes"), 180))


@pytest.mark.parametrize("task", ["cohort", "classes"])
@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.name)
def test_every_learner_finds_the_signal_and_predicts_each_sample_alone(task, model, monkeypatch, request):
    training, samples, outcome = request.getfixturevalue(task)
    fit = model.learner.fit(model, training)
    scores = model.learner.predict(model, fit.state, samples, outcome.target)
    assert outcome.quality(scores) > 0.72
    assert abs(scores.mean() - fit.scores.mean()) < 0.5 * scores.std()
    monkeypatch.setattr(bags, "CHUNK_TILES", 3)
    np.testing.assert_allclose(
        model.learner.predict(model, fit.state, samples.take(np.array([7])), outcome.target), scores[7:8], atol=1e-4
    )


@pytest.mark.parametrize("task", ["cohort", "classes"])
@pytest.mark.parametrize(
    "model",
    [*MODELS[1:-1], Model("transmil", "transmil", "bags", {"epochs": 2, "accumulation": 8})],
    ids=lambda model: model.name,
)
def test_every_learner_points_to_the_tiles_that_carry_the_signal(task, model, tmp_path, request, monkeypatch):
    monkeypatch.setattr("coverslip.learners.mil.transmil._LANDMARKS", 32)  # Small bags are padded to their number.
    training, target = request.getfixturevalue(task)[0], request.getfixturevalue(task)[2].target
    tiles, planted = np.random.default_rng(0).normal(size=(60, 12)), np.arange(60) % 4 == 0
    tiles[planted, : 3 if task == "cohort" else 1] += 4
    bag = Bag(((describe(write_bag(tmp_path / "new.h5", tiles)),),))
    attention, evidence = model.learner.explain(model, model.learner.fit(model, training).state, bag, target)
    np.testing.assert_allclose(attention.sum(0), np.ones(target.width), rtol=1e-4)
    assert roc_auc_score(planted, (attention * target.contrast(evidence))[:, 0]) > 0.85


def test_samples_unlike_the_training_ones_are_flagged_and_others_seldom(cohort, tmp_path):
    (training, samples, _), model = cohort, Model(NOVELTY, NOVELTY, "bags")
    state = model.learner.fit(model, training).state
    assert (model.learner.predict(model, state, samples, TARGET) > 1).mean() < 0.06
    odd = Bag(((describe(write_bag(tmp_path / "odd.h5", np.tile([2.5, -2.5] * 6, (9, 1)))),),))
    assert model.learner.predict(model, state, dataclasses.replace(samples, bags={"bags": [odd]}), TARGET) > 1


@pytest.mark.parametrize("model", [MODELS[1], MODELS[4]], ids=lambda model: model.name)
def test_a_memory_budget_changes_no_result(cohort, model, monkeypatch):
    expected = model.learner.fit(model, cohort[0]).scores
    cache.hold(None)
    monkeypatch.setattr(cache, "budget", 5000)
    np.testing.assert_array_equal(model.learner.fit(model, cohort[0]).scores, expected)
    assert 0 < sum(item.nbytes for item in cache._items.values()) <= 5000


def test_transmil_trains_and_predicts_from_its_state(cohort):
    training, model = cohort[0], Model("transmil", "transmil", "bags", {"epochs": 1})
    few = training_of(training.samples.take(np.arange(6)), training.outcome.take(np.arange(6)))
    fit = model.learner.fit(model, few)
    np.testing.assert_allclose(model.learner.predict(model, fit.state, few.samples, TARGET), fit.scores, atol=0.05)


def test_early_stopping_follows_the_papers_rule(cohort):
    model = Model("mean", "mean", "bags", QUICK | {"epochs": 50, "patience": 2, "earliest_stop": 3})
    notes = model.learner.fit(model, cohort[0]).notes
    assert notes["epochs"] == max(notes["kept_epoch"] + 2, 5)


def test_a_loss_that_is_no_number_stops_training_and_names_patients(cohort):
    model = Model("mean", "mean", "bags", QUICK | {"learning_rate": 1e30})
    with pytest.raises(RunError, match=r"not a number, at P0\d\d"):
        model.learner.fit(model, cohort[0])


def test_constant_features_give_a_constant_risk(cohort):
    training = cohort[0]
    flat = dataclasses.replace(training, samples=dataclasses.replace(training.samples, covariates=np.ones((100, 2))))
    assert not Model("clinical", "clinical").learner.fit(Model("clinical", "clinical"), flat).scores.any()


def test_the_hotspot_gradient_is_pytorchs():
    rng = np.random.default_rng(0)
    weights = {name: rng.normal(size=own.shape) / 9 for name, own in hotspot.initial_weights(5, 3, 2, rng).items()}
    tiles, wanted = rng.normal(size=(4, 6, 5)), rng.normal(size=(4, 2, 3, 2))
    pooled, backward = hotspot.forward(weights, tiles)
    plain, x = {name: torch.tensor(own, requires_grad=True) for name, own in weights.items()}, torch.tensor(tiles)
    hidden = (x @ plain["hidden"] + plain["bias"]).relu().view(4, 6, 3, -1)
    scores = torch.stack(
        [(x @ plain["linear"]).view(4, 6, 3, 2), torch.einsum("btnh,nhw->btnw", hidden, plain["output"])], 2
    )
    expected = ((4 * scores).softmax(1) * scores).sum(1)
    expected.backward(torch.tensor(wanted))
    np.testing.assert_allclose(pooled, expected.detach())
    for name, gradient in backward(wanted).items():
        np.testing.assert_allclose(gradient, plain[name].grad, atol=1e-10)


@pytest.mark.parametrize("rule", [fusion.among_equals, fusion.onto_baseline])
def test_fusion_leans_on_the_member_that_knows_something(cohort, rule):
    training = cohort[0]
    good = MODELS[0].learner.fit(MODELS[0], training)
    noise = Fit({}, 50 * np.random.default_rng(0).normal(size=(100, 1)), np.ones(100, bool))
    assert fusion.fuse([good, noise], training, rule).notes["shares"][0] > 0.8
