"""Training the network with Adam. Each patch takes its sample's outcome."""

import cv2
import numpy as np
import torch

from coverslip.errors import RunError
from coverslip.learners.cache import cache
from coverslip.learners.densenet.network import DenseNet
from coverslip.learners.densenet.scoring import outputs_of, patch_of, patch_scores, sample_scores
from coverslip.learners.densenet.settings import DenseNetSettings
from coverslip.learners.learner import PATCHES, Training
from coverslip.runtime import map_threads
from coverslip.runtime.progress import report_progress
from coverslip.runtime.torch_device import make_repeatable, torch_device, training_dtype

_CHANCES = (0.5, 0.5, 0.1)
"""Of a horizontal flip, a vertical flip, and greyscale. The two flips together are the paper's turn by 180°."""


def augmented(patch: np.ndarray, horizontal: bool, vertical: bool, grey: bool) -> np.ndarray:
    if horizontal:
        patch = cv2.flip(patch, 1)
    if vertical:
        patch = cv2.flip(patch, 0)
    return cv2.cvtColor(cv2.cvtColor(patch, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB) if grey else patch


def draw_epoch(sizes: list[int], rng: np.random.Generator) -> np.ndarray:
    """Rows of a bag's index and a patch's, shuffled, about as many as there are patches.

    Every bag gives the same number, so that a resection counts no more than a biopsy and class weights stay true.
    """
    each = round(np.mean(sizes))
    patches = np.concatenate([np.resize(rng.permutation(size), each) for size in sizes])
    return rng.permutation(np.column_stack([np.arange(len(sizes)).repeat(each), patches]))


class Trainer:
    def __init__(self, settings: DenseNetSettings, training: Training, rows: np.ndarray) -> None:
        self._settings, self._training, self._progress = settings, training, 0.0
        self._bags, self._loss = training.samples.take(rows).bags[PATCHES], training.outcome.take(rows).bag_loss()
        self._rng, self._dtype = np.random.default_rng(training.seed), training_dtype(torch_device())
        make_repeatable(training.seed)
        self.network = DenseNet(self._loss.width)
        self._optimiser = torch.optim.Adam(self.network.parameters(), settings.learning_rate, fused=True)
        cache.hold(PATCHES)

    def run_epoch(self) -> None:
        self.network.train()
        draws = draw_epoch([bag.tiles for bag in self._bags], self._rng)
        draws = np.column_stack([draws, self._rng.random((len(draws), len(_CHANCES))) < _CHANCES])
        batches = np.split(draws, range(self._settings.batch, len(draws), self._settings.batch))
        for batch, patches in zip(batches, map_threads(self._patches, batches), strict=True):
            self._step(patches, batch[:, 0])
            self._progress += 0.95 / len(batches) / self._settings.epochs
            report_progress(self._progress)

    def loss_on(self, rows: np.ndarray) -> float:
        """Of the samples' averaged scores, since those are what is predicted."""
        self.network.eval()
        outcome, bags = self._training.outcome.take(rows), self._training.samples.take(rows).bags[PATCHES]
        by_patch = [patch_scores(self.network, bag, outcome.target, self._dtype, self._progress) for bag in bags]
        return float(outcome.loss(sample_scores(by_patch))[0])

    def _patches(self, batch: np.ndarray) -> np.ndarray:
        return np.stack([augmented(patch_of(self._bags[bag], row), *changes) for bag, row, *changes in batch.tolist()])

    def _step(self, patches: np.ndarray, rows: np.ndarray) -> None:
        outputs = outputs_of(self.network, patches, self._dtype)
        loss, gradient = self._loss(outputs.detach().cpu().numpy(), rows)
        if not np.isfinite(loss):
            raise RunError("The loss is not a number. Lower `learning_rate` under [densenet].")
        outputs.backward(torch.from_numpy(gradient / len(rows)).to(outputs))
        self._optimiser.step()
        self._optimiser.zero_grad()
