"""Optical density, in which whatever lies on a section adds to the section's own stain."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from coverslip.tissue.glass import Section

_DENSITY = np.log(256 / np.arange(1, 257)).astype(np.float32)
_SURROUNDINGS_UM = 500


@dataclass(frozen=True, eq=False)
class Density:
    """How much of each colour is absorbed, in natural logarithms. Both stains absorb green the most."""

    red: np.ndarray
    green: np.ndarray
    blue: np.ndarray

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter((self.red, self.green, self.blue))

    @cached_property
    def least(self) -> np.ndarray:
        return np.minimum(np.minimum(self.red, self.green), self.blue)

    @cached_property
    def most(self) -> np.ndarray:
        return np.maximum(np.maximum(self.red, self.green), self.blue)


def density_of(section: Section) -> Density:
    """The density of each pixel."""
    return Density(*(cv2.LUT(plane, _DENSITY) for plane in (section.red, section.green, section.blue)))


def surroundings_of(section: Section) -> Density:
    """The median density of the half millimetre around each pixel."""
    height, width = section.red.shape
    shrink = max(2, _SURROUNDINGS_UM / 9 / section.mpp)
    size = max(1, round(width / shrink)), max(1, round(height / shrink))

    def median(plane: np.ndarray) -> np.ndarray:
        small = cv2.medianBlur(cv2.resize(plane, size, interpolation=cv2.INTER_AREA), 9)
        return cv2.resize(cv2.LUT(small, _DENSITY), (width, height))

    return Density(median(section.red), median(section.green), median(section.blue))
