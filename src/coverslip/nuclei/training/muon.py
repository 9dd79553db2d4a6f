"""The Muon optimiser (Jordan et al., 2024) for convolutions. PyTorch's own takes only matrices, and no CUDA graph."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from coverslip.nuclei.network import Convolution

MOMENTUM = 0.95
WEIGHT_DECAY = 0.05
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
ADAM_UPDATE_RMS = 0.2


class Muon:
    """Orthogonalised momentum for the hidden kernels, and Adam for the rest. `rate` is read at every step."""

    def __init__(self, network: nn.Module, rate: Tensor) -> None:
        _first, *self._kernels = (m.convolve.weight for m in network.modules() if isinstance(m, Convolution))
        self._momenta, self._rate = [torch.zeros_like(kernel) for kernel in self._kernels], rate
        rest = [p for p in network.parameters() if not any(p is kernel for kernel in self._kernels)]
        self._adam = torch.optim.Adam(rest, lr=rate, betas=(0.9, 0.99), fused=True, capturable=rate.is_cuda)

    @torch.no_grad()
    def step(self) -> None:
        self._adam.step()
        kept = 1 - WEIGHT_DECAY * self._rate
        for kernel, momentum in zip(self._kernels, self._momenta, strict=True):
            assert kernel.grad is not None
            direction = kernel.grad.lerp(momentum.lerp_(kernel.grad, 1 - MOMENTUM), MOMENTUM).permute(0, 2, 3, 1)
            update = _orthogonalised(direction.flatten(1))
            size = ADAM_UPDATE_RMS * max(update.shape) ** 0.5
            kernel.mul_(kept).addcmul_(update.view(direction.shape).permute(0, 3, 1, 2), self._rate, value=-size)


def _orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with all its singular values brought near 1."""
    matrix = (matrix / (matrix.norm() + 1e-12)).to(torch.bfloat16 if matrix.is_cuda else torch.float32)
    linear, cubic, quintic = NEWTON_SCHULZ
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix
