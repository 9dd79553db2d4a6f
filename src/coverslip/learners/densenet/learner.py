"""The DenseNet as a learner."""

import numpy as np

from coverslip.cohort.samples import Samples
from coverslip.learners.densenet.network import DenseNet
from coverslip.learners.densenet.scoring import patch_scores, sample_scores
from coverslip.learners.densenet.settings import DenseNetSettings
from coverslip.learners.densenet.trainer import Trainer
from coverslip.learners.learner import PATCHES, Fit, Model, Training
from coverslip.outcomes.outcome import Arrays, Target


def fit(model: Model, training: Training) -> Fit:
    """One inner fold is held out, to choose the epoch and to calibrate. The scored fold is never seen."""
    settings = DenseNetSettings(**model.settings)
    seen, held = training.watched_split()
    trainer = Trainer(settings, training, seen)
    losses: list[float] = []
    for epoch in range(1, settings.epochs + 1):
        trainer.run_epoch()
        losses.append(trainer.loss_on(held))
        # Held-out patients with no event rate all epochs alike, and then each replaces the last.
        if not losses[-1] > min(losses):
            state, kept = trainer.network.arrays(), epoch
    by_patch = _by_patch(state, training.samples, training.outcome.target)
    return Fit(
        state,
        sample_scores(by_patch),
        np.isin(np.arange(len(by_patch)), held),
        {"epochs": settings.epochs, "kept_epoch": kept, "held_out_losses": losses},
    )


def predict(model: Model, state: Arrays, samples: Samples, target: Target) -> np.ndarray:
    """In float32 on every device, so that a saved model gives the same answer wherever it runs."""
    return sample_scores(_by_patch(state, samples, target))


def _by_patch(state: Arrays, samples: Samples, target: Target) -> list[np.ndarray]:
    network = DenseNet.restored(state)
    return [patch_scores(network, bag, target) for bag in samples.bags[PATCHES]]
