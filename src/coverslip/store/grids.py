"""Where the tiles of a feature file lie, whichever tool wrote it."""

from pathlib import Path

import h5py
import numpy as np


def read_grid(path: Path, mpp: float | None) -> tuple[np.ndarray, float]:
    """The tiles' top-left corners and their side, in level-0 pixels. The file must have coordinates."""
    with h5py.File(path, "r", locking=False) as file:
        coords, stated, root = file["coords"][:, :2], dict(file["coords"].attrs), dict(file.attrs)
    if root.get("unit") == "um":  # STAMP. With no slide to draw on, any scale will do.
        return coords / (mpp or 1), float(root["tile_size_um"]) / (mpp or 1)
    if side := stated.get("patch_size_level0", stated.get("patch_size") if stated.get("patch_level") == 0 else None):
        return coords, float(side)
    # CLAM's feature files state no size, but the commonest step between neighbours in a row or a column gives it.
    steps = np.concatenate([np.diff(coords[np.lexsort(coords.T[::way])], axis=0) for way in (1, -1)])
    sizes, counts = np.unique(np.abs(steps[(steps == 0).sum(1) == 1].sum(1)), return_counts=True)
    return coords, float(sizes[counts.argmax()]) if len(sizes) else 256.0
