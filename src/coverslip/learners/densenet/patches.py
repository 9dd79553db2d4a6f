"""Which patches of a slide the network sees, and their pixels."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from shapely import MultiPolygon

from coverslip.learners.densenet.settings import PATCH_PIXELS
from coverslip.runtime import map_threads
from coverslip.slides import Slide, UnreadableRegion
from coverslip.slides.slide import MAX_UNREADABLE
from coverslip.tissue import Tiles
from coverslip.tissue.grid import grid_cover

if TYPE_CHECKING:
    from coverslip.nuclei import Nuclei

LEAST_SHARE = 0.8
FEWEST_PATCHES = 8
_MASK_PIXELS, _BLOCK_PATCHES = 16, 64


def choose_patches(tiles: Tiles, epithelium: np.ndarray | None, most: int) -> Tiles:
    """A fixed random sample of the tiles that are nearly all tissue, and nearly all `epithelium` if its share is given.

    Where too few are, the best of the rest make up the number, so that no slide with tissue goes without a prediction.
    """
    share = tiles.cover if epithelium is None else np.minimum(tiles.cover, epithelium)
    shuffled = np.random.default_rng(0).permutation(len(tiles))
    ranked = shuffled[np.argsort(-share[shuffled].clip(max=LEAST_SHARE), kind="stable")]
    count = min(most, max(FEWEST_PATCHES, int((share >= LEAST_SHARE).sum())))
    return tiles.take(np.sort(ranked[:count]))


def share_outlined(tiles: Tiles, outlines: MultiPolygon) -> np.ndarray:
    """The share of each tile that lies inside `outlines`."""
    share = np.zeros(len(tiles))
    if not outlines.is_empty:
        cover, corner = grid_cover(outlines, tiles.side)
        places = (tiles.coords // tiles.side - corner)[:, ::-1]
        inside = ((places >= 0) & (places < cover.shape)).all(1)
        share[inside] = cover[*places[inside].T]
    return share


def share_epithelial(tiles: Tiles, nuclei: "Nuclei", mpp: float) -> np.ndarray:
    """The share of each tile that the types of its nuclei mark as epithelium. A whole slide's mask is never made."""
    from coverslip.nuclei import epithelium_mask

    places, share = tiles.coords // tiles.side, np.zeros(len(tiles))
    blocks, block_of = np.unique(places // _BLOCK_PATCHES, axis=0, return_inverse=True)
    for members in (block_of == index for index in range(len(blocks))):
        first = places[members].min(0)
        x, y = (places[members] - first).T
        rows, columns = y.max() + 1, x.max() + 1
        origin, shape = tuple(first * tiles.side), (rows * _MASK_PIXELS, columns * _MASK_PIXELS)
        mask = epithelium_mask(nuclei, mpp=mpp, origin=origin, scale=tiles.side / _MASK_PIXELS, shape=shape)
        share[members] = mask.reshape(rows, _MASK_PIXELS, columns, _MASK_PIXELS).mean((1, 3))[y, x]
    return share


def read_patches(slide: Slide, tiles: Tiles) -> Iterator[tuple[int, np.ndarray]]:
    """The index and the RGB pixels of each tile that can be read, in the order that suits the file."""

    def read(index: int) -> np.ndarray | None:
        x, y = tiles.coords[index].tolist()
        try:
            return slide.read(x, y, tiles.side, tiles.side, size=(PATCH_PIXELS, PATCH_PIXELS))
        except UnreadableRegion:
            return None

    order, lost = slide.reading_order(tiles.coords, tiles.side).tolist(), 0
    for index, pixels in zip(order, map_threads(read, order), strict=True):
        if pixels is None:
            lost += 1
        else:
            yield index, pixels
    if lost > MAX_UNREADABLE * len(tiles):
        raise UnreadableRegion(f"{lost} of its {len(tiles)} patches are corrupt. Copy or scan it again.")
