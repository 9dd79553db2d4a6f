"""TransMIL: two blocks of Nyström attention around a convolutional position encoding.

It is the paper's function with its products in a cheaper order. No tokens × landmarks matrix is stored, the
pseudo-inverse is applied without being formed, and the last block answers for the class token alone.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from coverslip.learners.mil.head import HIDDEN, Head, Masks

_HEADS, _HEAD_WIDTH, _LANDMARKS, _TAPS, _ITERATIONS = 8, 64, 256, 33, 6
_SCALE = _HEAD_WIDTH**-0.5
_DROPOUT = 0.1
_MANY_TOKENS = 65_536  # Above this, heads take turns, to bound memory.


class TransMil(Head):
    stacks = False

    def __init__(self, features: int, outputs: int, dropout: float) -> None:
        super().__init__(features, outputs, dropout)
        self.cls = nn.Parameter(1e-6 * torch.randn(1, HIDDEN))
        self.first, self.second = Block(), Block()
        self.position = nn.ModuleList(nn.Conv2d(HIDDEN, HIDDEN, size, groups=HIDDEN) for size in (7, 5, 3))
        self.norm = nn.LayerNorm(HIDDEN)
        self.use_xavier()

    def pool(self, hidden: torch.Tensor, sizes: Sequence[int]) -> torch.Tensor:
        return self.out(self.norm(torch.cat([self._class_token(bag) for bag in hidden.split(list(sizes))])))

    def by_tile(self, hidden: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The class token's attention in the last block, and the outputs for an endless bag of copies of each tile."""
        attention = self.second.first_attention(self._tokens(hidden)[: 1 + len(hidden)])
        return attention, torch.cat([self._among_copies(chunk) for chunk in hidden.split(_MANY_TOKENS // 8)])

    def _among_copies(self, hidden: torch.Tensor) -> torch.Tensor:
        kernel, bias = self._position_filter()
        to_class, to_tile = self.first.among_copies(hidden)
        later = self.second.among_copies((hidden + to_tile) * kernel.sum((1, 2, 3)) + bias)[0]
        return self.out(self.norm(self.cls + to_class + later))

    def _class_token(self, hidden: torch.Tensor) -> torch.Tensor:
        return self.second.first_token(self._tokens(hidden)).float()

    def _tokens(self, hidden: torch.Tensor) -> torch.Tensor:
        side = math.isqrt(len(hidden) - 1) + 1
        tokens = torch.cat([self.cls.to(hidden.dtype), hidden, hidden[: side**2 - len(hidden)]])
        cls, tokens = self.first(tokens).split([1, side**2])
        return torch.cat([cls, self._encode_position(tokens, side)])

    def _encode_position(self, tokens: torch.Tensor, side: int) -> torch.Tensor:
        kernel, bias = (own.to(tokens.dtype) for own in self._position_filter())
        return _Depthwise.apply(tokens.view(side, side, HIDDEN), kernel).flatten(0, 1) + bias

    def _position_filter(self) -> tuple[torch.Tensor, torch.Tensor]:
        """The input and its three convolutions add up to one convolution."""
        layers: list = list(self.position)
        kernel = functional.pad(self.cls.new_ones(1, 1), (3,) * 4)
        for margin, layer in enumerate(layers):
            kernel = kernel + functional.pad(layer.weight, (margin,) * 4)
        return kernel, torch.stack([layer.bias for layer in layers]).sum(0)


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(HIDDEN)
        self.qkv, self.project = nn.Linear(HIDDEN, 3 * HIDDEN, bias=False), nn.Linear(HIDDEN, HIDDEN)
        self.local = nn.Conv1d(_HEADS, _HEADS, _TAPS, groups=_HEADS, bias=False)
        self.masks = Masks(_DROPOUT)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        padded, queries, keys, inverse = self._landmarks(tokens)
        step = 1 if len(padded) > _MANY_TOKENS else _HEADS
        parts = []
        for heads in (slice(first, first + step) for first in range(0, _HEADS, step)):
            q, k, v = (_project(padded, weight[heads]) for weight in self._weights())
            summary = inverse.times(_summarise(queries[heads], k, v), heads)
            parts.append(
                (_attend(q, keys[heads], summary) + _along_tokens(v, self.local.weight[heads, 0])).transpose(0, 1)
            )
        mixed = parts[0] if len(parts) == 1 else torch.cat(parts, 1)
        del parts, padded
        return self._add(tokens, mixed.flatten(1)[-len(tokens) :])

    def first_token(self, tokens: torch.Tensor) -> torch.Tensor:
        """`forward(tokens)[:1]`, for about half of the work."""
        padded, queries, keys, inverse = self._landmarks(tokens)
        to_q, to_k, to_v = self._weights()
        step, at = 1 if len(padded) > _MANY_TOKENS else _HEADS, len(padded) - len(tokens)
        turns = (slice(first, first + step) for first in range(0, _HEADS, step))
        summary = [
            _summarise(queries[heads], _project(padded, to_k[heads]), _project(padded, to_v[heads])) for heads in turns
        ]
        near = _project(functional.pad(padded[at : at + _TAPS // 2 + 1], (0, 0, _TAPS // 2, 0)), to_v)
        near = self.local.weight[..., : near.shape[1]] @ near
        mixed = (
            _attend(_project(padded[at : at + 1], to_q), keys, inverse.times(torch.cat(summary), slice(None))) + near
        )
        return self._add(tokens[:1], mixed.reshape(1, HIDDEN))

    def first_attention(self, tokens: torch.Tensor) -> torch.Tensor:
        """How the first token attends to the others, over all heads. One query needs no approximation."""
        (to_q, to_k, _), normed = self._weights(), self.norm(tokens)
        return (_SCALE * (_project(normed[:1], to_q) @ to_k)[:, 0] @ normed[1:].T).softmax(1).mean(0)

    def among_copies(self, tokens: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """What the block adds to the class token, and to a token, when all other tokens are copies of that one."""
        values, taps = _project(self.norm(tokens), self._weights()[2]), self.local.weight
        gains = (1 + own.sum(2, keepdim=True) for own in (taps[..., _TAPS // 2 + 1 :], taps))
        to_class, to_tile = (self.project((gain * values).transpose(0, 1).flatten(1)) for gain in gains)
        return to_class, to_tile

    def _weights(self) -> tuple[torch.Tensor, ...]:
        return self.qkv.weight.view(3, _HEADS, _HEAD_WIDTH, HIDDEN).unbind()

    def _landmarks(self, tokens: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor, "PseudoInverse"]:
        """Projections are linear, so the landmarks are the projections of the segments' means."""
        padded = functional.pad(self.norm(tokens).to(tokens.dtype), (0, 0, -len(tokens) % _LANDMARKS, 0))
        means = padded.view(_LANDMARKS, -1, HIDDEN).mean(1)
        queries, keys = (_project(means, weight) for weight in self._weights()[:2])
        return padded, queries, keys, PseudoInverse((_SCALE * queries @ keys.mT).float().softmax(-1))

    def _add(self, tokens: torch.Tensor, mixed: torch.Tensor) -> torch.Tensor:
        update = self.project(mixed)
        if not self.training or not self.masks.rate:
            return tokens + update
        return torch.addcmul(tokens, update, self.masks.draw(len(update), update), value=self.masks.gain).to(
            tokens.dtype
        )


class PseudoInverse:
    """The paper's six steps of Z ← ¼Z(13I − AZ(15I − AZ(7I − AZ))), in half of the products.

    With E = I − AZ, a step is Z ← Z(I + E + E² + ¼E³) and E ← ¼E²(3E + E²). The factors all commute, so they can be
    applied to a thin matrix one by one.
    """

    def __init__(self, a: torch.Tensor) -> None:
        self._start = a.mT / (a.sum(-1).max() * a.sum(-2).max())
        error = torch.eye(_LANDMARKS, device=a.device) - a @ self._start
        self._steps = []
        for step in range(_ITERATIONS):
            square = error @ error
            self._steps.append((error, square))
            if step < _ITERATIONS - 1:
                error = square @ (0.25 * square.add(error, alpha=3))

    def times(self, matrix: torch.Tensor, heads: slice) -> torch.Tensor:
        product = matrix.float()
        for error, square in self._steps:
            once = error[heads] @ product
            product = product + once + square[heads] @ product.add(once, alpha=0.25)
        return (self._start[heads] @ product).to(matrix.dtype)


def _project(tokens: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    """Heads × tokens × 64."""
    return (tokens @ weight.flatten(0, 1).T).view(len(tokens), -1, _HEAD_WIDTH).transpose(0, 1)


def _attend(queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
    return functional.scaled_dot_product_attention(queries[None], keys[None], values[None])[0]


def _along_tokens(values: torch.Tensor, taps: torch.Tensor) -> torch.Tensor:
    """Each head's filter along its tokens, as products with a banded matrix, which far outrun a convolution."""
    block, reach = _TAPS - 1, _TAPS // 2
    band = functional.pad(taps, (block - 1, block - 1)).unfold(1, 2 * block, 1).flip(1)[:, None]
    blocks = functional.pad(values, (0, 0, reach, reach)).view(len(values), -1, block, _HEAD_WIDTH)
    return (band[..., :block] @ blocks[:, :-1] + band[..., block:] @ blocks[:, 1:]).flatten(1, 2)


def _summarise(landmarks: torch.Tensor, keys: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
    """`_attend` for few queries and many keys, where the fused kernel's gradient is slow."""
    return ((_SCALE * landmarks) @ keys.mT).softmax(-1, dtype=values.dtype) @ values


class _Depthwise(torch.autograd.Function):
    """A 7 × 7 filter per channel, on rows × columns × channels. PyTorch's own gradient takes ten times the filter."""

    @staticmethod
    def forward(context: Any, grid: torch.Tensor, kernel: torch.Tensor) -> torch.Tensor:
        context.save_for_backward(grid, kernel)
        return _filtered(grid, kernel)

    @staticmethod
    def backward(context: Any, wanted: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        grid, kernel = context.saved_tensors
        wanted = wanted.contiguous()
        # The gradient of the kernel is the grid filtered by the gradient of the output.
        by_kernel = _filtered(grid, wanted.flatten(0, 1).T.reshape(HIDDEN, 1, *grid.shape[:2]))
        return _filtered(wanted, kernel.flip(2, 3)), by_kernel.permute(2, 0, 1)[:, None]


def _filtered(grid: torch.Tensor, kernel: torch.Tensor) -> torch.Tensor:
    return functional.conv2d(grid[None].permute(0, 3, 1, 2), kernel, padding=3, groups=HIDDEN)[0].permute(1, 2, 0)
