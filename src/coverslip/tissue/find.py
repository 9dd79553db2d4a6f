"""From a slide to the tissue that is worth analysing."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import shapely
from shapely import MultiPolygon

from coverslip.errors import InputError
from coverslip.slides import Overview, Slide
from coverslip.slides.annotations import read_geojson, valid_area, write_geojson
from coverslip.tissue import clam
from coverslip.tissue.glass import MIN_PIECE_UM2, solid, stained, whiten, why_not_brightfield
from coverslip.tissue.histoqc import read_mask
from coverslip.tissue.masks import large_pieces, paint, trace
from coverslip.tissue.picture import draw_decision
from coverslip.tissue.quality import find_artefacts

log = logging.getLogger(__name__)

OVERVIEW_MPP = 8.0
MAX_OVERVIEW_PIXELS = 3_000_000


@dataclass(frozen=True, eq=False)
class Tissue:
    """The decision on one slide."""

    usable: MultiPolygon  # valid, in level-0 pixels; may be empty
    area_mm2: float
    artefacts: dict[str, float]  # the share of the stained area that each removed; empty without quality control
    picture: np.ndarray


def find_tissue(
    slide: Slide,
    *,
    rule: Literal["auto", "clam"] = "auto",
    quality_control: bool = True,
    supplied_mask: Path | None = None,
    regions: MultiPolygon | None = None,
) -> Tissue:
    """Stained tissue, less artefacts, within `regions`. A supplied mask replaces both the rule and quality control."""
    overview = _overview(slide, clam.DOWNSAMPLE * slide.mpp if rule == "clam" else OVERVIEW_MPP)
    if reason := why_not_brightfield(overview):
        raise InputError(f"{slide.path.name} is not a brightfield H&E image: {reason}. Supply its H&E scan instead.")
    artefacts: dict[str, np.ndarray] = {}
    if supplied_mask is not None:
        mask = read_mask(supplied_mask, slide, overview)
        usable = trace(mask, overview)
    elif rule == "clam":
        usable = clam.clam_tissue(overview)
        mask = paint(usable, overview)
        if quality_control and mask.any():
            artefacts = find_artefacts(slide, overview, whiten(overview), mask)
            usable = valid_area(usable - trace(np.any(list(artefacts.values()), axis=0), overview))
    else:
        section = whiten(overview)
        mask = kept = solid(stained(section), section)
        if quality_control:
            artefacts = find_artefacts(slide, overview, section, mask)
            if (spoiled := np.any(list(artefacts.values()), axis=0)).any():
                kept = large_pieces(mask & ~spoiled, MIN_PIECE_UM2 / overview.mpp**2)
        usable = trace(kept, overview)
    usable = _within(usable, slide, regions)
    shares = {name: float(np.count_nonzero(part) / max(1, np.count_nonzero(mask))) for name, part in artefacts.items()}
    picture = draw_decision(overview, usable, artefacts, shares, regions)
    return Tissue(usable, usable.area * slide.mpp**2 / 1e6, shares, picture)


def write_tissue(path: Path, usable: MultiPolygon, *, origin: tuple[int, int] = (0, 0)) -> None:
    """Write GeoJSON that QuPath imports. QuPath counts from the bounds' corner, which `origin` can name."""
    write_geojson(path, usable, name="Tissue", origin=origin)


def read_tissue(path: Path) -> MultiPolygon:
    """What `write_tissue` wrote, in level-0 pixels."""
    return valid_area([outline.geometry for outline in read_geojson(path)])


def _overview(slide: Slide, mpp: float) -> Overview:
    _, _, width, height = slide.bounds
    return slide.overview(max(mpp, slide.mpp * max(1, (width * height / MAX_OVERVIEW_PIXELS) ** 0.5)))


def _within(tissue: MultiPolygon, slide: Slide, regions: MultiPolygon | None) -> MultiPolygon:
    """Clip, and round to whole pixels, so that tiles are the same whether the outline was stored or not."""
    x, y, width, height = slide.bounds
    frame = shapely.box(x, y, x + width, y + height)
    inside = valid_area(shapely.intersection(tissue, frame if regions is None else valid_area(regions & frame)))
    if regions is not None and inside.area < 0.1 * min(regions.area, tissue.area):
        log.warning("The regions lie almost wholly off the usable tissue. Check that they belong to this slide.")
    return valid_area(shapely.set_precision(shapely.set_precision(inside, 1), 0))
