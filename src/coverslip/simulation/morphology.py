"""How the nuclei of one kind of tissue look."""

from dataclasses import dataclass

import cv2
import numpy as np


@dataclass(frozen=True, kw_only=True)
class Morphology:
    apart: float
    """µm between neighbours."""
    radius: float
    """µm."""
    spread: float
    """The SD of the radius's logarithm."""
    elongation: float
    """The greatest ratio of length to width."""
    darkness: float
    """0 to 210."""


STROMA = Morphology(apart=21, radius=2.6, spread=0.12, elongation=2.6, darkness=150)
LOW_GRADE = Morphology(apart=13, radius=3.2, spread=0.07, elongation=1.15, darkness=135)
HIGH_GRADE = Morphology(apart=13, radius=4.9, spread=0.18, elongation=1.4, darkness=190)
SPINDLED = Morphology(apart=14, radius=3.8, spread=0.1, elongation=3.2, darkness=165)
SMALL_CELL = Morphology(apart=9, radius=2.7, spread=0.08, elongation=1.3, darkness=205)


def draw_nuclei(canvas: np.ndarray, where: np.ndarray, kind: Morphology, rng: np.random.Generator, mpp: float) -> None:
    """Paint each nucleus's darkness on a square canvas, with its centre in the mask `where`."""
    apart = kind.apart / mpp
    steps = np.arange(0, len(canvas), apart)
    centres = np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2)
    centres = (centres + rng.uniform(-0.27, 0.27, centres.shape) * apart).clip(0, len(canvas) - 1).astype(int)
    for x, y in centres[where[centres[:, 1], centres[:, 0]]].tolist():
        width = 2 * kind.radius / mpp * rng.lognormal(0, kind.spread)
        ratio = rng.uniform(1, kind.elongation) ** 0.5
        shape = (x, y), (width * ratio, width / ratio), rng.uniform(0, 180)
        cv2.ellipse(canvas, shape, (kind.darkness * rng.uniform(0.8, 1.2),), -1, cv2.LINE_AA)
