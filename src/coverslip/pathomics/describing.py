"""The features of every tile of a slide."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, TypeVar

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

Result = TypeVar("Result")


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
    features = np.full((len(tiles), len(feature_names(families))), np.nan, np.float32)
    rows = measure_tiles(slide, tiles, nuclei, partial(describe_tile, families=families), stains=stains, ranges=ranges)
    for done, (index, row) in enumerate(rows, 1):
        if row is not None:
            features[index] = row
        on_progress(done / len(tiles))
    return features


def measure_tiles(
    slide: Slide,
    tiles: Tiles,
    nuclei: Nuclei,
    measure: Callable[[Tile], Result],
    *,
    stains: Stains,
    ranges: Mapping[str, tuple[float, float]] | None = None,
) -> Iterator[tuple[int, Result | None]]:
    """Each tile's index and `measure` of it, or None if it cannot be read. They come in the slide's reading order."""
    from coverslip.runtime import map_threads
    from coverslip.slides import UnreadableRegion

    viewer, side, limits = Viewer(slide, nuclei, tiles.side), tiles.side * slide.mpp, checked_ranges(ranges or {})

    def measured(index: int) -> tuple[int, Result | None]:
        try:
            view = viewer.view(tiles.coords[index])
        except UnreadableRegion as error:
            log.warning("The tile at %s has no pathomic features: %s", tiles.coords[index].tolist(), error)
            return index, None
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
        return index, measure(tile)

    return map_threads(measured, slide.reading_order(tiles.coords, tiles.side))
