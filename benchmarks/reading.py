"""Reading 128 µm tiles as a network's 224 px input on one core, beside `read_region` and each format's decoder."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import openslide
import tifffile
import torch
from measuring import cpu_seconds, figure
from PIL import Image
from sources import mosaic
from torchvision.transforms import Compose, Normalize, Resize, ToTensor

from coverslip import open_slide
from coverslip.tissue import find_tissue, tile_grid

TILES, SIDE, ACROSS = 1000, 512, 10
FINISHES = {
    "Pillow": lambda image: np.asarray(image.resize((224, 224), Image.Resampling.BILINEAR)),
    "Pillow and torchvision": Compose([Resize(224), ToTensor(), Normalize(0.5, 0.25)]),
}
TIFFS = {
    "YCbCr JPEG tiles in a TIFF": {"tile": (256, 256), "compression": "jpeg"},
    "JPEG 2000 tiles in a TIFF": {"tile": (256, 256), "compression": "jpeg2000", "compressionargs": {"level": 40}},
    "deflated tiles in an OME-TIFF": {"tile": (512, 512), "compression": "zlib", "ome": True},
    "LZW strips in a flat TIFF": {"compression": "lzw"},
}


def ours(path, coords):
    with open_slide(path, mpp=0.25) as slide:
        for x, y in coords[slide.reading_order(coords, SIDE)].tolist():
            slide.read(x, y, SIDE, SIDE, size=(224, 224))


def theirs(finish, path, coords):
    with openslide.OpenSlide(path) as handle:
        for xy in coords.tolist():
            finish(handle.read_region(xy, 0, (SIDE, SIDE)).convert("RGB"))


def beside_openslide(path):
    with open_slide(path) as slide:
        coords = tile_grid(find_tissue(slide).usable, side=128, mpp=slide.mpp).coords[:TILES]
    for name, finish in FINISHES.items():
        fast, plain = (TILES / cpu_seconds(partial(read, path, coords)) for read in (ours, partial(theirs, finish)))
        peer = f"`read_region` with {name}: {plain:.0f}"
        figure("Reading an Aperio slide", f"{fast:.0f} tiles per CPU second", peer, faster=fast / plain)


def beside_decoder(name, path, decode):
    coords = SIDE * np.mgrid[:ACROSS, :ACROSS].reshape(2, -1).T
    fast, floor = (len(coords) / cpu_seconds(read, 2) for read in (partial(ours, path, coords), partial(decode, path)))
    figure(f"Reading {name}", f"{fast:.0f}", f"Decoding alone: {floor:.0f}", over_floor=floor / fast)


def main(path, folder):
    torch.set_num_threads(1)
    beside_openslide(path)
    image = openslide.OpenSlide(path).read_region((2000, 2000), 0, (SIDE * ACROSS,) * 2).convert("RGB")
    for name, options in TIFFS.items():
        tifffile.imwrite(folder / "a.tif", np.asarray(image), photometric="rgb", **options)
        beside_decoder(name, folder / "a.tif", partial(tifffile.imread, maxworkers=1))
    for kind in ("PNG", "JPEG"):
        image.save(folder / kind, kind, compress_level=1)
        beside_decoder(f"a {kind} file", folder / kind, lambda file: Image.open(file).load())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(mosaic(30), Path(scratch))
