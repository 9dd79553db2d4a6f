"""The XML files of ASAP and of Aperio ImageScope. Both count level-0 pixels from the corner of the whole image."""

from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

import numpy as np
import shapely
from defusedxml import ElementTree
from shapely import Geometry, MultiPoint, Polygon, affinity

from coverslip.errors import InputError
from coverslip.slides.annotations.class_names import NEGATIVE_REGION, UNCLASSIFIED, class_from_title
from coverslip.slides.annotations.outlines import (
    MAX_DEPTH,
    MAX_MEGABYTES,
    Annotation,
    Outline,
    check_coordinates,
    read_limited,
    require_few_vertices,
    valid_area,
)

_ASAP_WITHOUT_AREA = ("Dot", "PointSet", "Measurement")
_FREEHAND, _RECTANGLE, _ELLIPSE = "0", "1", "2"  # ImageScope's other types are arrows, rulers and counters


def read_xml(path: Path) -> list[Annotation]:
    """Every outline that encloses an area. Entity declarations are refused."""
    data = read_limited(path, MAX_MEGABYTES)
    require_few_vertices(path, data.count(b"<"))
    try:
        root = ElementTree.fromstring(data)
        if root.tag == "ASAP_Annotations":
            return _asap(root)
        if root.tag == "Annotations":
            layers = enumerate(root.findall("Annotation"), 1)
            return [annotation for number, layer in layers for annotation in _imagescope_layer(layer, number)]
        raise ValueError(f"its root element is <{root.tag}>")
    except (ParseError, ValueError, LookupError) as error:
        raise InputError(
            f"{path.name} is not usable ASAP or ImageScope XML: {error}. Save the annotations again from the viewer."
        ) from error


def _asap(root: Element) -> list[Annotation]:
    parents = {group.get("Name"): group.get("PartOfGroup") for group in root.iter("Group")}
    annotations = []
    for annotation in root.iter("Annotation"):
        if annotation.get("Type") in _ASAP_WITHOUT_AREA:
            continue
        groups: list[str | None] = []
        group = annotation.get("PartOfGroup")
        while group not in (None, "None", *groups):
            if len(groups) == MAX_DEPTH:
                raise ValueError(f"its groups are nested over {MAX_DEPTH} deep")
            groups.append(group)
            group = parents.get(group)
        points = sorted(annotation.findall("Coordinates/Coordinate"), key=lambda point: int(point.get("Order", 0)))
        outline = Outline(_polygon(_vertices(points)), _names(groups or [annotation.get("Name")]))
        if group_names := _names(groups):
            annotations.append(Annotation(outline, group_names[0]))
        else:
            title = class_from_title(annotation.get("Name"))
            annotations.append(Annotation(outline, title or UNCLASSIFIED, titled=bool(title)))
    return annotations


def _imagescope_layer(layer: Element, number: int) -> list[Annotation]:
    """A layer's regions, less its negative ones. A region drawn inside a negative one is an island, and stays."""
    layer_names = [layer.get("Name"), *_attributes(layer)]
    outlines, negatives = [], []
    for region in layer.findall("Regions/Region"):
        geometry = valid_area(_imagescope_shape(region))
        if region.get("NegativeROA", "").lower() in ("1", "true"):
            negatives.append(geometry)
        else:
            outlines.append(Outline(geometry, _names([*layer_names, region.get("Text"), *_attributes(region)])))
    if all(outline.geometry.is_empty for outline in outlines):
        # A layer that has only negative regions can be meant only for the other layers.
        return [Annotation(Outline(geometry, ()), NEGATIVE_REGION) for geometry in negatives]
    tree = shapely.STRtree(negatives)
    for index, (geometry, names, _) in enumerate(outlines):
        holes = [negatives[i] for i in tree.query(geometry) if not negatives[i].contains_properly(geometry)]
        outlines[index] = Outline(geometry.difference(valid_area(holes)) if holes else geometry, names)
    return [_in_layer(outline, _names(layer_names), layer.get("Id", str(number))) for outline in outlines]


def _in_layer(outline: Outline, layer_names: tuple[str, ...], layer_id: str) -> Annotation:
    """Return the outline under its layer's name, else under its own text, else under the number of its layer."""
    if layer_class := next(filter(class_from_title, layer_names), None):
        return Annotation(outline, layer_class)
    if title := next(filter(class_from_title, outline.names), None):
        return Annotation(outline, title, titled=True)
    return Annotation(outline, layer_names[0] if layer_names else f"Layer {layer_id}")


def _imagescope_shape(region: Element) -> Geometry:
    vertices, kind = _vertices(region.findall("Vertices/Vertex")), region.get("Type", _FREEHAND)
    if kind == _ELLIPSE and len(vertices) == 2:  # opposite corners of its bounding box
        return affinity.scale(shapely.Point(vertices.mean(axis=0)).buffer(1, 32), *np.ptp(vertices, axis=0) / 2)
    if kind == _RECTANGLE and len(vertices) == 2:
        return MultiPoint(vertices).envelope
    return _polygon(vertices) if kind in (_FREEHAND, _RECTANGLE, _ELLIPSE) else Polygon()


def _attributes(element: Element) -> list[str | None]:
    """People put a class in an attribute's value or in its name, which starts as "Description"."""
    found = [item.get("Value") or item.get("Name") for item in element.findall("Attributes/Attribute")]
    return [name for name in found if name != "Description"]


def _vertices(points: list[Element]) -> np.ndarray:
    # ASAP writes numbers in the computer's locale, with no thousands separator.
    vertices = np.array([[float(point.get(axis, "").replace(",", ".")) for axis in "XY"] for point in points])
    if points:
        check_coordinates([shapely.multipoints(vertices)])
    return vertices


def _polygon(vertices: np.ndarray) -> Polygon:
    return Polygon(vertices) if len(vertices) >= 3 else Polygon()


def _names(names: list[str | None]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name.strip() for name in names if name and name.strip()))
