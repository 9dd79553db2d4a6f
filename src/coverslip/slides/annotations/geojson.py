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
from coverslip.slides.annotations.class_names import TMA_CORE, UNCLASSIFIED, class_from_title
from coverslip.slides.annotations.outlines import (
    MAX_DEPTH,
    MAX_MEGABYTES,
    Annotation,
    Outline,
    check_coordinates,
    read_limited,
    require_few_vertices,
)

_CONTAINERS = ("Feature", "FeatureCollection")
_DETECTIONS = ("cell", "detection", "tile", "PathCellObject", "PathDetectionObject", "PathTileObject")
_TMA_CORES = ("tmaCore", "tma_core", "TMACoreObject")
_MALFORMED = (ValueError, TypeError, KeyError, IndexError, AttributeError, RecursionError, OverflowError, ShapelyError)


def read_geojson(
    path: Path, *, origin: tuple[float, float] = (0, 0), nuclei: bool = False, max_megabytes: float = MAX_MEGABYTES
) -> list[Outline]:
    """Every object of a feature collection, a list of features, one feature or a bare geometry.

    `origin` is the level-0 position of the file's (0, 0), unless the file states its own. With `nuclei`, a QuPath cell
    gives the outline of its nucleus.
    """
    outlines, _ = _read_objects(path, origin, nuclei, max_megabytes)
    return outlines


def read_geojson_annotations(path: Path, origin: tuple[float, float]) -> list[Annotation]:
    """Return every object with its class. `origin` is as for `read_geojson`."""
    outlines, features = _read_objects(path, origin, nuclei=False, max_megabytes=MAX_MEGABYTES)
    return [_annotation(outline, feature) for outline, feature in zip(outlines, features, strict=True)]


def _annotation(outline: Outline, feature: dict[str, Any]) -> Annotation:
    if stated := _stated_class(feature.get("properties") or {}):
        return Annotation(outline, stated)
    if _object_type(feature) in _TMA_CORES:
        return Annotation(outline, TMA_CORE)
    if title := class_from_title(next(iter(outline.names), None)):
        return Annotation(outline, title, titled=True)
    return Annotation(outline, UNCLASSIFIED)


def _read_objects(
    path: Path, origin: tuple[float, float], nuclei: bool, max_megabytes: float
) -> tuple[list[Outline], list[dict[str, Any]]]:
    """Return the file's outlines, and the GeoJSON feature of each."""
    data = read_limited(path, max_megabytes)
    if not nuclei:
        require_few_vertices(path, data.count(b"["))
    try:
        document = json.loads(data)
        if isinstance(document, dict):
            origin = document.get("level0_origin", origin)
            document = document.get("features", [document])
        features = list(_features(document))
        outlines = [_outline(feature, nuclei) for feature in features]
        moved = shapely.transform([outline.geometry for outline in outlines], lambda xy: xy + np.array(origin))
        check_coordinates(moved)
    except _MALFORMED as error:
        cause = f"an object has no {error}" if isinstance(error, KeyError) else error
        raise InputError(
            f"{path.name} is not usable GeoJSON: {cause}. In QuPath, use File > Export objects as GeoJSON."
        ) from error
    placed = [outline._replace(geometry=geometry) for outline, geometry in zip(outlines, moved, strict=True)]
    return placed, features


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
    return Outline(_shape(geometry), _names(properties), _object_type(feature) in _DETECTIONS)


def _object_type(feature: dict[str, Any]) -> object:
    """Return QuPath's kind of object, which its releases have stated in three places."""
    properties = feature.get("properties") or {}
    return properties.get("objectType") or properties.get("object_type") or feature.get("id")


def _stated_class(properties: dict[str, Any]) -> str:
    """Return the object's class, or an empty string if it has none."""
    stated = properties.get("classification") or properties.get("class") or properties.get("label")
    if isinstance(stated, dict):
        stated = stated.get("name") or ": ".join(stated.get("names", ()))
    return str(stated).strip() if stated else ""


def _names(properties: dict[str, Any]) -> tuple[str, ...]:
    """The class, the parts of a derived class such as "Tumor: Positive", and the object's own name."""
    stated = _stated_class(properties)
    parts = stated.split(":")
    names = (str(name).strip() for name in (stated, *parts, properties.get("name")) if name)
    return tuple(dict.fromkeys(filter(None, names)))
