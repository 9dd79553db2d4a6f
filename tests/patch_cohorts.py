"""Bags of patches with a known answer."""

import cv2
import numpy as np

from coverslip.cohort.bags import Bag
from coverslip.cohort.samples import Samples
from coverslip.store.features import describe, write_features


def write_patches(path, patches):
    coords = np.arange(len(patches))[:, None] * (256, 0)
    about = {"name": "patches", "settings": "{}"}
    write_features(path, patches.reshape(len(patches), -1), coords, about=about, geometry={})
    return describe(path)


def patch_samples(folder, stacks):
    """A sample for each stack of patches."""
    ids = np.array([f"P{index}" for index in range(len(stacks))])
    bags = [Bag(((write_patches(folder / f"{name}.h5", own),),)) for name, own in zip(ids, stacks, strict=True)]
    return Samples(ids, ids, ids, np.empty((len(ids), 0)), {"patches": bags})


def dotted(rng, dots, side=256):
    """Noisy pink with this many dark discs."""
    pixels = rng.normal((225, 160, 200), 12, (side, side, 3)).clip(0, 255).astype(np.uint8)
    for centre in rng.integers(0, side, (dots, 2)).tolist():
        cv2.circle(pixels, centre, 10, (70, 40, 120), -1)
    return pixels
