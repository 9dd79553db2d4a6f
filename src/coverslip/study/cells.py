"""The stored nuclei of some tiles of a slide."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import scipy

from coverslip.pathomics.reading import MAX_MARGIN
from coverslip.tissue import Tiles

if TYPE_CHECKING:
    from coverslip.nuclei import Nuclei


def nuclei_of(path: Path, tiles: Tiles, mpp: float) -> "Nuclei":
    """The tiles' own, and the neighbours that bear on how those are measured. Other row groups are never decoded."""
    from coverslip.nuclei import Nuclei
    from coverslip.nuclei.parquet import read_centres, stream_nuclei

    tree, reach = scipy.spatial.cKDTree(tiles.coords + tiles.side / 2), tiles.side / 2 + MAX_MARGIN / mpp

    def is_near(centres: np.ndarray) -> np.ndarray:
        return np.isfinite(tree.query(centres, p=np.inf, distance_upper_bound=reach)[0])

    groups = [group for group, (centres, _) in enumerate(read_centres(path)) if is_near(centres).any()]
    return Nuclei.concatenate([part.take(is_near(part.centres)) for part in stream_nuclei(path, groups)])
