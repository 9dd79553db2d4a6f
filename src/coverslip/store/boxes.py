"""Where a feature file's tiles lie."""

from pathlib import Path

import h5py
import numpy as np


def tile_boxes(path: Path) -> tuple[np.ndarray, float]:
    """The tiles' corners and side in level-0 pixels, from an HDF5 file that has `coords`.

    CLAM states a side only at the level that it read. Above level 0, the least step between tiles stands for it.
    """
    with h5py.File(path, "r", locking=False) as file:
        coords, about = file["coords"][:], dict(file["coords"].attrs)
    stated = about.get("patch_size_level0") or (about.get("patch_level") == 0 and about.get("patch_size"))
    along = np.diff(coords[np.lexsort(coords.T)], axis=0).astype(float)
    steps = np.abs(along[(along != 0).sum(1) == 1]).sum(1)
    return coords, float(stated or (steps.min() if len(steps) else 1))
