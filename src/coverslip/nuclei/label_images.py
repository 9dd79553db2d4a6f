"""Reading label images: 0 is background, and each other value is one nucleus."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from coverslip.errors import InputError


def read_label_image(path: Path) -> NDArray[np.int32]:
    """The labels in a PNG or TIFF file, renumbered from 1 without gaps. A two-valued mask gives its pieces."""
    labels = _decoded(path)
    if labels is None:
        raise InputError(
            f"{path.name} cannot be read as a label image. Give a PNG or TIFF file of at most 2^30 pixels."
        )
    if labels.ndim != 2 or labels.dtype.kind not in "iu" or labels.min() < 0:
        raise InputError(
            f"{path.name} is not a label image. Save one channel of whole numbers: 0 for background, and one value for "
            "each nucleus."
        )
    inside = labels > 0
    numbered = np.zeros(labels.shape, np.int32)
    numbered[inside] = np.unique(labels[inside], return_inverse=True)[1] + 1
    if numbered.max() == 1:
        return cv2.connectedComponents(inside.view(np.uint8))[1].astype(np.int32, copy=False)
    return numbered


def _decoded(path: Path) -> np.ndarray | None:
    """Return the image in a file, if there is one. OpenCV cannot itself open a non-ASCII path on Windows."""
    try:
        return cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    except (OSError, cv2.error):
        return None
