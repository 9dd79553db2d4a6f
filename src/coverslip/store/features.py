"""Feature files: a matrix with one row per tile. Coverslip writes one layout, and reads other tools' too."""

import json
import pickle
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from coverslip.errors import InputError
from coverslip.store.atomic import replacing
from coverslip.store.keys import digest, fingerprint

FORMAT_VERSION = 1
FEATURE_SUFFIXES = (".h5", ".hdf5", ".pt", ".npy")
"""In order of preference, where a slide has several: of CLAM's two files, only the `.h5` holds coordinates."""

_DATASETS = ("features", "feats", "patch_embeddings")


@dataclass(frozen=True)
class FeatureFile:
    """What a feature file holds, short of the numbers."""

    path: Path
    fingerprint: str
    tiles: int
    width: int
    grid: str | None
    """A digest of the coordinates, if it has any."""
    origin: dict[str, Any]
    """What it says of how it was made. Files of one feature set must agree in this."""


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
    """The tiles × features matrix, which reads from disk when it is sliced."""
    try:
        if path.suffix.lower() == ".pt":
            yield _load_tensor(path)
        elif path.suffix.lower() == ".npy":
            yield _load_array(path)
        else:
            # Finished files are never edited, so they need no lock, and some network file systems have none to give.
            with h5py.File(path, "r", locking=False) as file:
                require_known_version(file.attrs.get("coverslip_format", 0), FORMAT_VERSION, path)
                name = next((name for name in _DATASETS if name in file), None)
                if name is None:
                    raise InputError(f"{path.name} has no `features` dataset, only {', '.join(file) or 'nothing'}.")
                yield file[name]
    except OSError as error:
        raise InputError(f"{path.name} cannot be read ({error}). Copy or extract it again.") from error


def _load_array(path: Path) -> np.ndarray:
    try:
        return np.load(path, mmap_mode="r", allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise InputError(f"{path.name} is damaged, or is not an array of numbers ({error}).") from error


def _load_tensor(path: Path) -> np.ndarray:
    import torch

    try:
        tensor = torch.load(path, "cpu", weights_only=True, mmap=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError):
        tensor = None
    if not isinstance(tensor, torch.Tensor):
        raise InputError(
            f"{path.name} is not a bare tensor, and loading other pickled objects could run code. Use its .h5 file."
        )
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).detach().numpy()


def require_finite(path: Path) -> None:
    """Reads the whole file."""
    with open_matrix(path) as matrix:
        if not all(np.isfinite(matrix[start : start + 8192]).all() for start in range(0, len(matrix), 8192)):
            raise InputError(f"{path.name} holds NaN or infinite values. Extract it again, in float32 if need be.")


def describe(path: Path) -> FeatureFile:
    with open_matrix(path) as matrix:
        if not matrix.size:
            raise InputError(f"{path.name} holds no tiles.")
        if matrix.ndim != 2 or matrix.dtype.kind not in "fiu":
            raise InputError(f"{path.name} holds {matrix.dtype} of shape {matrix.shape}, not tiles × features.")
        if not isinstance(matrix, h5py.Dataset):
            return FeatureFile(path, fingerprint(path), len(matrix), matrix.shape[1], None, {})
        coords = matrix.file.get("coords")
        if coords is not None and len(coords) != len(matrix):
            raise InputError(f"{path.name} has {len(matrix)} rows of features but {len(coords)} coordinates.")
        grid = None if coords is None else digest(coords[:].astype(np.float64))
        return FeatureFile(path, fingerprint(path), len(matrix), matrix.shape[1], grid, _origin(matrix, coords))


def _origin(matrix: h5py.Dataset, coords: h5py.Dataset | None) -> dict[str, Any]:
    root = matrix.file.attrs
    found = {
        "encoder": matrix.attrs.get("encoder", root.get("extractor")),
        "settings": json.loads(root["settings"]) if "coverslip_format" in root else None,
        "tile_microns": root.get("tile_size_um"),
        "magnification": None if coords is None else coords.attrs.get("target_magnification"),
    }
    plain = {
        key: value.tolist() if isinstance(value, np.generic | np.ndarray) else value for key, value in found.items()
    }
    return {key: value.decode() if isinstance(value, bytes) else value for key, value in plain.items() if value}
