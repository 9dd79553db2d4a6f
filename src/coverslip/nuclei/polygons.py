"""Between `Nuclei` and Shapely polygons."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import shapely
from numpy.typing import NDArray

from coverslip.nuclei.outlines import CELL_TYPES, UNKNOWN_TYPE, Nuclei

_TYPE_CODES = {name: code for code, name in enumerate(CELL_TYPES)}


def to_polygons(nuclei: Nuclei) -> NDArray[np.object_]:
    """One polygon for each nucleus."""
    owners = np.repeat(np.arange(len(nuclei)), np.diff(nuclei.offsets))
    if len(owners) == 0:
        return np.empty(0, object)
    return shapely.polygons(shapely.linearrings(nuclei.vertices, indices=owners))


def from_polygons(polygons: NDArray[np.object_], types: NDArray[np.int8], centres: NDArray | None = None) -> Nuclei:
    """The polygons' outer rings. Centres are their centroids unless given."""
    rings = shapely.get_exterior_ring(polygons)
    ends = np.cumsum(shapely.get_num_coordinates(rings), dtype=np.int64)
    vertices = np.delete(shapely.get_coordinates(rings).astype(np.float32), ends - 1, axis=0)
    if centres is None:
        centres = shapely.get_coordinates(shapely.centroid(polygons))
    offsets = np.concatenate([[0], ends - np.arange(1, len(ends) + 1)])
    return Nuclei(vertices, offsets, centres.astype(np.float32), types)


def type_codes(names: Iterable[str | None]) -> NDArray[np.int8]:
    """Indices into `CELL_TYPES`; -1 for any other name."""
    return np.fromiter((_TYPE_CODES.get(name or "", UNKNOWN_TYPE) for name in names), np.int8)
