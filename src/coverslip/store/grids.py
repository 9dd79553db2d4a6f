"""Where the tiles of a feature file lie, whichever tool wrote it."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from coverslip.errors import InputError
from coverslip.store.hdf5_features import STAMP_MATRIX, Attributes, Hdf5Features, Rows, open_hdf5_features

END_TILES = 64
"""A glance at a file takes so many coordinates from each of its ends."""
_MOST_CHUNKS_AT_A_GLANCE = 256
"""CLAM and TRIDENT store each tile's coordinates in a chunk of its own, which makes reading all of them slow."""
_MICRONS = ("um", "µm", "μm", "micron", "microns", "micrometer", "micrometers", "micrometre", "micrometres")
_PIXELS = ("px", "pixel", "pixels")
_FARTHEST = 1e8
"""No slide has so many pixels, or microns, to a side."""
_USUAL_SIDE = 256.0
"""CLAM's default, for a file that neither states the side of its tiles nor has two neighbours to show it."""
_STAMP_1_SIGNATURE = "STAMP-extract"
_STAMP_1_PIXELS = 224
_STAMP_1_MICRONS = 256.0


@dataclass(frozen=True, eq=False)
class Grid:
    coords: np.ndarray
    """Tiles × 2: the x and y of each top-left corner."""
    side: float | None
    """None where the file does not state it."""
    in_microns: bool = False
    """Otherwise the corners and the side are in level-0 pixels."""


def read_grid(path: Path, mpp: float | None) -> tuple[np.ndarray, float]:
    """Return the tiles' top-left corners and their side, in level-0 pixels. The file must have coordinates."""
    with open_hdf5_features(path) as file:
        grid = grid_of(file, whole=True)
    side = grid.side or _commonest_step(grid.coords)
    if not grid.in_microns:
        return grid.coords, side
    microns_per_pixel = mpp or 1  # With no slide to draw on, any scale will do.
    return grid.coords / microns_per_pixel, side / microns_per_pixel


def grid_of(file: Hdf5Features, *, whole: bool) -> Grid:
    """Return the grid of a file that has coordinates, or raise `InputError` if its tiles could not be placed.

    Unless it must be `whole`, the grid may hold only the first and the last `END_TILES` tiles.
    """
    _require_current_link(file)
    coords = _read_coords(file, whole)
    unit = _stated_unit(file)
    if unit in _MICRONS or (not unit and "tile_size_um" in file.grid_attributes):
        return Grid(coords, _side_in_microns(file), in_microns=True)
    if unit and unit not in _PIXELS:
        raise _unknown_unit(file, f"are in an unknown unit, {unit!r}")
    side = _side_in_pixels(file)
    if not unit and not side and _is_stamp_1(file, coords):
        return _stamp_1_grid(file, coords)
    return Grid(coords, side)


def stated_size(file: Hdf5Features, attributes: Mapping[str, Any], name: str) -> float | None:
    """Return an attribute that must be a positive number, or None if the file lacks it."""
    stated = attributes.get(name)
    if stated is None:
        return None
    try:
        first = stated[0] if isinstance(stated, list) else stated  # CLAM gives some for x and for y.
        size = float(str(first).rstrip("xX×"))  # A magnification may be written as "20x".
    except (ValueError, IndexError):
        size = math.nan
    if not 0 < size < _FARTHEST:
        raise InputError(f"{file.path.name} states a `{name}` of {stated!r}. Set that attribute to a positive number.")
    return size


def _stated_unit(file: Hdf5Features) -> str:
    """Return the unit of the coordinates, or "". The file's `unit` comes first, since refusals advise setting it."""
    unit = file.attributes.get("unit") or file.grid_attributes.get("unit") or file.grid_attributes.get("units")
    return str(unit or "").strip().lower()


def _require_current_link(file: Hdf5Features) -> None:
    """Refuse an exported file whose coordinates no longer belong to the stored matrix that it links to."""
    exported_source = file.attributes.get("source")
    if "coverslip_format" not in file.attributes or file.matrix_dataset.file == file.file:
        return
    if Attributes(file.matrix_dataset.file).get("source") != exported_source:
        raise InputError(f"The slide of {file.path.name} has been extracted again since its export. Export it again.")


def _read_coords(file: Hdf5Features, whole: bool) -> np.ndarray:
    stored = file.coords
    assert stored is not None
    remedy = "Extract it again, or delete its `coords` to do without heat maps."
    if stored.dtype.kind not in "fiu" or len(stored.shape) != 2 or stored.shape[1] < 2:
        raise InputError(
            f"The `coords` of {file.path.name} are {stored.dtype} of shape {stored.shape}, not an x and a y for each "
            f"tile. {remedy}"
        )
    if len(stored) != len(file.matrix):
        raise InputError(
            f"{file.path.name} has {len(file.matrix)} rows of features but {len(stored)} coordinates. {remedy}"
        )
    coords = _rows_to_check(stored, whole)[:, :2]
    coords = coords.astype(np.float64 if coords.dtype.kind == "f" else np.int64)
    if not np.abs(coords).max() < _FARTHEST:
        raise InputError(f"The `coords` of {file.path.name} are NaN, or lie beyond any slide. {remedy}")
    return coords


def _rows_to_check(stored: Rows, whole: bool) -> np.ndarray:
    if stored.chunk_count <= _MOST_CHUNKS_AT_A_GLANCE or len(stored) <= 2 * END_TILES:
        return stored[:]
    if whole:
        return np.concatenate(list(stored.blocks(_MOST_CHUNKS_AT_A_GLANCE)))
    return np.concatenate([stored[:END_TILES], stored[-END_TILES:]])


def _side_in_microns(file: Hdf5Features) -> float:
    # STAMP 2.0 wrote `tile_size`, and later releases write `tile_size_um`.
    attributes = file.grid_attributes
    side = stated_size(file, attributes, "tile_size_um") or stated_size(file, attributes, "tile_size")
    if side is None:
        raise InputError(
            f"{file.path.name} has coordinates in microns, but does not say how large its tiles are. "
            "Set the file's attribute `tile_size_um`."
        )
    return side


def _side_in_pixels(file: Hdf5Features) -> float | None:
    def size(name: str) -> float | None:
        return stated_size(file, file.grid_attributes, name)

    if side := size("patch_size_level0"):
        return side
    patch_size = size("patch_size")
    if patch_size is None:
        return None
    # TRIDENT counts `patch_size` at its target magnification, and CLAM at a level of the pyramid.
    scanned_magnification = size("level0_magnification")
    target_magnification = size("target_magnification")
    if scanned_magnification and target_magnification:
        return patch_size * scanned_magnification / target_magnification
    if file.grid_attributes.get("patch_level") == 0:
        return patch_size
    if downsample := size("downsample"):
        return float(round(patch_size * downsample))
    return None


def _is_stamp_1(file: Hdf5Features, coords: np.ndarray) -> bool:
    """Say whether the file is STAMP 1's, which states no unit but puts its tiles at multiples of 224."""
    if file.matrix_name != STAMP_MATRIX:
        return False
    is_on_its_grid = not (coords % _STAMP_1_PIXELS).any()
    if not file.marks_augmented_rows and not _is_signed_by_stamp_1(file):
        side = stated_size(file, file.attributes, "tile_size") or _commonest_step(coords)
        return is_on_its_grid and side == _STAMP_1_PIXELS
    if not is_on_its_grid:
        raise _unknown_unit(file, f"state no unit, and are not the multiples of {_STAMP_1_PIXELS} that STAMP 1 writes")
    return True


def _is_signed_by_stamp_1(file: Hdf5Features) -> bool:
    return str(file.attributes.get("extractor")).startswith(_STAMP_1_SIGNATURE)


def _stamp_1_grid(file: Hdf5Features, coords: np.ndarray) -> Grid:
    # STAMP 1 always walks a slide row by row, but wrote y before x when it worked from its cached picture of the slide.
    never_falls = np.diff(coords, axis=0).min(axis=0, initial=0) >= 0  # For each of the two columns.
    if _is_signed_by_stamp_1(file) and never_falls[0] and not never_falls[1]:
        coords = coords[:, ::-1]
    side = _stamp_1_microns(file)
    return Grid(coords / _STAMP_1_PIXELS * side, side, in_microns=True)


def _stamp_1_microns(file: Hdf5Features) -> float:
    """Return the side of the tiles, which STAMP 1 notes only in an `info.json` beside its feature files."""
    notes = file.path.with_name("info.json")
    file.companions.append(notes)
    if not notes.exists():
        return _STAMP_1_MICRONS
    try:
        microns = json.loads(notes.read_bytes()).get("microns", _STAMP_1_MICRONS)
    except (ValueError, AttributeError):
        microns = None
    if not isinstance(microns, int | float) or not 0 < microns < _FARTHEST:
        raise InputError(
            f"The info.json beside {file.path.name} does not give the side of its tiles. Set `microns` there, or "
            f"delete it if they are of {_STAMP_1_MICRONS:g} µm."
        )
    return float(microns)


def _unknown_unit(file: Hdf5Features, fault: str) -> InputError:
    return InputError(
        f'The coordinates of {file.path.name} {fault}. Set the file\'s attribute `unit` to "px" for level-0 pixels or '
        '"um" for microns, or delete its `coords` to do without heat maps.'
    )


def _commonest_step(coords: np.ndarray) -> float:
    """Return the commonest distance between neighbours in a row or a column. CLAM's feature files state no other."""
    by_rows = coords[np.lexsort(coords.T)]
    by_columns = coords[np.lexsort(coords.T[::-1])]
    steps = np.concatenate([np.diff(by_rows, axis=0), np.diff(by_columns, axis=0)])  # (steps, 2)
    is_straight = (steps == 0).sum(axis=1) == 1
    lengths, counts = np.unique(np.abs(steps[is_straight].sum(axis=1)), return_counts=True)
    return float(lengths[counts.argmax()]) if len(lengths) else _USUAL_SIDE
