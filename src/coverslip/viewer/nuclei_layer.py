"""Nuclei by type: outlines at high power, and dots from afar, which need only the centres."""

from pathlib import Path

import cv2
import numpy as np

from coverslip.explain.painting import Frame
from coverslip.nuclei import Nuclei
from coverslip.nuclei.importing import MAX_NUCLEUS_UM
from coverslip.nuclei.parquet import read_centres, stream_nuclei
from coverslip.tissue.masks import disc
from coverslip.viewer.caching import shared_cache
from coverslip.viewer.layers import SUBPIXEL_BITS, fixed_point
from coverslip.viewer.sources import NUCLEI_COLOURS

OUTLINE_MPP = 0.7
DOT_RADIUS_UM = 2.5
_CACHED_GROUPS = 40  # Each takes about 9 MB.


class NucleiLayer:
    def __init__(self, path: Path, mpp: float) -> None:
        # Whole rows of x and of y are quicker to search than pairs.
        self._groups = [(np.ascontiguousarray(centres.T), types) for centres, types in read_centres(path)]
        self._outlines = shared_cache(
            lambda group: Nuclei.concatenate(list(stream_nuclei(path, [group]))), _CACHED_GROUPS
        )
        self._mpp, self.colours = mpp, np.array(list(NUCLEI_COLOURS.values()), np.uint8)
        counts = np.zeros(len(self.colours) + 1, int)
        for _, types in self._groups:
            counts += np.bincount(_indices(types), minlength=len(counts))
        found = zip(NUCLEI_COLOURS.items(), counts[1:].tolist(), strict=True)
        self.legend = {"classes": [{"name": name, "colour": rgb, "count": n} for (name, rgb), n in found if n]}

    def paint(self, frame: Frame) -> np.ndarray:
        return self._outlined(frame) if frame.scale * self._mpp <= OUTLINE_MPP else self._dotted(frame)

    def _within(self, box: tuple[float, float, float, float]) -> dict[int, np.ndarray]:
        """The rows of each group that has centres in the box."""
        left, top, right, bottom = box
        rows = (np.flatnonzero((x >= left) & (x < right) & (y >= top) & (y < bottom)) for (x, y), _ in self._groups)
        return {group: own for group, own in enumerate(rows) if len(own)}

    def _outlined(self, frame: Frame) -> np.ndarray:
        indices = np.zeros((frame.height, frame.width), np.uint8)
        width = 3 if frame.scale * self._mpp <= OUTLINE_MPP / 4 else 2
        for group, rows in self._within(frame.box(MAX_NUCLEUS_UM / 2 / self._mpp)).items():
            nuclei = self._outlines(group).take(rows)
            rings = np.split(fixed_point(nuclei.vertices, frame), nuclei.offsets[1:-1])
            for ring, index in zip(rings, _indices(nuclei.types).tolist(), strict=True):
                cv2.polylines(indices, [ring], True, index, width, shift=SUBPIXEL_BITS)
        return indices

    def _dotted(self, frame: Frame) -> np.ndarray:
        radius = round(DOT_RADIUS_UM / self._mpp / frame.scale)
        # Dots from just beyond the tile reach into it.
        indices = np.zeros((frame.height + 2 * radius + 1, frame.width + 2 * radius + 1), np.uint8)
        for group, rows in self._within(frame.box(radius * frame.scale)).items():
            centres, types = self._groups[group]
            x, y = (frame.place(centres[:, rows].T) + radius + 0.5).astype(np.intp).T
            indices[y, x] = _indices(types[rows])
        dots = cv2.dilate(indices, disc(radius)) if radius else indices
        return dots[radius : radius + frame.height, radius : radius + frame.width]


def _indices(types: np.ndarray) -> np.ndarray:
    return types % len(NUCLEI_COLOURS) + 1
