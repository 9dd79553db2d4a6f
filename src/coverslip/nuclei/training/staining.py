"""Random changes of stain, light, focus and noise, as between laboratories and scanners."""

from __future__ import annotations

from functools import cache

import torch
from torch import Tensor

# Optical densities of haematoxylin and eosin (Ruifrok and Johnston, 2001), and the direction normal to both.
STAIN_VECTORS = ((0.65, 0.70, 0.29), (0.07, 0.99, 0.11), (-0.33, -0.08, 0.94))
BLUR_RADIUS_PX = 3


@cache
def _stains(device: torch.device) -> tuple[Tensor, Tensor]:
    stains = torch.tensor(STAIN_VECTORS)
    return stains.to(device), stains.inverse().to(device)


def restain(pixels: Tensor) -> Tensor:
    """N×H×W×3 in 0..255, each crop changed in its own way and to its own degree."""
    count, device = len(pixels), pixels.device
    strength = 0.25 + torch.rand(count, 1, 1, device=device)

    def jitter(sd: float, rows: int = 1, columns: int = 1) -> Tensor:
        return sd * strength * torch.randn(count, rows, columns, device=device).clamp(-2.5, 2.5)

    stains, unmix = _stains(device)
    remix = unmix @ ((stains + jitter(0.08, 3, 3)) * (jitter(0.3, 3) + jitter(0.2)).exp())
    density = -((pixels.flatten(1, 2) + 1) / 256).log()
    density = density @ remix
    density = density.clamp(min=0) ** jitter(0.15).exp() + jitter(0.04, 1, 3) + jitter(0.06)
    pixels = _refocus((256 * (-density).exp() - 1).view_as(pixels))
    return (pixels + jitter(3.0)[..., None] * torch.randn_like(pixels)).clamp(0, 255)


def _refocus(pixels: Tensor) -> Tensor:
    """Gaussian blur, mostly slight; a tenth of the crops are sharpened instead."""
    amount, sharpen = torch.rand(2, len(pixels), 1, 1, 1, device=pixels.device)
    sigma = 0.25 + 0.35 * amount + 0.9 * amount**8
    taps = torch.arange(-BLUR_RADIUS_PX, BLUR_RADIUS_PX + 1, device=pixels.device)
    kernels = (-0.5 * (taps / sigma) ** 2).softmax(dim=-1).repeat_interleave(3, dim=0)
    planes = pixels.permute(0, 3, 1, 2).flatten(0, 1)[None].contiguous()
    planes = torch.nn.functional.pad(planes, [BLUR_RADIUS_PX] * 4, mode="replicate")
    for kernel in (kernels, kernels.transpose(2, 3)):
        planes = torch.nn.functional.conv2d(planes, kernel, groups=len(kernels))
    blurred = planes[0].unflatten(0, (-1, 3)).permute(0, 2, 3, 1)
    return torch.where(sharpen < 0.1, 2 * pixels - blurred, blurred)
