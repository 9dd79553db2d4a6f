"""Writing GeoJSON that QuPath imports."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely import MultiPolygon

from coverslip.slides.annotations.outlines import valid_area

Origin = tuple[int, int]
Properties = Mapping[str, Any]

# QuPath refuses a whole file for one NaN.
_as_json = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


def classified(kind: str, name: str, colour: Sequence[int]) -> dict[str, Any]:
    """The properties of an "annotation", a "detection" or a "tile" of class `name`."""
    return {"objectType": kind, "classification": {"name": name, "color": list(colour)}}


def rounded(area: shapely.Geometry, origin: Origin, step: float = 1) -> MultiPolygon:
    """Counted from the level-0 point `origin`. Snap rounding keeps outlines valid, where plain rounding may not."""
    moved = valid_area(shapely.transform(area, lambda xy: xy - np.array(origin)))
    return valid_area(shapely.set_precision(moved, step))


def annotations(area: MultiPolygon, name: str, colour: Sequence[int], origin: Origin) -> Iterator[str]:
    """A feature for each piece, in whole pixels."""
    pieces = shapely.get_parts(rounded(area, origin))
    return features(pieces, [classified("annotation", name, colour)] * len(pieces))


def features(geometries: np.ndarray, properties: Iterable[Properties]) -> Iterator[str]:
    for geometry, own in zip(shapely.to_geojson(geometries), properties, strict=True):
        yield f'{{"type":"Feature","geometry":{geometry},"properties":{_as_json(own)}}}'


def write_collection(path: Path, lines: Iterable[str], origin: Origin, **members: Any) -> None:
    """Features are written as they come. Readers of GeoJSON ignore `members`, and the origin that is recorded."""
    head = _as_json({"type": "FeatureCollection", "level0_origin": [int(value) for value in origin], **members})
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(head[:-1] + ',"features":[')
        file.writelines(f"{',' if index else ''}\n{line}" for index, line in enumerate(lines))
        file.write("]}\n")
