"""Guided Grad-CAM (Selvaraju et al., 2017) of the DenseNet, stitched over a slide."""

import itertools
import math
from dataclasses import dataclass

import cv2
import numpy as np
from shapely import MultiPolygon

from coverslip.errors import InputError
from coverslip.explain.guided_backprop import guided_grad_cam, score_slopes
from coverslip.learners.densenet.network import DenseNet
from coverslip.learners.densenet.patches import read_patches
from coverslip.learners.densenet.settings import PATCH_PIXELS, DenseNetSettings
from coverslip.learners.learner import Model
from coverslip.outcomes.outcome import Arrays, Target
from coverslip.runtime.progress import report_progress
from coverslip.slides import Slide
from coverslip.slides.slide import Box
from coverslip.store.maps import TileMap
from coverslip.tissue import Tiles, tile_grid

MOST_PATCHES = 1024
PICTURE_PIXELS = 2048
_BATCH = 4
_WHITE_QUANTILE = 0.995


@dataclass(frozen=True, eq=False)
class GradCam:
    map: TileMap
    """Grad-CAM, on one scale for all slides."""
    picture: np.ndarray
    """The magnitude of Guided Grad-CAM as RGB, bright on black, on this slide's own scale."""
    box: Box
    """The level-0 x, y, width and height that the picture spans."""
    stride: int
    """Above 1, the tissue is sampled: one patch stands for each square of this many patches a side."""


def slide_grad_cam(
    model: Model,
    state: Arrays,
    target: Target,
    column: int,
    slide: Slide,
    tissue: MultiPolygon,
    *,
    most: int = MOST_PATCHES,
) -> GradCam:
    """Where the tissue raises the score of `target.outputs[column]`, from at most `most` patches."""
    tiles = tile_grid(tissue, side=DenseNetSettings(**model.settings).side, mpp=slide.mpp)
    if not len(tiles):
        raise InputError(f"{slide.path.name} has no usable tissue to map.")
    corner = tiles.coords.min(0)
    chosen, stride = _thinned((tiles.coords - corner) // tiles.side, tiles.cover, most)
    tiles, side = tiles.take(chosen), stride * tiles.side
    places = (tiles.coords - corner) // side
    columns, rows = (places.max(0) + 1).tolist()
    pixels = min(PATCH_PIXELS, PICTURE_PIXELS // max(columns, rows))
    read, cams, pictures = _explain_patches(DenseNet.restored(state), target, column, slide, tiles, pixels)
    # A sampled patch's own layout says nothing about the rest of its square.
    cams = cams if stride == 1 else cams.mean((1, 2), keepdims=True)
    name = f"{model.name}: Grad-CAM for {target.outputs[column]}"
    return GradCam(
        _stitched_map(name, corner + places[read] * side, side, cams),
        _stitched_picture(places[read], pictures, rows, columns),
        (int(corner[0]), int(corner[1]), columns * side, rows * side),
        stride,
    )


def _thinned(places: np.ndarray, cover: np.ndarray, most: int) -> tuple[np.ndarray, int]:
    """One patch for each square of the finest grid that needs few enough: the fullest, and then the most central."""
    stride = max(math.ceil(math.sqrt(len(places) / most)), math.ceil((places.max() + 1) / PICTURE_PIXELS))
    while True:
        off_centre = np.abs(places % stride - (stride - 1) / 2).sum(1)
        order = np.lexsort((off_centre, -cover.round(1)))
        columns, rows = (places[order] // stride).T
        firsts = np.unique(rows * PICTURE_PIXELS + columns, return_index=True)[1]
        if len(firsts) <= most:
            return order[firsts], stride
        stride += 1


def _explain_patches(
    network: DenseNet, target: Target, column: int, slide: Slide, tiles: Tiles, pixels: int
) -> tuple[list[int], np.ndarray, np.ndarray]:
    """The patches that could be read, their Grad-CAM, and their Guided Grad-CAM's magnitude at `pixels` a side."""
    stream = read_patches(slide, tiles)
    read: list[int] = []
    cams: list[np.ndarray] = []
    pictures: list[np.ndarray] = []
    while batch := dict(itertools.islice(stream, _BATCH)):
        patches = np.stack(list(batch.values()))
        cam, guided = guided_grad_cam(network, patches, lambda outputs: score_slopes(target, column, outputs))
        read += batch
        cams.append(cam)
        # Signs alternate from pixel to pixel, so they would cancel in a smaller picture.
        pictures += [cv2.resize(own, (pixels, pixels), interpolation=cv2.INTER_AREA) for own in np.abs(guided)]
        report_progress(len(read) / len(tiles))
    return read, np.concatenate(cams), np.stack(pictures)


def _stitched_map(name: str, corners: np.ndarray, side: int, cams: np.ndarray) -> TileMap:
    cells = cams.shape[1]
    offsets = np.argwhere(np.ones((cells, cells)))[:, ::-1] * side / cells
    return TileMap(name, (corners[:, None] + offsets).reshape(-1, 2), side / cells, cams.ravel())


def _stitched_picture(places: np.ndarray, pictures: np.ndarray, rows: int, columns: int) -> np.ndarray:
    lit, pixels = pictures[pictures > 0], pictures.shape[1]
    white = np.quantile(lit, _WHITE_QUANTILE) if len(lit) else 1
    canvas = np.zeros((rows, pixels, columns, pixels, 3), np.uint8)
    canvas[places[:, 1], :, places[:, 0]] = (pictures / white * 255).clip(max=255).round()
    return canvas.reshape(rows * pixels, columns * pixels, 3)
