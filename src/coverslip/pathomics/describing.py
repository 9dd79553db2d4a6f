"""The features of every tile of a slide."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from coverslip.pathomics.catalogue import FAMILIES, describe_tile, feature_names
from coverslip.pathomics.families.diversity import checked_ranges
from coverslip.pathomics.reading import Viewer, grey_of
from coverslip.pathomics.tile import Tile

if TYPE_CHECKING:
    from coverslip.nuclei import Nuclei
    from coverslip.slides import Slide
    from coverslip.tissue import Tiles
    from coverslip.tissue.stain import Stains

log = logging.getLogger(__name__)


def describe_slide(
    slide: Slide,
    tiles: Tiles,
    nuclei: Nuclei,
    *,
    stains: Stains,
    on_progress: Callable[[float], None] = lambda share: None,
    families: Sequence[str] = FAMILIES,
    ranges: Mapping[str, tuple[float, float]] | None = None,
) -> np.ndarray:
    """Tiles × `feature_names(families)`, float32. An undefined value is NaN, as is the row of an unreadable tile.

    A nucleus belongs to the tile that holds its centre, and is measured whole. `on_progress` is given the share of
    tiles done. `ranges` replaces the limits of the diversity family's bins, by attribute.
    """
    from coverslip.runtime import map_threads
    from coverslip.slides import UnreadableRegion

    features = np.full((len(tiles), len(feature_names(families))), np.nan, np.float32)
    viewer, side, limits = Viewer(slide, nuclei, tiles.side), tiles.side * slide.mpp, checked_ranges(ranges or {})

    def describe(index: int) -> None:
        try:
            view = viewer.view(tiles.coords[index])
        except UnreadableRegion as error:
            log.warning("The tile at %s has no pathomic features: %s", tiles.coords[index].tolist(), error)
            return
        tile = Tile(
            outlines=view.outlines,
            centres=view.centres,
            types=nuclei.types[view.own],
            labels=view.labels,
            grey=grey_of(view.rgb),
            red=stains.red(view.rgb),
            corner=view.corner,
            side=side,
            tissue_mm2=float(tiles.cover[index]) * side**2 / 1e6,
            mpp=viewer.mpp,
            ranges=limits,
        )
        features[index] = describe_tile(tile, families)

    for done, _ in enumerate(map_threads(describe, slide.reading_order(tiles.coords, tiles.side)), 1):
        on_progress(done / len(tiles))
    return features
