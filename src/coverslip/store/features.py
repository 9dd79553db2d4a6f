"""Feature files: a matrix with one row per tile. Coverslip writes one layout, and reads other tools' too."""

import dataclasses
import hashlib
import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from coverslip.errors import InputError
from coverslip.store.atomic import replacing
from coverslip.store.grids import END_TILES, Grid, grid_of
from coverslip.store.hdf5_features import Hdf5Features, Rows, open_hdf5_features, shape_without_batch
from coverslip.store.keys import digest, fingerprint
from coverslip.store.origins import origin_of
from coverslip.store.torch_files import read_torch_file

FORMAT_VERSION = 1
FEATURE_SUFFIXES = (".h5", ".hdf5", ".pt", ".npy")
"""In order of preference, where a slide has several: of CLAM's two files, only the `.h5` holds coordinates."""

_FIRST_ROWS = 4
"""A glance reads so many rows, which is enough to tell nearly all files apart."""
_BLOCK_VALUES = 1 << 18
"""A scan takes about so many values at a time, so that they are still in the processor's cache when they are hashed."""
_LARGEST_VALUE = 1e18
"""The square of a larger value would overflow in float32."""

Matrix = Rows | np.ndarray


@dataclass(frozen=True, kw_only=True)
class FeatureFile:
    """What a feature file holds, short of the numbers. Until it is `scanned`, only a few of its rows have been read."""

    path: Path
    tiles: int
    width: int
    is_slide_vector: bool
    """Whether its one row stands for the whole slide, and not for a tile."""
    origin: dict[str, Any]
    """What it says of how it was made."""
    first_rows: str
    """A digest of its shape and its first rows. Files that differ in this are not copies."""
    is_finite: bool
    """Whether the values that have been read are all numbers that a model can work with."""
    grid: str | None = None
    """A digest of the coordinates that have been read, if it has any."""
    side: float | None = None
    """The side of its tiles in the unit of the coordinates, if it states one."""
    companions: Sequence[str] = ()
    """The paths of other files that decide what it holds, such as one that its matrix links to."""
    content: str | None = None
    """From a scan, a digest of the whole matrix. Its format and the precision in which it is stored play no part."""
    fingerprint: str | None = None
    """From a scan, a digest of samples of its bytes. Every saved model lists its training files by this."""

    @property
    def traits(self) -> dict[str, Any]:
        """All that is known of its kind. The files of one feature set must agree in whichever of these they have."""
        traits: dict[str, Any] = {"width": self.width} | self.origin
        if self.is_slide_vector:
            traits["level"] = "slide"
        elif self.tiles > 1:
            traits["level"] = "tile"
        return traits


def write_features(
    path: Path,
    features: np.ndarray,
    coords: np.ndarray,
    *,
    about: Mapping[str, Any],
    geometry: Mapping[str, Any],
    names: Sequence[str] | None = None,
    cover: np.ndarray | None = None,
) -> None:
    """`about` goes on the file and `geometry` on `coords`, where CLAM and TRIDENT look for it. Pixels stay bytes.

    `cover` is the share of each tile that is tissue.
    """
    dtype = np.uint8 if features.dtype == np.uint8 else np.float32
    with replacing(path) as draft, h5py.File(draft, "w", locking=False) as file:
        file.attrs.update({"coverslip_format": FORMAT_VERSION, **about})
        file.create_dataset("features", data=features, dtype=dtype).attrs["encoder"] = about["name"]
        file.create_dataset("coords", data=coords, dtype=np.int64).attrs.update(geometry)
        if cover is not None:
            file.create_dataset("cover", data=cover, dtype=np.float32)
        if names is not None:
            file.create_dataset("names", data=np.array(names, dtype=bytes), compression="gzip")


def recorded(path: Path) -> dict[str, Any]:
    """The `about` of one of Coverslip's own files, or nothing if there is no such file that can be read."""
    try:
        with h5py.File(path, "r", locking=False) as file:
            about = dict(file.attrs)
    except OSError:
        return {}
    require_known_version(about.get("coverslip_format", 0), FORMAT_VERSION, path)
    return about


def require_known_version(version: int, known: int, path: Path) -> None:
    if version > known:
        raise InputError(f"{path} is in format {version}, from a newer Coverslip. Upgrade to read it.")


@contextmanager
def open_matrix(path: Path) -> Iterator[Any]:
    """The tiles × features matrix, which reads from disk when it is sliced. A slide's vector is a matrix of one row."""
    with _opened(path) as (stored, _):
        yield _as_matrix(stored)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Matrix, Hdf5Features | None]]:
    """Give the array as it is stored, less any leading axes of 1, and the rest of the file if it is HDF5."""
    try:
        if path.suffix.lower() in (".pt", ".npy"):
            array = read_torch_file(path) if path.suffix.lower() == ".pt" else _read_npy(path)
            yield array.reshape(shape_without_batch(array.shape)), None
        else:
            with open_hdf5_features(path) as file:
                require_known_version(file.file.attrs.get("coverslip_format", 0), FORMAT_VERSION, Path(path.name))
                yield file.matrix, file
    except OSError as error:
        # The cause becomes a reason for exclusion, which a report shows. Libraries quote the whole path in it.
        cause = os.strerror(error.errno) if error.errno else error
        raise InputError(f"{path.name} cannot be read ({cause}). Copy or extract it again.") from error


def _as_matrix(stored: Matrix) -> Matrix:
    return stored[:][None] if len(stored.shape) == 1 else stored


def _read_npy(path: Path) -> np.ndarray:
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError) as error:
        raise InputError(f"{path.name} is damaged, or is not an array of numbers ({error}).") from error


def describe(path: Path) -> FeatureFile:
    """Return all that can be known of a file, which means reading the whole of it."""
    return scanned(glance_at(path))


def glance_at(path: Path) -> FeatureFile:
    """Return what the headers and a few rows say. Raises `InputError` if they show that the file cannot be used."""
    with _opened(path) as (stored, hdf5):
        _require_features(path, stored)
        matrix = _as_matrix(stored)
        tiles, width = matrix.shape
        first_rows = _as_models_see(matrix[:_FIRST_ROWS])
        is_slide_vector = len(stored.shape) == 1 or (tiles == 1 and hdf5 is not None and _is_of_a_whole_slide(hdf5))
        has_grid = hdf5 is not None and hdf5.coords is not None and not is_slide_vector
        grid = grid_of(hdf5, whole=False) if hdf5 and has_grid else None
        return FeatureFile(
            path=path,
            tiles=tiles,
            width=width,
            is_slide_vector=is_slide_vector,
            origin=origin_of(hdf5, grid) if hdf5 else {},
            first_rows=digest(tiles, first_rows),
            is_finite=_is_finite(first_rows),
            grid=_grid_digest(grid, np.r_[grid.coords[:END_TILES], grid.coords[-END_TILES:]]) if grid else None,
            side=grid.side if grid else None,
            companions=[str(companion) for companion in hdf5.companions] if hdf5 else [],
        )


def scanned(file: FeatureFile, on_progress: Callable[[float], None] = lambda share: None) -> FeatureFile:
    """Return the file's description after one pass over all its values and coordinates."""
    hashed = hashlib.sha256()
    is_finite = True
    rows_read = 0
    with _opened(file.path) as (stored, hdf5):
        for block in map(_as_models_see, _blocks(_as_matrix(stored))):
            hashed.update(block.data)
            is_finite = is_finite and _is_finite(block)
            rows_read += len(block)
            on_progress(rows_read / file.tiles)
        grid = grid_of(hdf5, whole=True) if hdf5 and file.grid else None
    return dataclasses.replace(
        file,
        is_finite=is_finite,
        grid=_grid_digest(grid, grid.coords) if grid else None,
        content=digest(file.tiles, file.width, hashed.hexdigest()),
        fingerprint=fingerprint(file.path),
    )


def _blocks(matrix: Matrix) -> Iterator[np.ndarray]:
    rows = math.ceil(_BLOCK_VALUES / matrix.shape[1])
    if isinstance(matrix, Rows):
        return matrix.blocks(rows)
    return (matrix[start : start + rows] for start in range(0, len(matrix), rows))


def _require_features(path: Path, stored: Matrix) -> None:
    if not math.prod(stored.shape):
        raise InputError(f"{path.name} holds no tiles.")
    if len(stored.shape) not in (1, 2) or stored.dtype.kind not in "fiu":
        raise InputError(
            f"{path.name} holds {stored.dtype} of shape {stored.shape}, not tiles × features. "
            "Save one row of numbers for each tile, or one vector for the slide."
        )


def _is_of_a_whole_slide(file: Hdf5Features) -> bool:
    """Say whether a single row is a slide encoder's. STAMP says so, and TRIDENT keeps all the tiles' coordinates."""
    if file.attributes.get("feat_type") in ("slide", "patient"):
        return True
    return file.coords is not None and len(file.coords.shape) == 2 and len(file.coords) > 1


def _as_models_see(block: np.ndarray) -> np.ndarray:
    """Return the values in float32 and in the order of rows. Pixels stay bytes."""
    with np.errstate(over="ignore"):  # A value that overflows is refused as infinite.
        return np.ascontiguousarray(block, np.uint8 if block.dtype == np.uint8 else np.float32)


def _is_finite(block: np.ndarray) -> bool:
    return float(block.min()) > -_LARGEST_VALUE and float(block.max()) < _LARGEST_VALUE  # NaN fails both.


def _grid_digest(grid: Grid, coords: np.ndarray) -> str:
    return digest(coords.astype(np.float64), grid.in_microns)
