"""GeoJSON as QuPath reads and writes it: coordinates are pixels, from the corner of the scanned bounds."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely import MultiPolygon
from shapely.errors import ShapelyError
from shapely.geometry import mapping, shape

from coverslip.errors import InputError
from coverslip.slides.annotations.outlines import MAX_MEGABYTES, Outline, check_coordinates, read_limited, valid_area

_MALFORMED = (ValueError, TypeError, KeyError, IndexError, AttributeError, RecursionError, OverflowError, ShapelyError)


def read_geojson(
    path: Path, *, origin: tuple[float, float] = (0, 0), nuclei: bool = False, max_megabytes: float = MAX_MEGABYTES
) -> list[Outline]:
    """Every object of a feature collection, a list of features, one feature or a bare geometry.

    `origin` is the level-0 position of the file's (0, 0), unless the file states its own. With `nuclei`, a QuPath cell
    gives the outline of its nucleus.
    """
    data = read_limited(path, max_megabytes)
    try:
        document = json.loads(data)
        if isinstance(document, dict):
            origin = document.get("level0_origin", origin)
            document = document.get("features", [document])
        outlines = [_outline(feature, nuclei) for feature in document if feature.get("geometry", True) is not None]
        moved = shapely.transform([outline.geometry for outline in outlines], lambda xy: xy + np.array(origin))
        check_coordinates(moved)
    except _MALFORMED as error:
        raise InputError(
            f"{path} is not usable GeoJSON: {error}. In QuPath, use File > Export objects as GeoJSON."
        ) from error
    return [outline._replace(geometry=geometry) for outline, geometry in zip(outlines, moved, strict=True)]


def write_geojson(path: Path, area: MultiPolygon, *, name: str, origin: tuple[int, int] = (0, 0)) -> None:
    """Write each piece as an annotation of class `name`, in whole pixels from the level-0 point `origin`."""
    # Snap rounding keeps outlines valid; rounding each vertex can make them cross.
    rounded = valid_area(shapely.set_precision(shapely.transform(area, lambda xy: xy - np.array(origin)), 1))
    properties = {"objectType": "annotation", "classification": {"name": name, "color": [0, 158, 115]}}
    features = [{"type": "Feature", "geometry": mapping(piece), "properties": properties} for piece in rounded.geoms]
    collection = {"type": "FeatureCollection", "level0_origin": [int(value) for value in origin], "features": features}
    path.write_text(json.dumps(collection, separators=(",", ":")), encoding="utf-8")


def _outline(feature: dict[str, Any], nuclei: bool) -> Outline:
    geometry = (feature.get("nucleusGeometry") if nuclei else None) or feature.get("geometry", feature)
    if "type" not in geometry:
        raise ValueError("an object has no geometry type")
    properties = feature.get("properties") or {}
    kind = properties.get("objectType") or properties.get("object_type")
    return Outline(shape(geometry), _names(properties), kind in ("cell", "detection", "tile"))


def _names(properties: dict[str, Any]) -> tuple[str, ...]:
    """The class, the parts of a derived class such as "Tumor: Positive", and the object's own name."""
    stated = properties.get("classification")
    if isinstance(stated, dict):
        stated = stated.get("name") or ": ".join(stated.get("names", ()))
    parts = str(stated).split(":") if stated else []
    names = (str(name).strip() for name in (stated, *parts, properties.get("name")) if name)
    return tuple(dict.fromkeys(filter(None, names)))
