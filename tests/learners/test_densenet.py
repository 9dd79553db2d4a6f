import numpy as np
import pytest
import torch
from cohorts import TARGET, training_of
from patch_cohorts import dotted, patch_samples
from PIL import Image
from plain_densenet import plain_densenet, plain_images, plain_step
from scipy.special import log_softmax

from coverslip.cohort.bags import Bag
from coverslip.evaluation.fitting import FitUnit, load_unit, run_unit
from coverslip.learners.cache import cache
from coverslip.learners.densenet import learner, trainer
from coverslip.learners.densenet.network import DenseNet
from coverslip.learners.densenet.settings import DenseNetSettings
from coverslip.learners.learner import Model
from coverslip.outcomes.classes import Classes, ClassTarget
from coverslip.outcomes.survival import Survival

CLASSES = ClassTarget(("bare", "dotted"))


def model(**settings):
    return Model("densenet", "densenet", "patches", {"epochs": 1, "batch": 4} | settings)


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    rng, labels = np.random.default_rng(0), np.arange(14) % 2
    stacks = [np.stack([dotted(rng, 5 + 40 * own) for _ in range(1 + row % 3)]) for row, own in enumerate(labels)]
    return patch_samples(tmp_path_factory.mktemp("patches"), stacks), Classes(labels, CLASSES), stacks


def part(cohort, count):
    return training_of(cohort[0].take(np.arange(count)), cohort[1].take(np.arange(count)))


@pytest.fixture(scope="module")
def fitted(cohort, tmp_path_factory):
    """By way of a stored unit, as in a study."""
    unit = FitUnit(model(epochs=3), part(cohort, 10), cohort[0].take(np.arange(10, 14)), tmp_path_factory.mktemp("fit"))
    run_unit(unit)
    return load_unit(unit)


@pytest.mark.parametrize(("classes", "parameters"), [(2, 415_554), (4, 415_812)])
def test_the_network_has_the_papers_size(classes, parameters):
    assert sum(own.numel() for own in DenseNet(classes).parameters()) == parameters


def test_it_learns_and_keeps_the_epoch_with_the_least_held_out_loss(cohort, fitted):
    (fit, scores), training = fitted, part(cohort, 10)
    assert cohort[1].take(np.arange(10, 14)).quality(scores) == 1
    assert (fit.held_out == (training.inner == 0)).all()
    losses = fit.notes["held_out_losses"]
    assert losses[fit.notes["kept_epoch"] - 1] == min(losses)
    held = training.outcome.take(np.flatnonzero(fit.held_out))
    assert held.loss(fit.scores[fit.held_out])[0] == pytest.approx(min(losses), abs=0.05)


def test_an_earlier_epoch_is_restored_exactly(cohort, monkeypatch):
    losses = iter([1.0, 1.0, 2.0])
    monkeypatch.setattr(trainer.Trainer, "loss_on", lambda *_: next(losses))
    short, long = (learner.fit(model(epochs=epochs), part(cohort, 3)) for epochs in (1, 2))
    np.testing.assert_array_equal(short.scores, long.scores)


def test_a_score_is_the_log_of_torchvisions_mean_probability_alone_or_among_others(cohort, fitted):
    (fit, scores), (samples, _, stacks) = fitted, cohort
    plain = plain_densenet(2, DenseNet.restored(fit.state)).eval()
    logs = log_softmax(plain(plain_images(stacks[11])).detach().numpy(), 1)
    alone = learner.predict(model(), fit.state, samples.take(np.array([11])), CLASSES)[0]
    np.testing.assert_array_equal(alone, scores[1])
    np.testing.assert_allclose(alone, np.log(np.exp(logs).mean(0)), atol=1e-4)


def test_a_patients_slides_are_stacked(cohort):
    bag = Bag(tuple(own.slides[0] for own in cohort[0].bags["patches"][1:3]))
    np.testing.assert_array_equal(
        [bag.stored_row(row) for row in range(5)], np.concatenate(cohort[2][1:3]).reshape(5, -1)
    )


@pytest.mark.parametrize(("dtype", "agreement"), [(torch.float32, 0.9999), (torch.bfloat16, 0.95)])
def test_a_training_step_has_the_plain_gradient(cohort, monkeypatch, dtype, agreement):
    monkeypatch.setattr(trainer, "training_dtype", lambda _: dtype)
    ours = trainer.Trainer(DenseNetSettings(), part(cohort, 4), np.arange(4))
    plain, patches = plain_densenet(2, ours.network), np.stack([own[0] for own in cohort[2][:4]])
    ours._optimiser = torch.optim.SGD(ours.network.parameters(), 1.0)
    before = torch.cat([own.detach().flatten() for own in plain.parameters()])
    ours._step(patches, np.arange(4))
    plain_step(plain, torch.optim.SGD(plain.parameters(), 1.0), plain_images(patches), torch.tensor([0, 1, 0, 1]))
    found, expected = (
        torch.cat([own.detach().flatten() for own in network.parameters()]) - before
        for network in (ours.network, plain)
    )
    assert torch.cosine_similarity(found, expected, 0) > agreement
    assert found.norm() / expected.norm() == pytest.approx(1, abs=0.05)


def test_the_seed_decides_the_result_and_the_memory_budget_does_not(cohort, monkeypatch):
    training = part(cohort, 3)
    expected = learner.fit(model(), training).scores
    cache.hold(None)
    monkeypatch.setattr(cache, "budget", 300_000)
    np.testing.assert_array_equal(learner.fit(model(), training).scores, expected)
    assert sum(own.nbytes for own in cache._items.values()) == 3 * 256 * 256
    assert (learner.fit(model(), training_of(training.samples, training.outcome, 1)).scores != expected).all()


def test_it_learns_survival_too(cohort):
    samples, classes, _ = cohort
    outcome = Survival(np.where(classes.labels, 100.0, 900.0), np.ones(14, bool), TARGET)
    fit = learner.fit(model(epochs=3), training_of(samples.take(np.arange(8)), outcome.take(np.arange(8))))
    risk = learner.predict(model(), fit.state, samples.take(np.arange(8, 12)), TARGET)[:, 0]
    assert risk[1::2].min() > risk[::2].max()


def test_augmentations_are_pillows(cohort):
    patch = cohort[2][0][0]
    image = Image.fromarray(patch)
    np.testing.assert_array_equal(trainer.augmented(patch, True, True, False), image.rotate(180))
    np.testing.assert_array_equal(trainer.augmented(patch, True, False, False), image.transpose(Image.FLIP_LEFT_RIGHT))
    np.testing.assert_allclose(trainer.augmented(patch, False, False, True), image.convert("L").convert("RGB"), atol=1)


def test_an_epoch_draws_every_bag_equally_and_repeats_a_patch_only_when_it_must():
    draws = trainer.draw_epoch([2, 6, 10], np.random.default_rng(0))
    counts = [np.bincount(draws[draws[:, 0] == bag, 1]) for bag in range(3)]
    assert [(own.sum(), own.max()) for own in counts] == [(6, 3), (6, 1), (6, 1)]
