"""H&E-like slides in which the grade of the tumour can be seen in its nuclei."""

from pathlib import Path

import cv2
import numpy as np
import tifffile

from coverslip.store.atomic import replacing

_HAEMATOXYLIN, _EOSIN = np.array([0.65, 0.70, 0.29]), np.array([0.12, 0.85, 0.30])
_GLASS = 244
_LEVELS = (1, 4, 16)


def simulate_tissue(grade: float, rng: np.random.Generator, *, side_um: float = 640, mpp: float = 0.5) -> np.ndarray:
    """A piece of tissue on glass. From `grade` 0 to 1, more of its tumour has large, dark, crowded, uneven nuclei."""
    side = round(side_um / mpp)
    radius = np.hypot(*np.meshgrid(*[np.linspace(-1, 1, side, dtype=np.float32)] * 2))
    tissue = radius + 0.05 * _field(rng, side, 5) < 0.82
    tumour = tissue & (_field(rng, side, side_um / 70) > -0.25)
    worse = _field(rng, side, side_um / 150)
    high_grade = tumour & (worse < np.quantile(worse[::8, ::8][tumour[::8, ::8]], grade))
    eosin = tissue * (0.5 - 0.14 * tumour + 0.11 * _field(rng, side, side_um / 3) * (1.3 - 0.8 * tumour))
    haematoxylin = (0.05 * tissue + 0.1 * tumour).astype(np.float32)
    nuclei = np.zeros((side, side), np.uint8)
    # Where, µm apart, radius in µm, its spread, elongation, darkness.
    for kind in (
        (tissue & ~tumour, 21, 2.6, 0.12, 2.6, 150),
        (tumour & ~high_grade, 13, 3.2, 0.07, 1.15, 135),
        (high_grade, 13, 4.9, 0.18, 1.4, 190),
    ):
        _draw_nuclei(nuclei, rng, mpp, *kind)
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


def _draw_nuclei(
    canvas: np.ndarray,
    rng: np.random.Generator,
    mpp: float,
    where: np.ndarray,
    apart: float,
    radius: float,
    spread: float,
    elongation: float,
    darkness: int,
) -> None:
    steps = np.arange(0, len(canvas), apart / mpp)
    centres = np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2)
    centres = (centres + rng.uniform(-0.27, 0.27, centres.shape) * apart / mpp).clip(0, len(canvas) - 1).astype(int)
    for x, y in centres[where[centres[:, 1], centres[:, 0]]].tolist():
        width, ratio = 2 * radius / mpp * rng.lognormal(0, spread), rng.uniform(1, elongation) ** 0.5
        shape = (x, y), (width * ratio, width / ratio), rng.uniform(0, 180)
        cv2.ellipse(canvas, shape, (darkness * rng.uniform(0.8, 1.2),), -1, cv2.LINE_AA)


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
