"""A sample's tiles, read when they are needed and kept while they fit in a budget."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from coverslip.errors import InputError
from coverslip.store.features import FeatureFile, open_matrix
from coverslip.store.keys import digest

CHUNK_TILES = 8192


@dataclass(frozen=True, eq=False)
class Bag:
    """Slides are stacked, and the feature sets of an ensemble lie side by side."""

    slides: tuple[tuple[FeatureFile, ...], ...]

    def __post_init__(self) -> None:
        for first, *others in self.slides:
            for other in others:
                if first.is_slide_vector and other.is_slide_vector:
                    continue
                if first.grid is None or (first.grid, first.tiles) != (other.grid, other.tiles):
                    fault = "different coordinates" if first.grid and other.grid else "no coordinates to compare"
                    raise InputError(
                        f"{first.path} and {other.path} cannot be joined tile by tile: they have {fault}. "
                        "Extract both from the same tiles, or list them as separate encoders."
                    )

    @cached_property
    def tiles(self) -> int:
        return sum(files[0].tiles for files in self.slides)

    @property
    def width(self) -> int:
        return sum(file.width for file in self.slides[0])

    @cached_property
    def key(self) -> str:
        """Changes when any value does, and not when the files are moved, copied or saved in another format."""
        return "/".join("+".join(_content(file) for file in files) for files in self.slides)

    @cached_property
    def grid_key(self) -> str:
        """Changes when the tiles' coordinates or their side do. A map depends on this as well as on `key`."""
        return digest([(files[0].grid, files[0].side) for files in self.slides])

    def chunks(self) -> Iterator[np.ndarray]:
        """All tiles as float32, a bounded number at a time."""
        for files in self.slides:
            with contextlib.ExitStack() as stack:
                matrices = [stack.enter_context(open_matrix(file.path)) for file in files]
                for start in range(0, files[0].tiles, CHUNK_TILES):
                    yield _joined(
                        [np.array(m[start : start + CHUNK_TILES], np.float32, copy=None) for m in matrices], 1
                    )

    def load(self) -> np.ndarray:
        return _joined(list(self.chunks()), 0)

    def sample(self, most: int, rng: np.random.Generator) -> np.ndarray:
        """At most `most` tiles, drawn at random and kept in order. The others are never read."""
        if self.tiles <= most:
            return self.load()
        rows, parts = np.sort(rng.choice(self.tiles, most, replace=False)), []
        for files in self.slides:
            if len(own := rows[(rows >= 0) & (rows < files[0].tiles)]):
                parts.append(_joined([_read_rows(file, own) for file in files], 1))
            rows -= files[0].tiles
        return _joined(parts, 0)

    def stored_row(self, row: int) -> np.ndarray:
        """One tile in the type of its file, so that pixels stay bytes."""
        for (file,) in self.slides:
            if row < file.tiles:
                with open_matrix(file.path) as matrix:
                    return np.array(matrix[row])
            row -= file.tiles
        raise IndexError("The bag has no such tile.")


def _content(file: FeatureFile) -> str:
    assert file.content, "Only a file that has been scanned can identify a result."
    return file.content


def _read_rows(file: FeatureFile, rows: np.ndarray) -> np.ndarray:
    # HDF5 takes quadratic time over a long list of rows.
    with open_matrix(file.path) as matrix:
        return np.concatenate([matrix[rows[at : at + 256]] for at in range(0, len(rows), 256)], dtype=np.float32)


def _joined(parts: list[np.ndarray], axis: int) -> np.ndarray:
    return np.require(parts[0], requirements="W") if len(parts) == 1 else np.concatenate(parts, axis)
