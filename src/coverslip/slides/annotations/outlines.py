"""What the annotation formats have in common."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely
from shapely import Geometry, MultiPolygon

from coverslip.errors import InputError

MAX_MEGABYTES = 256
MAX_VERTICES = 5_000_000
MAX_DEPTH = 32
MAX_COORDINATE = 1e8


class Outline(NamedTuple):
    """One object in level-0 pixels. It may be a point or a line, and may be invalid."""

    geometry: Geometry
    names: tuple[str, ...]  # all that it answers to, its class first; empty if it has no class or name
    detection: bool = False  # a cell or tile that a program found, as opposed to a drawn region


class Annotation(NamedTuple):
    """An outline, with the one name under which its file groups it."""

    outline: Outline
    label: str
    titled: bool = False  # the label is the outline's own name, since it has no class


def read_limited(path: Path, megabytes: float) -> bytes:
    """The file's bytes, if it is within the limit."""
    try:
        if (size := path.stat().st_size / 1e6) > megabytes:
            raise InputError(
                f"{path.name} is {size:,.0f} MB, over the limit of {megabytes:,.0f} MB. "
                "Export only the objects that are needed, without measurements."
            )
        return path.read_bytes()
    except OSError as error:
        raise InputError(
            f"{path.name} cannot be read: {error.strerror}. Check the path and its permissions."
        ) from error


def require_few_vertices(path: Path, count: int) -> None:
    """`count` is of the marks that open a vertex, which takes a moment where parsing them would take minutes."""
    if count > MAX_VERTICES:
        raise InputError(
            f"{path.name} has about {count:,} vertices, over the limit of {MAX_VERTICES:,}. "
            "Export the drawn regions without the cells, or simplify them."
        )


def check_coordinates(geometries: Sequence[Geometry]) -> None:
    """Raise ValueError unless every vertex could be a pixel of a slide."""
    if not (np.abs(shapely.get_coordinates(geometries)) < MAX_COORDINATE).all():
        raise ValueError(f"a coordinate is not a number under {MAX_COORDINATE:,.0f}")


def valid_area(geometries: Geometry | Sequence[Geometry] | np.ndarray) -> MultiPolygon:
    """The area that the geometries cover, repaired. Points and lines have none; a self-crossing loop is filled."""
    parts = _single_parts(geometries)
    broken = ~shapely.is_valid(parts)
    parts[broken] = shapely.make_valid(parts[broken], method="structure", keep_collapsed=False)
    area = MultiPolygon(_polygons(parts))
    return area if area.is_valid else MultiPolygon(_polygons(shapely.union_all(shapely.get_parts(area))))


def _polygons(geometries: Geometry | np.ndarray) -> list[Geometry]:
    parts = _single_parts(geometries)
    return list(parts[(shapely.get_type_id(parts) == shapely.GeometryType.POLYGON) & (shapely.area(parts) > 0)])


def _single_parts(geometries: Geometry | Sequence[Geometry] | np.ndarray) -> np.ndarray:
    parts: np.ndarray = shapely.get_parts(geometries)
    while (shapely.get_type_id(parts) >= shapely.GeometryType.MULTIPOINT).any():
        parts = shapely.get_parts(parts)
    return parts
