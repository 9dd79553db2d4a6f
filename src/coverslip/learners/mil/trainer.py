"""Training a head with Adam, a few bags at a time."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from coverslip.errors import RunError
from coverslip.learners.cache import cache
from coverslip.learners.learner import Training
from coverslip.learners.mil.head import Head
from coverslip.learners.mil.settings import MilSettings
from coverslip.runtime import map_threads
from coverslip.runtime.progress import report_progress
from coverslip.runtime.torch_device import make_repeatable, torch_device, training_dtype

_STACKED_TILES = {"cpu": 4096, "gpu": 262_144}


class Trainer:
    def __init__(
        self, kind: type[Head], settings: MilSettings, training: Training, features: str, rows: np.ndarray
    ) -> None:
        self._settings, self._training, self._rows = settings, training, rows
        self._bags, self._device = training.samples.bags[features], torch_device()
        self._dtype, self._epoch = training_dtype(self._device), 0
        self._loss = training.outcome.take(rows).bag_loss()
        self._rng = np.random.default_rng(training.seed)
        make_repeatable(training.seed)
        self.head = kind(self._bags[0].width, self._loss.width, settings.dropout).to(self._device)
        self._optimiser = torch.optim.Adam(
            self.head.parameters(), settings.learning_rate, weight_decay=settings.weight_decay, fused=True
        )
        cache.hold(("bags", features))

    def train(self, watched: np.ndarray | None) -> dict[str, Any]:
        """With `watched` rows, stop by the paper's rule on them, and end with the epoch that they rate best."""
        best, best_epoch, weights = -np.inf, 0, None
        for epoch in range(self._settings.epochs):
            self.run_epoch()
            if watched is None:
                continue
            # Watched patients with no comparable pair give NaN, and then each epoch replaces the last.
            quality = self._training.outcome.take(watched).quality(self.scores(watched))
            if not quality <= best:
                best, best_epoch, weights = quality, epoch, copy.deepcopy(self.head.state_dict())
            if epoch > self._settings.earliest_stop and (
                np.isnan(best) or epoch - best_epoch >= self._settings.patience
            ):
                break
        if weights is not None:
            self.head.load_state_dict(weights)
        return {"epochs": self._epoch, "kept_epoch": self._epoch if weights is None else best_epoch + 1}

    def run_epoch(self) -> None:
        self.head.train()
        self._epoch += 1
        order, size = self._rng.permutation(len(self._rows)), self._settings.accumulation
        for start in range(0, len(order), size):
            update = order[start : start + size]
            for places, outputs in self._outputs(self._rows[update], self._epoch):
                loss, gradient = self._loss(outputs.detach().cpu().numpy(), update[places])
                if not np.isfinite(loss):
                    names = ", ".join(self._training.samples.ids[self._rows[update[places]]])
                    raise RunError(f"The loss is not a number, at {names}. Lower `learning_rate` under [training].")
                outputs.backward(torch.from_numpy(gradient / len(update)).to(outputs))
            self._step()

    def _step(self) -> None:
        if self._settings.l1:
            for parameter in self.head.parameters():
                if parameter.grad is not None:
                    parameter.grad.add_(parameter.detach().sign(), alpha=self._settings.l1)
        self._optimiser.step()
        self._optimiser.zero_grad()

    @torch.no_grad()
    def scores(self, rows: np.ndarray) -> np.ndarray:
        self.head.eval()
        outputs = torch.cat([outputs for _, outputs in self._outputs(rows, 0)])
        return self._training.outcome.target.bag_scores(outputs.cpu().numpy())

    def _outputs(self, rows: np.ndarray, draw: int) -> Iterator[tuple[np.ndarray, torch.Tensor]]:
        """The head's outputs for each stack of bags, with its places in `rows`. The next stacks load meanwhile."""
        stacks = self._stacks(rows)
        loaded = map_threads(lambda places: [self._tiles(row, draw) for row in rows[places]], stacks)
        for places, bags in zip(stacks, loaded, strict=True):
            bags = [bag.to(self._device, non_blocking=True) for bag in bags]
            with torch.autocast(self._device.type, torch.bfloat16, enabled=self._dtype == torch.bfloat16):
                outputs = self.head(bags[0] if len(bags) == 1 else torch.cat(bags), [len(bag) for bag in bags])
            report_progress(min(0.95, self._epoch / min(self._settings.epochs, self._settings.earliest_stop + 10)))
            yield places, outputs.float()

    def _stacks(self, rows: np.ndarray) -> list[np.ndarray]:
        limit = _STACKED_TILES["cpu" if self._device.type == "cpu" else "gpu"] if self.head.stacks else 0
        cuts: list[int] = []
        held = 0
        for place, row in enumerate(rows):
            tiles = min(self._bags[row].tiles, self._settings.max_tiles)
            if place and (held + tiles > limit or place - max(cuts, default=0) == self._settings.accumulation):
                cuts.append(place)
                held = 0
            held += tiles
        return np.split(np.arange(len(rows)), cuts)

    def _tiles(self, row: int, draw: int) -> torch.Tensor:
        bag, most = self._bags[row], self._settings.max_tiles
        if bag.tiles > most:
            return self._staged(bag.sample(most, np.random.default_rng([self._training.seed, draw, row])))
        return cache.get(bag.key, lambda: self._staged(bag.load()))

    def _staged(self, tiles: np.ndarray) -> torch.Tensor:
        """In the type for training, and on a GPU while it has room. Otherwise pinned, to be copied without waiting."""
        tensor = torch.from_numpy(tiles).to(self._dtype)
        if self._device.type != "cuda":
            return tensor
        free, total = torch.cuda.mem_get_info(self._device)
        return tensor.to(self._device) if free > total / 2 else tensor.pin_memory()
