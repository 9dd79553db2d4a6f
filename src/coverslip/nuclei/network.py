"""The star-convex network: a U-Net of plain convolutions, which CPUs run near their peak."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from coverslip.nuclei.outlines import CELL_TYPES

RAYS = 32
TYPICAL_RAY_PX = 6.0


class Convolution(nn.Module):
    """Convolution, normalisation and ReLU, with a shortcut where the shapes allow one."""

    def __init__(self, inputs: int, outputs: int, *, kernel: int = 3, stride: int = 1) -> None:
        super().__init__()
        self.convolve = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
        self.normalise = nn.BatchNorm2d(outputs)
        self.shortcut = inputs == outputs and stride == 1

    def forward(self, features: Tensor) -> Tensor:
        result = self.normalise(self.convolve(features))
        return torch.relu(result + features if self.shortcut else result)

    def folded(self) -> nn.Module:
        """The same function in evaluation mode, with the normalisation and the shortcut inside the kernel."""
        convolve = nn.utils.fuse_conv_bn_eval(self.convolve, self.normalise)
        if self.shortcut:
            middle = convolve.kernel_size[0] // 2
            convolve.weight.data[:, :, middle, middle] += torch.eye(convolve.in_channels)
        return nn.Sequential(convolve, nn.ReLU())


def _stack(width: int, depth: int) -> list[Convolution]:
    return [Convolution(width, width) for _ in range(depth)]


class StarNetwork(nn.Module):
    """N×3×H×W in 0..255 to N×H/2×W/2×36: a centre logit, 32 ray lengths in input pixels, and 3 type logits.

    Each level halves the resolution. It has `widths` channels, `down` convolutions on the way down and `up` on the way
    back; the last level has no way back.
    """

    def __init__(self, widths: Sequence[int], down: Sequence[int], up: Sequence[int]) -> None:
        super().__init__()
        entries = [Convolution(3, widths[0], kernel=4, stride=2)]
        entries += [Convolution(widths[i - 1], widths[i], stride=2) for i in range(1, len(widths))]
        self.down = nn.ModuleList(nn.Sequential(entry, *_stack(widths[i], down[i])) for i, entry in enumerate(entries))
        self.narrow = nn.ModuleList(Convolution(widths[i + 1], widths[i], kernel=1) for i in range(len(up)))
        self.up = nn.ModuleList(nn.Sequential(*_stack(widths[i], depth)) for i, depth in enumerate(up))
        self.head = nn.Conv2d(widths[0], 1 + RAYS + len(CELL_TYPES), 1)
        # Rays are learnt in units of a typical ray, so that all outputs suit one learning rate.
        self.units: Tensor
        units = torch.tensor([1.0] + [TYPICAL_RAY_PX / 2] * RAYS + [1.0] * len(CELL_TYPES))
        self.register_buffer("units", units, persistent=False)
        with torch.no_grad():
            self.head.weight.mul_(0.1)
            assert self.head.bias is not None
            self.head.bias.copy_(torch.tensor([-2.0] + [2.0] * RAYS + [0.0] * len(CELL_TYPES)))

    def folded(self) -> StarNetwork:
        """Replaces each layer by its folded form, for inference."""
        for parent in list(self.modules()):
            for name, layer in parent.named_children():
                if isinstance(layer, Convolution):
                    setattr(parent, name, layer.folded())
        return self

    @torch.no_grad()
    def lengthen_rays(self, factor: float) -> None:
        for parameter in self.head.parameters():
            parameter[1 : 1 + RAYS] *= factor

    def forward(self, pixels: Tensor) -> Tensor:
        levels = [(pixels - 170) / 64]
        for stage in self.down:
            levels.append(stage(levels[-1]))
        features = levels.pop()
        for narrow, stage in zip(list(self.narrow)[::-1], list(self.up)[::-1], strict=True):
            features = stage(levels.pop() + nn.functional.interpolate(narrow(features), scale_factor=2.0))
        assert self.head.bias is not None
        weight, bias = self.head.weight * self.units[:, None, None, None], self.head.bias * self.units
        return nn.functional.conv2d(features, weight, bias).permute(0, 2, 3, 1)
