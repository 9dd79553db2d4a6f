"""What the feature families see of one tile: plain arrays, and no slide."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, TypeVar

import numpy as np

from coverslip.pathomics.polygons import Polygons

MPP = 0.25
"""µm per pixel of the pictures that are measured, whatever the scale of the scan."""
TILE_SIDE = 512.0
"""µm: the side of the tiles for which the families are defined."""

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Tile:
    """N nuclei and a picture that holds them whole. Positions are µm from the picture's top left corner."""

    outlines: Polygons
    centres: np.ndarray
    """N×2 float64 (x, y)."""
    types: np.ndarray
    """N indices into `CELL_TYPES`; -1 is unknown."""
    labels: np.ndarray
    """int32 picture: 0 is background, 1 to N are these nuclei, and higher numbers are other nuclei in view."""
    grey: np.ndarray
    """uint8 picture, as scanned."""
    red: np.ndarray
    """uint8 picture: the red channel after stain normalisation."""
    corner: tuple[float, float]
    """The tile's own top left corner, which may lie outside the picture."""
    side: float
    tissue_mm2: float
    mpp: float = MPP
    """Of the pictures: `MPP`, or that of a scan so near it that resampling would do more harm than good."""
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """Limits of the diversity family's bins, for the attributes that are not to use the default."""
    results: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.centres)


def once_per_tile(function: Callable[[Tile], Result]) -> Callable[[Tile], Result]:
    """Keep the result with the tile, for the other families that need it."""

    @wraps(function)
    def remembered(tile: Tile) -> Result:
        if function not in tile.results:
            tile.results[function] = function(tile)
        return tile.results[function]

    return remembered
