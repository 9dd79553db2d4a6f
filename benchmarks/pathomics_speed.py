"""Shape and texture beside HistomicsTK, each family, each step, and the whole way from a slide to all families.

COVERSLIP_HISTOMICS_PYTHON names an interpreter that has `histomicstk`. Both tools get the same MoNuSeg images and
annotated nuclei, and are timed warm. Coverslip's time includes normalising the stain, painting the outlines and
summarising; HistomicsTK is handed its label image and separated stains.
"""

import os
import subprocess
import tempfile
from functools import partial

import numpy as np
from measuring import COVERSLIP, cpu_seconds, figure, measure
from sources import annotated_images, mosaic, mosaic_mm2

from coverslip.nuclei import import_nuclei, load_model, segment_slide
from coverslip.pathomics import FAMILIES, TILE_SIDE, describe_slide
from coverslip.slides import open_slide
from coverslip.tissue import Tiles, find_tissue, tile_grid
from coverslip.tissue.stain import estimate_stains

PEER = """
import sys, time, numpy as np
from histomicstk.features import compute_nuclei_features
from histomicstk.preprocessing.color_deconvolution import color_deconvolution
from PIL import Image

count = seconds = 0
for image, labels in zip(sys.argv[1::2], sys.argv[2::2]):
    vectors = np.array([(0.65, 0.70, 0.29), (0.07, 0.99, 0.11), (0, 0, 0)]).T
    stains = color_deconvolution(np.asarray(Image.open(image)), vectors).Stains
    labels, began = np.asarray(Image.open(labels)).astype(int), time.process_time()
    count += len(compute_nuclei_features(labels, stains[..., 0], stains[..., 1]))
    seconds += time.process_time() - began
print(count / seconds)
"""


def whole_image(slide):
    return Tiles(np.zeros((1, 2), np.int64), max(slide.size), np.ones(1, np.float32))


def beside_histomics(sample):
    families, count, seconds = ("shape", "nuclear_texture", "cytoplasm_texture"), 0, 0
    for image, labels in sample:
        with open_slide(image, mpp=0.25) as slide:
            nuclei, tiles = import_nuclei(labels, slide), whole_image(slide)
            stains = estimate_stains(slide, tiles)
            seconds += cpu_seconds(partial(describe_slide, slide, tiles, nuclei, stains=stains, families=families), 4)
        count += len(nuclei)
    command = [os.environ["COVERSLIP_HISTOMICS_PYTHON"], "-W", "ignore", "-c", PEER, *np.ravel(sample)]
    theirs = float(subprocess.check_output(command, env=os.environ | {"OMP_NUM_THREADS": "1"}).split()[-1])
    ours = count / seconds
    figure(
        "Shape and texture", f"{ours:,.0f} nuclei per CPU second", f"HistomicsTK: {theirs:.0f}", faster=ours / theirs
    )


def by_step(path):
    with open_slide(path) as slide:
        found = find_tissue(slide)
        tiles, nuclei = (
            tile_grid(found.usable, side=TILE_SIDE, mpp=slide.mpp),
            segment_slide(slide, found.usable, load_model()),
        )
        stains = estimate_stains(slide, tiles)

    def cost(step, *given, **options):
        def afresh():  # So that no stored tile is cached.
            with open_slide(path) as slide:
                step(slide, *given, **options)

        return 1000 * cpu_seconds(afresh, 2) / found.area_mm2

    plain = cost(find_tissue, quality_control=False)
    figure("Finding tissue, and quality control", f"{plain:.0f} and {cost(find_tissue) - plain:.0f} CPU ms/mm²")
    alone = (f"`{own}` {cost(describe_slide, tiles, nuclei, stains=stains, families=[own]):.0f}" for own in FAMILIES)
    figure("Each family alone, with the reading and the attributes that it needs", f"CPU ms/mm²: {', '.join(alone)}")
    figure("All families together", f"{cost(describe_slide, tiles, nuclei, stains=stains):.0f} CPU ms/mm²")


def whole_command(across):
    with tempfile.TemporaryDirectory() as store:
        seconds, memory = measure(*COVERSLIP, "extract", mosaic(across), "--out", store, "--pathomics")
    mm2 = mosaic_mm2(across)
    figure(f"Slide to all families, {mm2:.0f} mm²", f"{seconds / mm2:.2f} s/mm², {memory:.1f} GB")


if __name__ == "__main__":
    beside_histomics(annotated_images()[::7])
    by_step(mosaic(12))
    whole_command(21)
    whole_command(65)
