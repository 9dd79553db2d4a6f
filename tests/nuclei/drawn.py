"""Nuclei and images with a known answer."""

import cv2
import numpy as np
from shapely import MultiPolygon, box

from coverslip.nuclei.stars import Stars


def random_stars(count, extent, seed=0):
    """Lumpy polygons of about 7 px radius at whole pixels, with distinct scores."""
    random = np.random.default_rng(seed)
    angles = np.linspace(0, 2 * np.pi, 32, endpoint=False)
    lobes = random.uniform(0, 0.4, (count, 1)) * np.cos(2 * angles + random.uniform(0, 6, (count, 1)))
    rays = random.uniform(4, 10, (count, 1)) * (1 + lobes + random.uniform(-0.1, 0.1, (count, 32)))
    points = random.integers(0, extent, (count, 2)).astype(float)
    return Stars(points, rays.astype(np.float32), random.random(count), random.integers(-1, 3, count).astype(np.int8))


def stained_discs(side, mpp=0.5, seed=0):
    """Purple discs of 4 µm radius on pink, about 17 µm apart: RGB pixels, a label image and the centres."""
    random = np.random.default_rng(seed)
    ticks = np.arange(10 / mpp, side - 10 / mpp, 17 / mpp)
    centres = np.stack(np.meshgrid(ticks, ticks), axis=-1).reshape(-1, 2)
    centres = (centres + random.uniform(-3 / mpp, 3 / mpp, centres.shape)).astype(int)
    labels = np.zeros((side, side), np.uint16)
    for label, centre in enumerate(centres.tolist(), 1):
        cv2.circle(labels, centre, round(4 / mpp), label, cv2.FILLED)
    pixels = np.where(labels[..., None] > 0, (85, 50, 130), (230, 175, 205)) + random.normal(0, 10, (side, side, 1))
    return cv2.GaussianBlur(pixels.clip(0, 255).astype(np.uint8), (0, 0), 0.4 / mpp), labels, centres + 0.5


def rectangle(*bounds):
    return MultiPolygon([box(*bounds)])
