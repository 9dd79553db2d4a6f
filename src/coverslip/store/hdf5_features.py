"""The datasets of an HDF5 feature file, with one row per tile whichever tool laid them out."""

import contextlib
import math
import os
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from coverslip.errors import InputError

STAMP_MATRIX = "feats"
_MATRIX_NAMES = ("features", STAMP_MATRIX, "patch_embeddings")
_MOST_LINKS = 8
"""A longer chain of links from one file to the next is taken for a circle."""


def shape_without_batch(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return a shape less the leading axes of 1 that a data loader leaves on a matrix."""
    while len(shape) > 2 and shape[0] == 1:
        shape = shape[1:]
    return shape


class Rows:
    """A dataset less its leading axes of 1, and less any rows that are not `kept`. It reads when it is indexed."""

    def __init__(self, dataset: h5py.Dataset, kept: np.ndarray | None = None) -> None:
        stored_shape = shape_without_batch(dataset.shape)
        self.dataset = dataset
        self.dtype = dataset.dtype
        self.shape = stored_shape if kept is None else (len(kept), *stored_shape[1:])
        self._batch = (0,) * (dataset.ndim - len(stored_shape))
        self._kept = kept

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: int | slice | np.ndarray) -> np.ndarray:
        if self._kept is None:
            return self.dataset[(*self._batch, rows)]
        stored_rows = self._kept[rows]
        if not isinstance(rows, slice):
            return self.dataset[(*self._batch, stored_rows)]
        # HDF5 reads one span far faster than a long list of rows.
        span = self.dataset[(*self._batch, slice(stored_rows[0], stored_rows[-1] + 1))]
        return span[stored_rows - stored_rows[0]]

    def blocks(self, rows: int) -> Iterator[np.ndarray]:
        """Give all the rows, at least so many at a time, and in whole chunks so that none is decompressed twice.

        Where each row is a chunk of its own, HDF5 reads short spans two or three times as fast as one long one.
        """
        chunk_rows = self.dataset.chunks[len(self._batch)] if self.dataset.chunks else 1
        step = chunk_rows * math.ceil(rows / chunk_rows)
        for start in range(0, len(self), step):
            yield self[start : start + step]

    @property
    def chunk_count(self) -> int:
        """The number of separate reads that all the rows take."""
        return math.prod(self.dataset.shape) // math.prod(self.dataset.chunks) if self.dataset.chunks else 1


class Attributes(Mapping[str, Any]):
    """HDF5 attributes as Python's own numbers, text and lists. Of several holders, the first that has a name gives it.

    A value is read when it is first asked for, since reading them all took a third of a glance at a TRIDENT file.
    """

    def __init__(self, *holders: h5py.HLObject) -> None:
        managers = [holder.attrs for holder in reversed(holders)]
        self._managers = {name: manager for manager in managers for name in manager}
        self._values: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self._values:
            self._values[name] = _plain(self._managers[name][name])
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._managers)

    def __len__(self) -> int:
        return len(self._managers)


class Hdf5Features:
    """An open feature file. Each part is read when it is first used, since training needs only the matrix."""

    def __init__(self, path: Path, open_files: contextlib.ExitStack) -> None:
        self.path = path
        self.companions: list[Path] = []
        """The other files that have been consulted so far. A change to one of them changes what this file means."""
        self._open_files = open_files
        self.file = self._open(path)

    @cached_property
    def attributes(self) -> Attributes:
        return Attributes(self.file)

    @cached_property
    def matrix_name(self) -> str:
        for name in _MATRIX_NAMES:
            if self._holds(name):
                return name
        raise InputError(f"{self.path.name} has no `features` dataset, only {', '.join(self.file) or 'nothing'}.")

    @cached_property
    def matrix_dataset(self) -> h5py.Dataset:
        return self._dataset(self.matrix_name)

    @cached_property
    def matrix(self) -> Rows:
        return Rows(self.matrix_dataset, self._original_rows)

    @cached_property
    def coords(self) -> Rows | None:
        """The coordinates as they are stored, if there are any. Their shape is not checked."""
        if not self._holds("coords"):
            return None
        dataset = self._dataset("coords")
        covers_augmented_rows = self._original_rows is not None and self._has_a_row_for_each_stored(dataset)
        return Rows(dataset, self._original_rows if covers_augmented_rows else None)

    @cached_property
    def grid_attributes(self) -> Attributes:
        """The attributes of `coords`, where CLAM and TRIDENT describe the tiles, and of the file, where STAMP does."""
        return self.attributes if self.coords is None else Attributes(self.coords.dataset, self.file)

    @property
    def marks_augmented_rows(self) -> bool:
        return self._holds("augmented")

    @cached_property
    def _original_rows(self) -> np.ndarray | None:
        """The rows that are tiles, where STAMP 1 has marked others as flipped and recoloured repeats of them."""
        if not self.marks_augmented_rows:
            return None
        marks = self._dataset("augmented")
        if marks.ndim != 1 or marks.dtype.kind not in "biu" or not self._has_a_row_for_each_stored(marks):
            raise InputError(f"The `augmented` of {self.path.name} is not one mark for each row. Extract it again.")
        is_augmented = marks[:].astype(bool)
        return np.flatnonzero(~is_augmented) if is_augmented.any() else None

    def _has_a_row_for_each_stored(self, dataset: h5py.Dataset) -> bool:
        return shape_without_batch(dataset.shape)[:1] == shape_without_batch(self.matrix_dataset.shape)[:1]

    def _holds(self, name: str) -> bool:
        return self.file.id.links.exists(name.encode())

    def _open(self, path: Path) -> h5py.File:
        # Reading needs no lock, and some network file systems have none to give.
        return self._open_files.enter_context(h5py.File(path, "r", locking=False))

    def _dataset(self, name: str) -> h5py.Dataset:
        """Return a dataset, wherever it is stored.

        Links are followed here, since HDF5 would also try the working directory, and could find another cohort's file.
        """
        file = self.file
        inner_name = name
        for _ in range(_MOST_LINKS):
            link = file.get(inner_name, getlink=True)
            if not isinstance(link, h5py.ExternalLink):
                break
            file = self._open(self._linked_path(file, link.filename))
            inner_name = link.path
        dataset = file.get(inner_name)
        if not isinstance(dataset, h5py.Dataset) or dataset.shape is None:
            raise InputError(f"The `{name}` of {self.path.name} is not an array. Extract it again.")
        if dataset.is_virtual:
            self._require_sources(file, dataset)
        return dataset

    def _require_sources(self, file: h5py.File, dataset: h5py.Dataset) -> None:
        """Refuse a virtual dataset that lacks a source, which HDF5 would read as zeros."""
        for source in dataset.virtual_sources():
            holder = file if source.file_name == "." else self._open(self._linked_path(file, source.file_name))
            if source.dset_name not in holder:
                raise InputError(f"{self.path.name} links to `{source.dset_name}`, which is gone. Write it again.")

    def _linked_path(self, file: h5py.File, link: str) -> Path:
        path = Path(os.path.realpath(file.filename)).parent / link
        if not path.is_file():
            raise InputError(
                f"{self.path.name} only links to its numbers, and the file {path.name} that holds them is no longer "
                "where the link points. Put that file back, or export the features again."
            )
        self.companions.append(path)
        return path


@contextlib.contextmanager
def open_hdf5_features(path: Path) -> Iterator[Hdf5Features]:
    with contextlib.ExitStack() as open_files:
        yield Hdf5Features(path, open_files)


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        value = value.item() if value.size == 1 else value.tolist()
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value if isinstance(value, str | int | float) else None
