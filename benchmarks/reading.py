"""Reading 128 µm tiles as a network's 224 px input on one core, beside OpenSlide's `read_region`."""

import sys
import time

import numpy as np
import openslide
import torch
from PIL import Image
from torchvision import transforms

from coverslip import open_slide
from coverslip.tissue import find_tissue, tile_grid

TILES = 1000
FINISHES = {
    "Pillow": lambda image: np.asarray(image.resize((224, 224), Image.Resampling.BILINEAR)),
    "Pillow and torchvision": transforms.Compose(
        [transforms.Resize(224), transforms.ToTensor(), transforms.Normalize(0.5, 0.25)]
    ),
}


def ours(path, coords, side):
    with open_slide(path) as slide:
        for x, y in coords[slide.reading_order(coords, side)].tolist():
            slide.read(x, y, side, side, size=(224, 224))


def theirs(path, coords, side, finish):
    with openslide.OpenSlide(path) as handle:
        for xy in coords.tolist():
            finish(handle.read_region(xy, 0, (side, side)).convert("RGB"))


def rate(read, path, tiles, *more):
    began = time.process_time()
    read(path, tiles.coords, tiles.side, *more)
    return len(tiles) / (time.process_time() - began)


def main(path):
    torch.set_num_threads(1)
    with open_slide(path) as slide:
        tiles = tile_grid(find_tissue(slide).usable, side=128, mpp=slide.mpp).take(slice(TILES))
    for name, finish in FINISHES.items():
        fast, plain = rate(ours, path, tiles), rate(theirs, path, tiles, finish)
        print(f"read_region with {name}: {plain:.0f} tiles per CPU second. Coverslip: {fast:.0f}, {fast / plain:.2f}×")


if __name__ == "__main__":
    main(sys.argv[1])
