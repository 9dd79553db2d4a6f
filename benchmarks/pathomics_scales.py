"""How well the features of real tissue agree between a 40× scan and the same scan halved, with the same outlines.

COVERSLIP_DATA=... python benchmarks/pathomics_scales.py
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from pathomics_speed import whole_image
from PIL import Image
from sources import annotated_images

from coverslip.nuclei import import_nuclei
from coverslip.pathomics import describe_slide, dictionary
from coverslip.slides import open_slide
from coverslip.tissue.stain import estimate_stains


def described(slide, nuclei):
    tiles = whole_image(slide)
    return describe_slide(slide, tiles, nuclei, stains=estimate_stains(slide, tiles))[0]


def at_both_scales(image, labels, scratch):
    Image.open(image).reduce(2).save(scratch / "half.png", compress_level=0)
    with open_slide(image, mpp=0.25) as full, open_slide(scratch / "half.png", mpp=0.5) as half:
        nuclei = import_nuclei(labels, full)
        halved = replace(nuclei, vertices=nuclei.vertices / 2, centres=nuclei.centres / 2)
        return described(full, nuclei), described(half, halved)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        pairs = [at_both_scales(image, labels, Path(folder)) for image, labels in annotated_images()]
    full, half = (pd.DataFrame(np.array(rows, float)) for rows in zip(*pairs, strict=True))
    table = pd.DataFrame(dictionary()).assign(difference_in_sd=(full - half).abs().mean() / full.std())
    table["correlation"] = full.loc[:, (full.std() > 0) & (full.count() >= 10)].corrwith(half)
    table["of_pixels"] = table.name.str.contains("intensity|saliency|texture|fedeg")
    print(f"{len(pairs)} images; medians over features")
    print(table.groupby(["of_pixels", "family"])[["correlation", "difference_in_sd"]].median().round(2))
