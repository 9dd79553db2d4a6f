"""Slide files in the layouts that scanners and converters write."""

import functools

import cv2
import numpy as np
import tifffile

from coverslip.simulation.slides import simulate_tissue


@functools.cache
def tissue(grade=0.5, side_um=400, seed=0):
    return simulate_tissue(grade, np.random.default_rng(seed), side_um=side_um)


def shrunk(pixels, step):
    return cv2.resize(pixels, (pixels.shape[1] // step, pixels.shape[0] // step), interpolation=cv2.INTER_AREA)


def write_aperio(path, pixels, mpp=0.5, steps=(1, 4), objective=20):
    """RGB JPEG tiles of 240 px, a thumbnail second, and a label last."""
    description = f"Aperio Image Library v12\n(240x240) JPEG/RGB Q=90|AppMag = {objective}|MPP = {mpp}"
    common = {"photometric": "rgb", "metadata": None, "description": description}
    jpeg = {"compression": "jpeg", "compressionargs": {"level": 90, "outcolorspace": "rgb"}, "subsampling": (1, 1)}
    path.parent.mkdir(parents=True, exist_ok=True)
    with tifffile.TiffWriter(path) as writer:
        for step in steps:
            writer.write(shrunk(pixels, step), tile=(240, 240), **jpeg, **common)
            if step == 1:
                writer.write(shrunk(pixels, 8), **common)
        label = common | {"description": "Aperio Image Library v12\nlabel 50x50"}
        writer.write(np.zeros((50, 50, 3), np.uint8), subfiletype=1, **label)
    return path


def damage_tiles(path, indices):
    with tifffile.TiffFile(path) as file:
        spans = [(file.pages[0].dataoffsets[index], file.pages[0].databytecounts[index]) for index in indices]
    with path.open("r+b") as file:
        for offset, count in spans:
            file.seek(offset + count // 2)
            file.write(b"\xff\xd9" * (count // 4))
