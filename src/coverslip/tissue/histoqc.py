"""Masks made by HistoQC, or by any tool that writes an image in which white is usable."""

from pathlib import Path

import numpy as np
from PIL import Image

from coverslip.errors import InputError
from coverslip.slides import Overview, Slide

MAX_MASK_PIXELS = 80_000_000


def histoqc_mask(folder: Path, slide_path: Path) -> Path:
    """The slide's `_mask_use.png` in a HistoQC output folder, or in a flat folder of such files."""
    name = f"{slide_path.name}_mask_use.png"
    for path in (folder / slide_path.name / name, folder / name):
        if path.is_file():
            return path
    raise InputError(
        f"{slide_path.name} has no HistoQC mask: {folder.name}/{slide_path.name}/{name} does not exist. "
        "Run HistoQC on this slide, under this file name."
    )


def read_mask(path: Path, slide: Slide, overview: Overview) -> np.ndarray:
    """A mask of the scanned bounds or of the whole image, whichever its shape fits, on the overview's pixels."""
    mask = _read_image(path)
    height, width = mask.shape
    frames = (slide.bounds, (0, 0, *slide.size))
    x, y, frame_width, frame_height = min(frames, key=lambda frame: abs(frame[2] / frame[3] - width / height))
    step_x, step_y = frame_width / width, frame_height / height
    if abs(step_x / step_y - 1) > 0.01 + 2 / min(width, height):
        raise InputError(
            f"{path.name} is {width} × {height} px, which is not the shape of its slide "
            f"({frame_width} × {frame_height}). Supply a mask of this whole slide."
        )
    # Each overview pixel takes the mask pixel under its centre.
    rows, columns = (np.arange(length) + 0.5 for length in overview.scanned.shape)
    rows = ((overview.y - y + rows * overview.scale) / step_y).astype(int).clip(0, height - 1)
    columns = ((overview.x - x + columns * overview.scale) / step_x).astype(int).clip(0, width - 1)
    return (mask[np.ix_(rows, columns)] > mask.max() // 2) & overview.scanned


def _read_image(path: Path) -> np.ndarray:
    try:
        with Image.open(path) as image:
            if image.width * image.height > MAX_MASK_PIXELS:
                raise ValueError(f"it has over {MAX_MASK_PIXELS:,} pixels")
            return np.asarray(image.convert("L"))
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        cause = str(error).replace(str(path), path.name)  # Pillow quotes the whole path, and reasons reach the report.
        raise InputError(
            f"{path.name} is not a usable mask: {cause}. Supply a PNG at about 1.25×, white where usable."
        ) from error
