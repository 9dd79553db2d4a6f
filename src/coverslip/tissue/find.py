"""From a slide to the tissue that is worth analysing."""

import logging
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Literal

import numpy as np
import shapely
from shapely import MultiPolygon

from coverslip.errors import InputError
from coverslip.slides import Overview, Slide
from coverslip.slides.annotations import REGION_SUFFIXES, Purpose, read_regions, valid_area
from coverslip.tissue import clam
from coverslip.tissue.false_colours import require_true_colours
from coverslip.tissue.files import write_tissue
from coverslip.tissue.glass import (
    stained,
    substantial,
    whiten,
    why_not_brightfield,
    with_fat_and_holes,
    without_fat_and_holes,
)
from coverslip.tissue.histoqc import read_mask
from coverslip.tissue.masks import paint, trace
from coverslip.tissue.picture import draw_decision
from coverslip.tissue.quality import ARTEFACTS, find_artefacts

log = logging.getLogger(__name__)

OVERVIEW_MPP = 8.0
OVERRIDE_CLASSES = [f"!{name.replace('_', ' ')}" for name in ARTEFACTS]
MAX_OVERVIEW_PIXELS = 3_000_000

FatAndHoles = Literal["auto", "keep", "drop"]
_Decision = tuple[MultiPolygon, np.ndarray, dict[str, np.ndarray]]  # usable tissue, stained pixels, artefacts


@dataclass(frozen=True, eq=False)
class Tissue:
    """The decision on one slide."""

    usable: MultiPolygon  # valid, in level-0 pixels; may be empty
    area_mm2: float
    artefacts: dict[str, float]  # the share of the stained area that each removed; empty without quality control
    picture: np.ndarray
    artefact_outlines: dict[str, MultiPolygon]  # of those that were found, in level-0 pixels

    def write(self, path: Path) -> None:
        write_tissue(path, self.usable, artefacts=self.artefact_outlines)


def find_tissue(
    slide: Slide,
    *,
    rule: Literal["auto", "clam"] = "auto",
    quality_control: bool = True,
    fat_and_holes: FatAndHoles = "auto",
    supplied_mask: Path | None = None,
    regions: MultiPolygon | None = None,
) -> Tissue:
    """Stained tissue, less artefacts, within `regions`. CLAM's rule has its own way with fat and holes.

    A supplied mask, which is an image or a file of outlines, replaces both the rule and quality control.
    """
    overview = checked_overview(slide, clam.DOWNSAMPLE * slide.mpp if rule == "clam" else OVERVIEW_MPP)
    if supplied_mask is not None:
        usable, mask, artefacts = _as_supplied(slide, overview, supplied_mask)
    elif rule == "clam":
        usable, mask, artefacts = _by_clam(slide, overview, quality_control)
    else:
        usable, mask, artefacts = _by_colour(slide, overview, quality_control, fat_and_holes)
    usable = _within(_fit_to_bounds(usable, slide, overview), regions)
    stained_pixels = int(np.count_nonzero(mask)) or 1
    shares = {name: int(np.count_nonzero(part)) / stained_pixels for name, part in artefacts.items()}
    picture = draw_decision(overview, usable, artefacts, shares, regions)
    outlines = {name: trace(part, overview) for name, part in artefacts.items() if shares[name]}
    return Tissue(usable, usable.area * slide.mpp**2 / 1e6, shares, picture, outlines)


def checked_overview(slide: Slide, mpp: float = OVERVIEW_MPP) -> Overview:
    """Return the slide at about `mpp`. Raise `InputError` unless it is a brightfield image in its true colours."""
    overview = _overview(slide, mpp)
    if reason := why_not_brightfield(overview):
        raise InputError(f"{slide.path.name} is not a brightfield H&E image: {reason}. Supply its H&E scan instead.")
    require_true_colours(slide, overview)
    return overview


def _overview(slide: Slide, mpp: float) -> Overview:
    _, _, width, height = slide.bounds
    finest = slide.mpp * max(1, (width * height / MAX_OVERVIEW_PIXELS) ** 0.5)
    overview = slide.overview(max(min(mpp, slide.mpp * min(width, height)), finest))
    for scanned in (overview.scanned, overview.scanned.T):
        scanned[-1] = scanned[-2:].any(axis=0)  # half of the last row can overhang the slide, and read as unscanned
    return overview


def _as_supplied(slide: Slide, overview: Overview, path: Path) -> _Decision:
    if path.suffix.lower() in REGION_SUFFIXES:
        # Stroma and necrosis are tissue too. Artefacts that were exported with the tissue, to be edited, are not.
        drawn = read_regions(path, classes=OVERRIDE_CLASSES, bounds=slide.bounds, purpose=Purpose.TISSUE)
        return drawn, paint(drawn, overview), {}
    mask = read_mask(path, slide, overview)
    return trace(mask, overview), mask, {}


def _by_colour(slide: Slide, overview: Overview, quality_control: bool, fat_and_holes: FatAndHoles) -> _Decision:
    section = whiten(overview)
    mask = stained(section)
    artefacts = find_artefacts(slide, overview, section, mask) if quality_control else {}
    spoiled = reduce(np.logical_or, artefacts.values(), np.zeros_like(mask))
    usable = substantial(mask & ~spoiled, section) if spoiled.any() else mask
    if fat_and_holes == "keep":  # Only now, since the glass within a ring of ink is no hole.
        usable = with_fat_and_holes(usable, section) & ~spoiled
    elif fat_and_holes == "drop":
        usable = without_fat_and_holes(usable, section)
    return trace(usable, overview), mask, artefacts


def _by_clam(slide: Slide, overview: Overview, quality_control: bool) -> _Decision:
    tissue = clam.clam_tissue(overview)
    mask = paint(tissue, overview)
    artefacts = find_artefacts(slide, overview, whiten(overview), mask) if quality_control else {}
    spoiled = reduce(np.logical_or, artefacts.values(), np.zeros_like(mask))
    return valid_area(tissue - trace(spoiled, overview)), mask, artefacts


def _fit_to_bounds(tissue: MultiPolygon, slide: Slide, overview: Overview) -> MultiPolygon:
    """An overview has whole pixels, so its far edges miss the slide's by up to half of one."""
    x, y, width, height = slide.bounds
    far = np.array(overview.scanned.shape[::-1]) * overview.scale + (x, y) - 1e-6
    return valid_area(shapely.transform(tissue, lambda xy: np.where(xy >= far, (x + width, y + height), xy)))


def _within(tissue: MultiPolygon, regions: MultiPolygon | None) -> MultiPolygon:
    """Clip, and round to whole pixels, so that tiles are the same whether the outline was stored or not."""
    inside = tissue if regions is None else valid_area(tissue & regions)
    if regions is not None and inside.area < 0.1 * min(regions.area, tissue.area):
        log.warning("The regions lie almost wholly off the usable tissue. Check that they belong to this slide.")
    return valid_area(shapely.set_precision(shapely.set_precision(inside, 1), 0))
