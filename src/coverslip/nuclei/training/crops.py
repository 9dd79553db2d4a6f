"""Randomly warped crops and their targets, made on the training device with no wait for the host."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from coverslip.nuclei.network import RAYS
from coverslip.nuclei.outlines import UNKNOWN_TYPE
from coverslip.nuclei.suppression import ray_directions
from coverslip.nuclei.training.examples import Example
from coverslip.nuclei.training.staining import restain

INPUT_MPP = 0.5
SOURCE_MPP = 0.25
LONGEST_RAY_PX = 48
RAY_BISECTIONS = 8
CELLS_PER_CHOSEN_CELL = 9
SCALE_SD, STRETCH_SD = 0.13, 0.06


class Batch(NamedTuple):
    """N crops. Centres are learnt in every cell; rays and types in the K most central cells of each crop."""

    pixels: Tensor
    """N×3×H×W in 0..255."""
    centres: Tensor
    """N×cells: 0 outside nuclei, rising to 1 at each one's middle."""
    trust: Tensor
    """N×1: the weight of each crop's outlines."""
    chosen: Tensor
    """N×K indices of cells."""
    rays: Tensor
    """N×K×rays, in input pixels."""
    types: Tensor
    """N×K."""


class CropSource:
    """All training images at 0.25 µm/px, end to end in flat tensors."""

    def __init__(
        self, examples: Sequence[Example], labels: Sequence[NDArray], trust: Sequence[float], device: torch.device
    ) -> None:
        with ThreadPoolExecutor() as pool:
            planes = list(pool.map(_planes, examples, labels))
        self.pixels, self.labels, self.centres, self.types = (
            torch.from_numpy(np.concatenate([image.reshape(-1, *image.shape[2:]) for image in plane])).to(device)
            for plane in zip(*planes, strict=True)
        )
        sizes = np.array([plane[0].shape[1::-1] for plane in planes])
        areas = sizes.prod(axis=1)
        # Outlined images and those with points alone get equal turns, however many there are of each.
        outlined = np.array([example.labels is not None for example in examples], int)
        chances = np.sqrt(areas) / np.bincount(outlined, np.sqrt(areas))[outlined]
        self.sizes, self.starts = (
            torch.tensor(sizes, device=device),
            torch.tensor(areas.cumsum() - areas, device=device),
        )
        self.steps, self.trust, self.directions = (
            torch.tensor(values, dtype=torch.float32, device=device)
            for values in (chances.cumsum()[:-1] / chances.sum(), trust, ray_directions(RAYS))
        )

    def draw(self, count: int, side: int) -> Batch:
        """`count` crops of `side` input pixels."""
        device = self.pixels.device
        images = torch.bucketize(torch.rand(count, device=device), self.steps)
        middles = (torch.rand(count, 1, 2, device=device) * 0.9 + 0.05) * self.sizes[images, None]
        warps = _random_warps(count, device) * (INPUT_MPP / SOURCE_MPP)
        pixels = self._pixels(images, middles + _warped(_lattice(side, 1, device), warps), side)
        cells = middles + _warped(_lattice(side, 2, device), warps)
        places, inside = self._locate(images, cells)
        centres = self.centres[places] * inside / 255
        chosen = (centres + 0.3 * torch.rand_like(centres)).topk(centres.shape[1] // CELLS_PER_CHOSEN_CELL).indices
        starts = cells.take_along_dim(chosen[..., None], dim=1)
        rays = self._cast_rays(images, starts, _warped(self.directions, warps))
        return Batch(
            pixels, centres, self.trust[images, None], chosen, rays, self.types[places.gather(1, chosen)].long()
        )

    def _locate(self, images: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
        """Flat indices of the pixels nearest to N×M×2 positions, and whether each lies in its image."""
        sizes, whole = self.sizes[images, None], positions.floor().long()
        near = torch.minimum(whole.clamp(min=0), sizes - 1)
        return self.starts[images, None] + near[..., 1] * sizes[..., 0] + near[..., 0], (near == whole).all(dim=-1)

    def _pixels(self, images: Tensor, positions: Tensor, side: int) -> Tensor:
        sizes = self.sizes[images, None]
        within = torch.minimum((positions - 0.5).clamp(min=0), sizes - 1.001)
        corner, share = self._locate(images, within)[0], within.frac()
        top, bottom = (
            torch.lerp(self.pixels[left].float(), self.pixels[left + 1].float(), share[..., :1])
            for left in (corner, corner + sizes[..., 0])
        )
        pixels = restain(torch.lerp(top, bottom, share[..., 1:]).view(-1, side, side, 3))
        # A slide reads as white beyond its edge.
        inside = self._locate(images, positions)[1].view(-1, side, side, 1)
        return torch.where(inside, pixels, 255.0).permute(0, 3, 1, 2)

    def _cast_rays(self, images: Tensor, starts: Tensor, directions: Tensor) -> Tensor:
        """Bisects along each direction for the edge of the nucleus in which it starts."""
        own = self.labels[self._locate(images, starts)[0]][..., None]
        lengths = torch.full((*starts.shape[:2], RAYS), LONGEST_RAY_PX / 2, device=starts.device)
        for bisection in range(RAY_BISECTIONS):
            tips = torch.addcmul(starts[:, :, None], lengths[..., None], directions[:, None])
            places, inside = self._locate(images, tips.flatten(1, 2))
            within = (self.labels[places].view_as(lengths) == own) & inside.view_as(lengths)
            step = LONGEST_RAY_PX / 2 ** (bisection + 2)
            lengths = lengths + torch.where(within, step, -step)
        return lengths


def _planes(example: Example, labels: NDArray) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """Pixels, labels, centrality and types, at the source scale."""
    pixels = example.resized(SOURCE_MPP)
    labels = cv2.resize(labels, pixels.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT).astype(np.int32)
    types = np.full(labels.max() + 1, UNKNOWN_TYPE, np.int8)
    if example.points is not None:
        size = np.array(labels.shape[::-1])
        columns, rows = np.minimum(example.points * size / example.pixels.shape[1::-1], size - 1).astype(int).T
        types[labels[rows, columns]] = example.types
        types[0] = UNKNOWN_TYPE
    return pixels, labels, centrality(labels), types[labels]


def centrality(labels: NDArray) -> NDArray[np.uint8]:
    """Each pixel's depth in its nucleus, as a share of that nucleus's greatest depth, in 0..255."""
    padded = np.pad(labels, 1)
    neighbours = (padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:])
    interior = np.logical_and.reduce([labels > 0, *(neighbour == labels for neighbour in neighbours)])
    depth = cv2.distanceTransform(interior.astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE) + np.float32(0.5)
    deepest = np.zeros(labels.max() + 1, np.float32)
    np.maximum.at(deepest, labels.ravel(), depth.ravel())
    deepest[0] = np.inf
    return np.rint(255 * depth / deepest[labels]).astype(np.uint8)


def _lattice(side: int, step: int, device: torch.device) -> Tensor:
    """Centres of the squares of `step` pixels in a crop, as (x, y) from its middle, in reading order."""
    ticks = torch.arange(0, side, step, device=device) + (step - side) / 2
    return torch.stack(torch.meshgrid(ticks, ticks, indexing="xy"), dim=-1).view(-1, 2)


def _warped(vectors: Tensor, warps: Tensor) -> Tensor:
    return vectors[:, :1] * warps[:, None, 0] + vectors[:, 1:] * warps[:, None, 1]


def _random_warps(count: int, device: torch.device) -> Tensor:
    """N×2×2: any rotation or mirror image, with some change of size and shape."""
    turns, upright, mirrored = torch.rand(3, count, device=device)
    # A slide's edge is always upright, so half of the crops turn by right angles only.
    angles = torch.where(upright < 0.5, (turns * 4).floor() / 4, turns) * (2 * torch.pi)
    cos, sin, sign = angles.cos(), angles.sin(), torch.where(mirrored < 0.5, -1.0, 1.0)
    rotations = torch.stack([cos, sin, -sin * sign, cos * sign], dim=1).view(-1, 2, 2)
    sizes = SCALE_SD * torch.randn(count, 1, 1, device=device) + STRETCH_SD * torch.randn(count, 1, 2, device=device)
    return rotations * sizes.exp()
