"""Scores a nuclei model on the test splits of MoNuSeg and BRCA-M2C, through the path that slides take.

COVERSLIP_DATA=... python benchmarks/nuclei_accuracy.py [--model NAME_OR_FOLDER] [--table CSV] [--perturb]
"""

import argparse
import os
import tempfile
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from nuclei_data import write_tables
from PIL import Image
from shapely import MultiPolygon, box

from coverslip.nuclei import BUILT_IN, load_model, segment_slide
from coverslip.nuclei.scoring import Matches
from coverslip.nuclei.training.examples import read_examples
from coverslip.nuclei.training.predictions import match_example, summarise
from coverslip.slides import open_slide


def with_density(factor):
    return lambda pixels, mpp: ((255 * (pixels / 255) ** np.array(factor)).round().astype(np.uint8), mpp)


UNCHANGED = {"as published": lambda pixels, mpp: (pixels, mpp)}
PERTURBATIONS = {
    "half the stain": with_density(0.5),
    "1.5 times the stain": with_density(1.5),
    "blue cast": with_density((1.25, 1, 0.75)),
    "blur of 0.5 µm": lambda pixels, mpp: (cv2.GaussianBlur(pixels, (0, 0), 0.5 / mpp), mpp),
    "scale 20% too small": lambda pixels, mpp: (pixels, mpp * 0.8),
    "scale 20% too large": lambda pixels, mpp: (pixels, mpp * 1.2),
}


def score(examples, model, change, folder):
    """Scores pooled over nuclei, and the outline scores averaged over images too."""
    totals, outlines = defaultdict(Matches), []
    for example in examples:
        pixels, mpp = change(example.pixels, example.mpp)
        Image.fromarray(pixels).save(folder / "image.png", compress_level=0)
        with open_slide(folder / "image.png", mpp=mpp) as slide:
            nuclei = segment_slide(slide, MultiPolygon([box(0, 0, *slide.size)]), model)
        for name, matches in match_example(example, nuclei).items():
            totals[name] += matches
            if name == "outline":
                outlines.append({"outline_f1_by_image": matches.f1, "pq_by_image": matches.panoptic_quality})
    return summarise(totals) | pd.DataFrame(outlines).mean().to_dict()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=BUILT_IN)
    parser.add_argument("--table", type=Path, help="score this table's validation rows instead")
    parser.add_argument("--perturb", action="store_true", help="also with changed stain, focus and scale")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if options.table:
            examples = [example for example in read_examples(options.table) if example.validation]
        else:
            write_tables(Path(os.environ["COVERSLIP_DATA"]), folder)
            examples = read_examples(folder / "test.csv")
        model, changes = load_model(options.model), UNCHANGED | (PERTURBATIONS if options.perturb else {})
        rows = {name: score(examples, model, change, folder) for name, change in changes.items()}
    print(pd.DataFrame(rows).T.round(3).to_string())
