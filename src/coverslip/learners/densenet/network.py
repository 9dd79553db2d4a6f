"""DenseNet-BC (Huang et al., 2017) at the paper's size: four blocks of two layers, with a growth rate of 32."""

from contextlib import AbstractContextManager

import numpy as np
import torch
from torch import nn

from coverslip.outcomes.outcome import Arrays
from coverslip.runtime.torch_device import torch_device

_STEM, _GROWTH, _BOTTLENECK, _BLOCKS, _LAYERS = 64, 32, 128, 4, 2


def _activation(channels: int) -> list[nn.Module]:
    return [nn.BatchNorm2d(channels), nn.ReLU(inplace=True)]


def _convolution(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    nn.init.kaiming_normal_(layer.weight)
    return layer


class _DenseLayer(nn.Sequential):
    def __init__(self, channels: int) -> None:
        narrowing = [*_activation(channels), _convolution(channels, _BOTTLENECK, 1)]
        super().__init__(*narrowing, *_activation(_BOTTLENECK), _convolution(_BOTTLENECK, _GROWTH, 3))

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        return torch.cat([maps, super().forward(maps)], 1)


class DenseNet(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        layers = [_convolution(3, _STEM, 7, 2), *_activation(_STEM), nn.MaxPool2d(3, 2, 1)]
        grown = _STEM + _LAYERS * _GROWTH
        for block in range(_BLOCKS):
            if block:
                # The usual transition pools last. Both steps are linear, so pooling first only saves work.
                layers += [nn.AvgPool2d(2), _convolution(grown, _STEM, 1)]
            layers += [*map(_DenseLayer, range(_STEM, grown, _GROWTH)), *_activation(grown)]
        self.maps, self.out = nn.Sequential(*layers), nn.Linear(grown, width)
        nn.init.zeros_(self.out.bias)
        self.to(torch_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        maps = self.maps(images)
        with torch.autocast(images.device.type, enabled=False):
            return self.out(maps.mean((2, 3), dtype=torch.float32))

    def arrays(self) -> Arrays:
        """A copy of the weights and the running statistics."""
        return {name: own.cpu().numpy().copy() for name, own in self.state_dict().items() if own.is_floating_point()}

    @classmethod
    def restored(cls, state: Arrays) -> "DenseNet":
        """Ready to predict."""
        network = cls(len(state["out.bias"]))
        network.load_state_dict({name: torch.tensor(state[name]) for name in network.arrays()})
        return network.eval().requires_grad_(False)


def as_images(patches: np.ndarray, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    """The network's input from N×H×W×3 bytes, which are channels-last already. bfloat16 holds the result exactly."""
    return torch.from_numpy(patches).to(torch_device()).permute(0, 3, 1, 2).to(dtype).sub_(128).div_(64)


def full_precision() -> AbstractContextManager[None]:
    """Otherwise cuDNN rounds float32 convolutions to ten bits."""
    return torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)
