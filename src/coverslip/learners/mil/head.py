"""What the heads share. They take several bags at once, stacked, since small bags are otherwise all overhead."""

from collections.abc import Sequence

import torch
from torch import nn

HIDDEN = 512


class Masks:
    """Dropout masks, cut at random places from one long random sequence. Drawing each anew costs more than a layer."""

    def __init__(self, rate: float) -> None:
        self.rate, self.gain = rate, 1 / (1 - rate)
        self._sequence = torch.empty(0)

    def draw(self, rows: int, like: torch.Tensor) -> torch.Tensor:
        """Rows × 512 ones and zeros, of the type and on the device of `like`."""
        count, slack = rows * HIDDEN, 1 << 20
        if len(self._sequence) < count + slack:
            self._sequence = (torch.rand(2 * count + slack, device=like.device) >= self.rate).to(like.dtype)
        start = int(torch.randint(len(self._sequence) - count, ()))
        return self._sequence[start : start + count].view(rows, HIDDEN)


class Head(nn.Module):
    """A layer that sees each tile, a way to pool its outputs, and a layer that sees the pooled bag."""

    stacks = True
    """Whether it gains from being given several bags at once."""

    def __init__(self, features: int, outputs: int, dropout: float) -> None:
        super().__init__()
        self.stem, self.out = nn.Linear(features, HIDDEN), nn.Linear(HIDDEN, outputs)
        self.masks = Masks(dropout)

    def forward(self, tiles: torch.Tensor, sizes: Sequence[int]) -> torch.Tensor:
        """Bags × outputs, for the tiles of bags of these sizes."""
        return self.pool(self.embed(tiles, self.keep(tiles)), sizes)

    def keep(self, tiles: torch.Tensor) -> torch.Tensor | None:
        return self.masks.draw(len(tiles), tiles) if self.training and self.masks.rate else None

    def embed(self, tiles: torch.Tensor, keep: torch.Tensor | None = None) -> torch.Tensor:
        gain = 1 if keep is None else self.masks.gain
        hidden = torch.addmm(self.stem.bias, tiles, self.stem.weight.T, beta=gain, alpha=gain)
        if keep is not None:
            with torch.no_grad():  # A dropped unit is zero, so the ReLU's gradient drops it too, at no further cost.
                hidden.mul_(keep)
        return hidden.relu_()

    def pool(self, hidden: torch.Tensor, sizes: Sequence[int]) -> torch.Tensor:
        raise NotImplementedError

    def by_tile(self, hidden: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """For one bag: each tile's attention, and the outputs that the head would give if it attended to that alone."""
        return hidden.new_full((len(hidden),), 1 / len(hidden)), self.out(hidden)

    def use_xavier(self) -> None:
        for layer in self.modules():
            if isinstance(layer, nn.Linear):
                nn.init.xavier_normal_(layer.weight)
                if layer.bias is not None:
                    nn.init.zeros_(layer.bias)


def membership(sizes: Sequence[int], device: torch.device) -> torch.Tensor:
    """Bags × tiles, true where the tile is the bag's."""
    edges = torch.tensor([0, *sizes]).cumsum(0).to(device, non_blocking=True)[:, None]
    tile = torch.arange(sum(sizes), device=device)
    return (tile >= edges[:-1]) & (tile < edges[1:])
