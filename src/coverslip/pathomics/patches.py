"""Nuclear shape and texture in patches of 64 µm, as the site-of-origin paper's similarity map uses them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from coverslip.pathomics.catalogue import as_features, feature_names
from coverslip.pathomics.describing import measure_tiles
from coverslip.pathomics.families import nuclear_texture, shape
from coverslip.pathomics.polygons import offsets_of
from coverslip.pathomics.statistics import FEWEST
from coverslip.pathomics.tile import Tile
from coverslip.tissue import Tiles

if TYPE_CHECKING:
    from coverslip.nuclei import Nuclei
    from coverslip.slides import Slide
    from coverslip.tissue.stain import Stains

PATCH_SIDE = 64.0
"""µm."""
_MODULES = (shape, nuclear_texture)
PATCH_FAMILIES = tuple(module.FAMILY.name for module in _MODULES)

_BLOCK_SPAN, _WORTH_A_BLOCK = 8, 12


def describe_patches(
    slide: Slide,
    patches: Tiles,
    nuclei: Nuclei,
    *,
    stains: Stains,
    on_progress: Callable[[float], None] = lambda share: None,
) -> np.ndarray:
    """Patches × `feature_names(PATCH_FAMILIES)`, for any of a `tile_grid`'s patches. Under four nuclei give only NaN.

    A patch holds too few nuclei to repay a call of each kernel, so a block of them is read and measured at once.
    """
    places = patches.coords // patches.side
    crowded = len(patches) >= _WORTH_A_BLOCK * len(np.unique(places // _BLOCK_SPAN, axis=0))
    span = _BLOCK_SPAN if crowded else 1
    corners, block_of = np.unique(places // span, axis=0, return_inverse=True)
    rows = np.full((len(corners), span**2), -1)
    rows[block_of, places % span @ (1, span)] = np.arange(len(patches))
    blocks = Tiles(corners * span * patches.side, span * patches.side, np.ones(len(corners), np.float32))
    features = np.full((len(patches), len(feature_names(PATCH_FAMILIES))), np.nan, np.float32)
    measured = measure_tiles(slide, blocks, nuclei, partial(_by_patch, span=span), stains=stains)
    for done, (block, found) in enumerate(measured, 1):
        if found is not None:
            wanted = rows[block] >= 0
            features[rows[block, wanted]] = found[wanted]
        on_progress(done / len(blocks))
    return features


def _by_patch(block: Tile, span: int) -> np.ndarray:
    """A row for each of the block's patches, in reading order."""
    # A centre on a border belongs to the later patch, as it does between tiles, whatever the rounding.
    places = ((block.centres - block.corner) * span / block.side + 1e-9).astype(np.int64).clip(0, span - 1) @ (1, span)
    counts = np.bincount(places, minlength=span**2)
    members, offsets = np.argsort(places, kind="stable"), offsets_of(counts)
    found = as_features(module.measure_groups(block, members, offsets) for module in _MODULES).T
    found[counts < FEWEST] = np.nan
    return found
