"""StarDist's percentile scaling, fixed once per slide so that neighbouring blocks agree."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

# Networks take bytes, and the scaling does not clip: these stand for 0 and 1, with room left on both sides.
BLACK_LEVEL, WHITE_LEVEL = 48, 224


def stretch_table(sample: NDArray[np.uint8], percentiles: tuple[float, float]) -> NDArray[np.uint8]:
    """A 256×1×3 look-up table that takes each channel's percentiles in N×3 pixels to the black and white levels."""
    low, high = np.percentile(sample, percentiles, axis=0)
    scaled = (np.arange(256)[:, None, None] - low) / np.maximum(high - low, 1)
    return np.rint(BLACK_LEVEL + scaled * (WHITE_LEVEL - BLACK_LEVEL)).clip(0, 255).astype(np.uint8)
