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


def empty_tiles(path, page, indices):
    """Give these tiles a length of zero."""
    with tifffile.TiffFile(path, mode="r+") as file:
        counts = file.pages[page].tags["TileByteCounts"]
        counts.overwrite([0 if index in indices else count for index, count in enumerate(counts.value)])
    return path


def write_channels(path, pixels, **channels):
    """An OME-TIFF at 0.5 µm/px with a page for each channel. `channels` are their attributes, such as `Name`."""
    metadata = {"axes": "CYX", "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5, "Channel": channels}
    tifffile.imwrite(path, pixels.transpose(2, 0, 1), photometric="minisblack", tile=(128, 128), metadata=metadata)
    return path


def label_picture(paper=(235, 232, 225), ink=(25, 25, 30), side=384):
    """A photograph of a printed label."""
    pixels = np.full((384, 384, 3), paper, np.uint8)
    for line, text in enumerate(["DOE, Jane", "b. 1961-04-17", "S24-10577 A2"]):
        cv2.putText(pixels, text, (20, 80 + 70 * line), cv2.FONT_HERSHEY_SIMPLEX, 1.2, ink, 2, cv2.LINE_AA)
    noisy = pixels + np.random.default_rng(0).normal(0, 3, pixels.shape)
    return cv2.resize(noisy.clip(0, 255).astype(np.uint8), (side, side), interpolation=cv2.INTER_AREA)


def macro_picture():
    """A photograph of a whole glass slide: its label, and a section."""
    pixels = np.full((384, 1152, 3), 243, np.uint8)
    pixels[:, :384] = label_picture()
    pixels[40:340, 600:900] = cv2.resize(tissue(), (300, 300), interpolation=cv2.INTER_AREA)
    return pixels
