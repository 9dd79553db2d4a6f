"""What a feature file says of how it was made."""

import json
from typing import Any

from coverslip.store.grids import Grid, stated_size
from coverslip.store.hdf5_features import Attributes, Hdf5Features

_MPP_AT_1X = 10.0
"""By the convention that 20× is 0.5 µm/px."""


def origin_of(file: Hdf5Features, grid: Grid | None) -> dict[str, Any]:
    """Return the encoder and the scale, as far as the file states them. A saved model keeps these under their names."""
    attributes = file.attributes
    encoder = Attributes(file.matrix_dataset).get("encoder")
    origin = {"encoder": encoder or attributes.get("extractor") or attributes.get("encoder")}
    if "coverslip_format" in attributes:
        origin["settings"] = json.loads(attributes["settings"])
    else:
        origin |= _scale(file, grid)
    return {name: value for name, value in origin.items() if value}


def _scale(file: Hdf5Features, grid: Grid | None) -> dict[str, float | None]:
    """Return the scale in terms that slides from different scanners share.

    CLAM's `patch_size` is not among them: it rightly differs between slides that were scanned at 20× and at 40×.
    """
    if magnification := stated_size(file, file.grid_attributes, "target_magnification"):
        pixels = stated_size(file, file.grid_attributes, "patch_size")
        microns = pixels * _MPP_AT_1X / magnification if pixels else None
    else:
        pixels = stated_size(file, file.attributes, "tile_size_px")
        microns = grid.side if grid and grid.in_microns else stated_size(file, file.attributes, "tile_size_um")
    return {"magnification": _whole(magnification), "tile_pixels": _whole(pixels), "tile_microns": _whole(microns)}


def _whole(size: float | None) -> float | None:
    """Return a whole number as an integer, so that a message shows 256 and not 256.0."""
    return int(size) if size and size.is_integer() else size
