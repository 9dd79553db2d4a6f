"""StarDist's U-Net in PyTorch, filled from a Keras weights file."""

from __future__ import annotations

from pathlib import Path

import h5py
import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, max_pool2d

from coverslip.errors import InputError
from coverslip.nuclei.brightness import BLACK_LEVEL, WHITE_LEVEL


class StarDistNetwork(nn.Module):
    """Stretched pixels (see `brightness`) to N × rows × columns × (centre logit, rays)."""

    def __init__(self, weights: Path, *, grid: int, depth: int, per_level: int) -> None:
        super().__init__()
        try:
            layers = _read_convolutions(weights)
            self.centre, self.rays = layers.pop("prob"), layers.pop("dist")
            self.features = _rectified([layers.pop("features")] if "features" in layers else [])
            trunk = list(layers.values())
            stages = [_rectified(trunk[start : start + per_level]) for start in range(0, len(trunk), per_level)]
            entry = grid.bit_length() - 1
            self.entry, self.down = nn.ModuleList(stages[:entry]), nn.ModuleList(stages[entry : entry + depth])
            self.middle, self.up = stages[entry + depth], nn.ModuleList(stages[entry + depth + 1 :])
            self(torch.zeros(1, 3, grid << depth, grid << depth))
        except (OSError, KeyError, IndexError, ValueError, RuntimeError) as error:
            raise InputError(
                f"{weights} does not hold the network that config.json describes: {error!r}. Copy the whole StarDist "
                "folder again."
            ) from error

    def forward(self, pixels: Tensor) -> Tensor:
        features, skipped = (pixels - BLACK_LEVEL) / (WHITE_LEVEL - BLACK_LEVEL), []
        for stage in self.entry:
            features = max_pool2d(stage(features), 2)
        for stage in self.down:
            skipped.append(stage(features))
            features = max_pool2d(skipped[-1], 2)
        features = self.middle(features)
        for stage, skip in zip(self.up, reversed(skipped), strict=True):
            features = stage(torch.cat([interpolate(features, scale_factor=2.0), skip], dim=1))
        features = self.features(features)
        return torch.cat([self.centre(features), self.rays(features)], dim=1).permute(0, 2, 3, 1)


def _rectified(convolutions: list[nn.Conv2d]) -> nn.Sequential:
    return nn.Sequential(*(layer for convolution in convolutions for layer in (convolution, nn.ReLU())))


def _read_convolutions(path: Path) -> dict[str, nn.Conv2d]:
    """The layers that have weights, in the order in which they run. Keras numbers their names as it pleases."""
    layers = {}
    with h5py.File(path) as file:
        for name in file.attrs["layer_names"].astype(str):
            if len(parts := file[name].attrs["weight_names"]):
                kernel, bias = (torch.from_numpy(file[name][part][()]).float() for part in parts)
                layer = nn.Conv2d(kernel.shape[2], kernel.shape[3], len(kernel), padding=len(kernel) // 2)
                layer.load_state_dict({"weight": kernel.permute(3, 2, 0, 1), "bias": bias})
                layers[str(name)] = layer
    return layers
