"""The stored decision. Its features are the usable tissue alone, so that no reader takes an artefact for tissue."""

import json
from collections.abc import Mapping
from pathlib import Path

from shapely import MultiPolygon
from shapely.affinity import translate
from shapely.geometry import mapping, shape

from coverslip.slides.annotations import read_geojson, valid_area
from coverslip.slides.annotations.writing import Origin, annotations, rounded, write_collection
from coverslip.tissue.picture import COLOURS


def write_tissue(
    path: Path, usable: MultiPolygon, *, artefacts: Mapping[str, MultiPolygon] | None = None, origin: Origin = (0, 0)
) -> None:
    """Write GeoJSON that QuPath imports. QuPath counts from the bounds' corner, which `origin` can name."""
    outlines = {name: mapping(rounded(area, origin)) for name, area in (artefacts or {}).items()}
    write_collection(path, annotations(usable, "Tissue", COLOURS["usable"], origin), origin, artefacts=outlines)


def read_tissue(path: Path) -> MultiPolygon:
    """The usable tissue, in level-0 pixels."""
    return valid_area([outline.geometry for outline in read_geojson(path)])


def read_artefacts(path: Path) -> dict[str, MultiPolygon]:
    """Each artefact's area, in level-0 pixels. A file that was stored without them gives none."""
    stored = json.loads(path.read_bytes())
    return {
        name: valid_area(translate(shape(outline), *stored["level0_origin"]))
        for name, outline in stored.get("artefacts", {}).items()
    }
