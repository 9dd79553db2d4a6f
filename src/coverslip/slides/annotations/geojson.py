"""GeoJSON as QuPath reads and writes it: coordinates are pixels, from the corner of the scanned bounds."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely import Geometry, GeometryCollection
from shapely.errors import ShapelyError
from shapely.geometry import shape

from coverslip.errors import InputError
from coverslip.slides.annotations.outlines import (
    MAX_DEPTH,
    MAX_MEGABYTES,
    Outline,
    check_coordinates,
    read_limited,
    require_few_vertices,
)

_CONTAINERS = ("Feature", "FeatureCollection")
_DETECTIONS = ("cell", "detection", "tile", "PathCellObject", "PathDetectionObject", "PathTileObject")
_MALFORMED = (ValueError, TypeError, KeyError, IndexError, AttributeError, RecursionError, OverflowError, ShapelyError)


def read_geojson(
    path: Path, *, origin: tuple[float, float] = (0, 0), nuclei: bool = False, max_megabytes: float = MAX_MEGABYTES
) -> list[Outline]:
    """Every object of a feature collection, a list of features, one feature or a bare geometry.

    `origin` is the level-0 position of the file's (0, 0), unless the file states its own. With `nuclei`, a QuPath cell
    gives the outline of its nucleus.
    """
    data = read_limited(path, max_megabytes)
    if not nuclei:
        require_few_vertices(path, data.count(b"["))
    try:
        document = json.loads(data)
        if isinstance(document, dict):
            origin = document.get("level0_origin", origin)
            document = document.get("features", [document])
        outlines = [_outline(feature, nuclei) for feature in _features(document)]
        moved = shapely.transform([outline.geometry for outline in outlines], lambda xy: xy + np.array(origin))
        check_coordinates(moved)
    except _MALFORMED as error:
        cause = f"an object has no {error}" if isinstance(error, KeyError) else error
        raise InputError(
            f"{path} is not usable GeoJSON: {cause}. In QuPath, use File > Export objects as GeoJSON."
        ) from error
    return [outline._replace(geometry=geometry) for outline, geometry in zip(outlines, moved, strict=True)]


def _features(objects: list[dict[str, Any]], depth: int = 0) -> Iterator[dict[str, Any]]:
    """Those with a geometry. QuPath can export an object's children inside it."""
    _require_shallow(depth)
    for feature in objects:
        if feature.get("geometry", None if feature.get("type") in _CONTAINERS else feature) is not None:
            yield feature
        if children := feature.get("features") or (feature.get("properties") or {}).get("childObjects"):
            yield from _features(children, depth + 1)


def _shape(geometry: dict[str, Any], depth: int = 0) -> Geometry:
    _require_shallow(depth)
    if geometry["type"] == "GeometryCollection":
        return GeometryCollection([_shape(part, depth + 1) for part in geometry["geometries"]])
    return shape(geometry)


def _require_shallow(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ValueError(f"its objects are nested over {MAX_DEPTH} deep")


def _outline(feature: dict[str, Any], nuclei: bool) -> Outline:
    geometry = (feature.get("nucleusGeometry") if nuclei else None) or feature.get("geometry", feature)
    properties = feature.get("properties") or {}
    kind = properties.get("objectType") or properties.get("object_type") or feature.get("id")
    return Outline(_shape(geometry), _names(properties), kind in _DETECTIONS)


def _names(properties: dict[str, Any]) -> tuple[str, ...]:
    """The class, the parts of a derived class such as "Tumor: Positive", and the object's own name."""
    stated = properties.get("classification") or properties.get("class") or properties.get("label")
    if isinstance(stated, dict):
        stated = stated.get("name") or ": ".join(stated.get("names", ()))
    parts = str(stated).split(":") if stated else []
    names = (str(name).strip() for name in (stated, *parts, properties.get("name")) if name)
    return tuple(dict.fromkeys(filter(None, names)))
