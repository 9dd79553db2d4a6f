"""H&E-like slides with planted regions, which differ in their nuclei."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import tifffile
from shapely import MultiPolygon, Polygon
from shapely.geometry import mapping

from coverslip.simulation.morphology import HIGH_GRADE, LOW_GRADE, STROMA, Morphology, draw_nuclei
from coverslip.slides.annotations import valid_area
from coverslip.store.atomic import replacing, write_json
from coverslip.tissue.masks import outer_contours

_HAEMATOXYLIN, _EOSIN = np.array([0.65, 0.70, 0.29]), np.array([0.12, 0.85, 0.30])
_GLASS = 244
_LEVELS = (1, 4, 16)


class Region(NamedTuple):
    name: str
    morphology: Morphology
    share: float
    """Of the tissue."""


class Specimen(NamedTuple):
    pixels: np.ndarray
    outlines: dict[str, MultiPolygon]
    """Of each planted region, in pixels."""


def simulate_specimen(
    regions: Sequence[Region],
    rng: np.random.Generator,
    *,
    background: Morphology = LOW_GRADE,
    side_um: float = 640,
    mpp: float = 0.5,
) -> Specimen:
    """A piece of tissue on glass. The regions are solid bands, side by side. The rest is `background` and stroma."""
    side = round(side_um / mpp)
    x, y = np.meshgrid(*[np.linspace(-1, 1, side, dtype=np.float32)] * 2)
    tissue = np.hypot(x, y) + 0.05 * _field(rng, side, 5) < 0.82
    nests = tissue & (_field(rng, side, side_um / 70) > -0.25)
    angle = rng.uniform(0, 2 * np.pi)
    across = x * float(np.cos(angle)) + y * float(np.sin(angle)) + 0.08 * _field(rng, side, 5)
    cuts = np.quantile(across[tissue][::61], np.cumsum([0, *(region.share for region in regions)]).clip(max=1))
    bands = [tissue & (across >= low) & (across < high) for low, high in pairwise([-np.inf, *cuts[1:]])]
    planted = np.logical_or.reduce([np.zeros_like(tissue), *bands])
    tumour = nests | planted
    nuclei = np.zeros((side, side), np.uint8)
    draw_nuclei(nuclei, tissue & ~tumour, STROMA, rng, mpp)
    draw_nuclei(nuclei, nests & ~planted, background, rng, mpp)
    outlines = {}
    for region, band in zip(regions, bands, strict=True):
        draw_nuclei(nuclei, band, region.morphology, rng, mpp)
        outlines[region.name] = _outline(band)
    return Specimen(_stained(tissue, tumour, nuclei, rng, mpp), outlines)


def simulate_tissue(grade: float, rng: np.random.Generator, *, side_um: float = 640, mpp: float = 0.5) -> np.ndarray:
    """The pixels of a specimen of which the share `grade` has large, dark, crowded, uneven nuclei."""
    return simulate_specimen([Region("high grade", HIGH_GRADE, grade)], rng, side_um=side_um, mpp=mpp).pixels


def _stained(
    tissue: np.ndarray, tumour: np.ndarray, nuclei: np.ndarray, rng: np.random.Generator, mpp: float
) -> np.ndarray:
    side, side_um = len(tissue), len(tissue) * mpp
    eosin = tissue * (0.5 - 0.14 * tumour + 0.11 * _field(rng, side, side_um / 3) * (1.3 - 0.8 * tumour))
    haematoxylin = (0.05 * tissue + 0.1 * tumour).astype(np.float32)
    chromatin = (
        cv2.GaussianBlur(nuclei, (0, 0), 0.35 / mpp) / np.float32(170) * (1 + 0.16 * _field(rng, side, side_um / 1.3))
    )
    stains = np.dstack([haematoxylin + chromatin, eosin.clip(0) * (1 - 0.45 * (nuclei > 0))]).astype(np.float32)
    # The strength of each stain varies from slide to slide, and has nothing to do with the outcome.
    colours = np.stack([_HAEMATOXYLIN, _EOSIN], 1) * rng.uniform(0.88, 1.12, 2)
    return (_GLASS * np.exp(-cv2.transform(stains, colours))).clip(0, 255).astype(np.uint8)


def _field(rng: np.random.Generator, side: int, cells: float) -> np.ndarray:
    """Smooth noise of about unit variance, with this many bumps across."""
    coarse = rng.standard_normal((max(2, round(cells)),) * 2, np.float32)
    return cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC)


def _outline(mask: np.ndarray) -> MultiPolygon:
    rings = [(outer, [hole for hole in holes if len(hole) > 2]) for outer, holes in outer_contours(mask)]
    return valid_area([Polygon(outer, holes).simplify(1) for outer, holes in rings if len(outer) > 2] or [Polygon()])


def write_outlines(path: Path, outlines: dict[str, MultiPolygon]) -> None:
    """GeoJSON in which each region's name is its class."""
    features = [
        {"type": "Feature", "geometry": mapping(area), "properties": {"classification": {"name": name}}}
        for name, area in outlines.items()
    ]
    write_json(path, {"type": "FeatureCollection", "features": features})


def write_slide(path: Path, pixels: np.ndarray, mpp: float) -> None:
    """A pyramidal, tiled JPEG TIFF that records its scale."""
    with replacing(path) as draft, tifffile.TiffWriter(draft) as writer:
        for step in _LEVELS:
            writer.write(
                cv2.resize(pixels, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA),
                tile=(256, 256),
                compression="jpeg",
                compressionargs={"level": 85},
                resolution=(1e4 / (mpp * step),) * 2,
                resolutionunit="CENTIMETER",
                subfiletype=int(step > 1),
                description="Simulated by Coverslip. Not a real slide.",
                metadata=None,
            )
