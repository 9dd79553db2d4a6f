"""The unit of work that measures the glossary on a few tiles of one slide."""

from dataclasses import dataclass

import numpy as np
import shapely

from coverslip.cohort.fingerprints import slide_fingerprint
from coverslip.outcomes.outcome import Arrays
from coverslip.pathomics.describing import measure_tiles
from coverslip.pathomics.glossary import glossary, in_words
from coverslip.slides import reopen_slide
from coverslip.store import versions
from coverslip.store.contents import SlideEntry
from coverslip.store.keys import checksum, digest
from coverslip.study.cells import nuclei_of
from coverslip.tissue import Tiles, read_tissue
from coverslip.tissue.stain import estimate_stains


@dataclass(frozen=True, eq=False)
class ChosenTiles:
    entry: SlideEntry
    coords: np.ndarray
    side: float
    raises: np.ndarray
    """Whether each tile raises the prediction. The others lower it."""

    @property
    def key(self) -> str:
        entry = self.entry
        stored = [path and path.is_file() and checksum(path) for path in (entry.nuclei, entry.tissue)]
        files = entry.path and entry.path.exists() and slide_fingerprint(entry.path), stored
        return digest(
            versions.VOCABULARY, [word.feature for word in glossary()], files, entry.mpp, self.coords, self.side
        )


def measure_chosen(chosen: ChosenTiles) -> Arrays:
    entry, coords, side = chosen.entry, chosen.coords.round().astype(np.int64), round(chosen.side)
    assert entry.path
    assert entry.nuclei
    boxes = shapely.box(*coords.T, *(coords + side).T)
    cover = shapely.area(shapely.intersection(boxes, read_tissue(entry.tissue)) if entry.tissue else boxes) / side**2
    tiles = Tiles(coords, side, cover.astype(np.float32))
    values = np.full((len(tiles), len(glossary())), np.nan, np.float32)
    with reopen_slide(entry.path, entry.mpp) as slide:
        nuclei = nuclei_of(entry.nuclei, tiles, slide.mpp)
        for index, row in measure_tiles(slide, tiles, nuclei, in_words, stains=estimate_stains(slide, tiles)):
            if row is not None:
                values[index] = row
    return {"values": values}
