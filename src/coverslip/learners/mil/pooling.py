"""MeanMIL, MaxMIL and ABMIL."""

from collections.abc import Sequence

import torch
from torch import nn

from coverslip.learners.mil.head import HIDDEN, Head, membership

_ATTENTION = 128


class MeanMil(Head):
    """The mean of the tiles' logits, which is the logit of their mean."""

    def __init__(self, features: int, outputs: int, dropout: float) -> None:
        super().__init__(features, outputs, dropout)
        self.use_xavier()

    def pool(self, hidden: torch.Tensor, sizes: Sequence[int]) -> torch.Tensor:
        member = membership(sizes, hidden.device)
        return self.out((member.to(hidden.dtype) @ hidden).float() / member.sum(1, keepdim=True))


class MaxMil(MeanMil):
    """The largest of the tiles' logits, for each output."""

    def forward(self, tiles: torch.Tensor, sizes: Sequence[int]) -> torch.Tensor:
        """Only the winning tiles have a gradient, so only they are computed with one."""
        keep = self.keep(tiles)
        with torch.no_grad():
            winners = self._by_bag(self.embed(tiles, keep), sizes).argmax(2).flatten()
        hidden = self.embed(tiles[winners], None if keep is None else keep[winners])
        return (hidden.view(len(sizes), -1, HIDDEN) * self.out.weight).sum(2) + self.out.bias

    def pool(self, hidden: torch.Tensor, sizes: Sequence[int]) -> torch.Tensor:
        return self._by_bag(hidden, sizes).amax(2)

    def by_tile(self, hidden: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The maximum is softened, since a map of the few winners would hide the tiles that nearly won."""
        outputs = self.out(hidden)
        return outputs.softmax(0).mean(1), outputs

    def _by_bag(self, hidden: torch.Tensor, sizes: Sequence[int]) -> torch.Tensor:
        """Bags × outputs × tiles."""
        return self.out(hidden).T.where(membership(sizes, hidden.device)[:, None], -torch.inf)


class AbMil(Head):
    """Ungated attention over the tiles."""

    def __init__(self, features: int, outputs: int, dropout: float) -> None:
        super().__init__(features, outputs, dropout)
        self.attention = nn.Sequential(nn.Linear(HIDDEN, _ATTENTION), nn.Tanh(), nn.Linear(_ATTENTION, 1))

    def pool(self, hidden: torch.Tensor, sizes: Sequence[int]) -> torch.Tensor:
        scores = self.attention(hidden).T.float().where(membership(sizes, hidden.device), -torch.inf)
        return self.out(scores.softmax(1).to(hidden.dtype) @ hidden)

    def by_tile(self, hidden: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return self.attention(hidden)[:, 0].softmax(0), self.out(hidden)
