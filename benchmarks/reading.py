"""Reading 128 µm tiles as 224 px arrays on one core, beside OpenSlide's `read_region` with Pillow."""

import sys
import time

import numpy as np
import openslide
from PIL import Image

from coverslip import open_slide
from coverslip.tissue import find_tissue, tile_grid

TILES = 1000


def rate(read, coords):
    began = time.process_time()
    for x, y in coords.tolist():
        read(x, y)
    return len(coords) / (time.process_time() - began)


def main(path):
    with open_slide(path) as slide:
        tiles = tile_grid(find_tissue(slide).usable, side=128, mpp=slide.mpp)
    coords, side, handle = tiles.coords[:TILES], tiles.side, openslide.OpenSlide(path)

    def plain(x, y):
        region = handle.read_region((x, y), 0, (side, side)).convert("RGB")
        return np.asarray(region.resize((224, 224), Image.Resampling.BILINEAR))

    for _ in range(3):
        with open_slide(path) as slide:
            ours = rate(
                lambda x, y: slide.read(x, y, side, side, size=(224, 224)), coords[slide.reading_order(coords, side)]
            )
        theirs = rate(plain, coords)
        print(f"read_region {theirs:.0f}, Coverslip {ours:.0f} tiles per CPU second: {ours / theirs:.2f}×")


if __name__ == "__main__":
    main(sys.argv[1])
