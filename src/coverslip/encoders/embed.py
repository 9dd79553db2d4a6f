"""Embedding a slide's tiles."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from coverslip.encoders.catalogue import Encoder
from coverslip.encoders.resolve import ReadyEncoder
from coverslip.errors import InputError
from coverslip.runtime import load_network, map_threads
from coverslip.runtime.hardware import cores
from coverslip.slides import Filter, Slide, UnreadableRegion
from coverslip.slides.slide import MAX_UNREADABLE
from coverslip.tissue import Tiles

_CPU_CHUNK = 16
Recolour = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class _View:
    """How an encoder sees a tile. Encoders that agree share the resized pixels as well as the decoded ones."""

    size: int
    crop: float
    filter: Filter

    @classmethod
    def of(cls, entry: Encoder) -> "_View":
        return cls(entry.size, entry.crop, entry.filter)

    def read(self, slide: Slide, x: int, y: int, side: int) -> np.ndarray:
        margin, seen = side * (1 - self.crop) / 2, side * self.crop
        return slide.read(x + margin, y + margin, seen, seen, size=(self.size, self.size), filter=self.filter)


def embed_tiles(
    slide: Slide,
    tiles: Tiles,
    encoders: Sequence[ReadyEncoder],
    *,
    recolour: Recolour | None = None,
    on_progress: Callable[[float], None] = lambda _: None,
) -> tuple[list[np.ndarray], np.ndarray]:
    """One matrix per encoder with a row per tile, and which tiles could be read. The others' rows are zero."""
    runners = [load_network(encoder.network) for encoder in encoders]
    views = [_View.of(encoder.entry) for encoder in encoders]
    order, count = slide.reading_order(tiles.coords, tiles.side), len(tiles.coords)
    step = max(runners[0].batch, min(_CPU_CHUNK, math.ceil(count / cores())))

    def embed(indices: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        batches, readable = _read_views(slide, tiles.coords[indices], tiles.side, set(views), recolour)
        return indices[readable], [run(batches[view])[readable] for run, view in zip(runners, views, strict=True)]

    matrices: list[np.ndarray] = []
    readable, lost = np.zeros(count, bool), 0
    chunks = [order[start : start + step] for start in range(0, count, step)]
    for done, (indices, parts) in enumerate(map_threads(embed, chunks), 1):
        matrices = matrices or [np.zeros((count, part.shape[1]), np.float32) for part in parts]
        for encoder, matrix, part in zip(encoders, matrices, parts, strict=True):
            if not np.isfinite(part).all():
                raise InputError(f"{encoder.entry.name} gave values that are not numbers. Its weights may be damaged.")
            matrix[indices] = part
        readable[indices] = True
        lost += len(chunks[done - 1]) - len(indices)
        if lost > MAX_UNREADABLE * count:
            raise UnreadableRegion(
                f"over {MAX_UNREADABLE:.0%} of its {count} tiles are corrupt. Copy or scan it again."
            )
        on_progress(done / len(chunks))
    return matrices, readable


def _read_views(
    slide: Slide, coords: np.ndarray, side: int, views: set[_View], recolour: Recolour | None
) -> tuple[dict[_View, np.ndarray], np.ndarray]:
    batches = {view: np.zeros((len(coords), view.size, view.size, 3), np.uint8) for view in views}
    readable = np.ones(len(coords), bool)
    for index, (x, y) in enumerate(coords.tolist()):
        try:
            for view, batch in batches.items():
                pixels = view.read(slide, x, y, side)
                batch[index] = recolour(pixels) if recolour else pixels
        except UnreadableRegion:
            readable[index] = False
    return batches, readable
