"""Nuclei and tile maps as QuPath's objects, a batch at a time, so that memory does not grow with the slide."""

import logging
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import shapely

from coverslip.explain.painting import colour_scale
from coverslip.slides.annotations.writing import Origin, classified, features, rounded
from coverslip.store.maps import TileMap
from coverslip.viewer.sources import NUCLEI_COLOURS

log = logging.getLogger(__name__)

DECIMALS = 1
_BATCH = 8192
_TILE_COLOUR = (128, 128, 128)


def detections(path: Path, mpp: float | None, origin: Origin) -> Iterator[str]:
    """A detection for each nucleus, classified by type."""
    from coverslip.nuclei import to_polygons
    from coverslip.nuclei.parquet import stream_nuclei

    classes = [classified("detection", name, colour) for name, colour in NUCLEI_COLOURS.items()]
    unit, length = ("µm", mpp) if mpp else ("px", 1)
    names, lost = (f"Nucleus: Area {unit}^2", f"Nucleus: Perimeter {unit}"), 0
    for nuclei in stream_nuclei(path):
        outlines = _valid_outlines(to_polygons(nuclei), origin)
        kept = ~shapely.is_empty(outlines)
        outlines, types, lost = outlines[kept], nuclei.types[kept].tolist(), lost + int((~kept).sum())
        sizes = np.stack([shapely.area(outlines) * length**2, shapely.length(outlines) * length], 1).round(2).tolist()
        measured = ({"measurements": dict(zip(names, own, strict=True))} for own in sizes)
        yield from features(outlines, (classes[kind] | own for kind, own in zip(types, measured, strict=True)))
    if lost:
        log.warning("%d nuclei in %s enclose no area, and are left out.", lost, path)


def _valid_outlines(polygons: np.ndarray, origin: Origin) -> np.ndarray:
    """Plain rounding is quicker than snapping, and spoils few outlines. One that splits keeps its largest piece."""
    outlines = shapely.transform(polygons, lambda xy: (xy - origin).round(DECIMALS))
    for index in np.flatnonzero(~shapely.is_valid(outlines)):
        pieces = rounded(polygons[index], origin, 10**-DECIMALS).geoms
        outlines[index] = max(pieces, key=shapely.area, default=shapely.Polygon())
    return outlines


def by_grid(maps: Sequence[TileMap]) -> list[list[TileMap]]:
    """Maps of the same squares, together."""
    grids: dict[tuple[float, bytes], list[TileMap]] = {}
    for own in maps:
        grids.setdefault((own.side, own.coords.tobytes()), []).append(own)
    return list(grids.values())


def tiles(maps: Sequence[TileMap], name: str, origin: Origin) -> Iterator[str]:
    """A tile of class `name` for each square of one grid. Each map is a measurement, and the first gives colour."""
    first, scale, common = maps[0], colour_scale(maps[0]), classified("tile", name, _TILE_COLOUR)
    colours = [list(_TILE_COLOUR), *scale.colours.tolist()]
    for start in range(0, len(first.coords), _BATCH):
        values = np.stack([own.values[start : start + _BATCH] for own in maps], axis=1)
        kept = np.isfinite(values).any(axis=1)
        corners, values = first.coords[start : start + _BATCH][kept] - np.array(origin), values[kept]
        squares = shapely.box(*np.hstack([corners, corners + first.side]).round(DECIMALS).T)
        properties = (
            common | {"color": colours[shade], "measurements": _measurements(maps, row)}
            for shade, row in zip(scale.shades(values[:, 0]).tolist(), values.tolist(), strict=True)
        )
        yield from features(squares, properties)


def _measurements(maps: Sequence[TileMap], values: list[float]) -> dict[str, float]:
    return {own.name: float(f"{value:.6g}") for own, value in zip(maps, values, strict=True) if math.isfinite(value)}
