"""Shape and texture beside HistomicsTK, and the whole way from a slide to all families.

COVERSLIP_DATA=... COVERSLIP_HISTOMICS_PYTHON=... python benchmarks/pathomics_speed.py peer
COVERSLIP_DATA=... python benchmarks/pathomics_speed.py slide [--slide FILE]

`peer` gives both tools the same MoNuSeg images and annotated nuclei, and counts CPU seconds, warm. Coverslip's time
includes normalising the stain, painting the outlines and summarising; HistomicsTK is handed its label image and
separated stains. `slide` runs on a mosaic of MoNuSeg's training images in a JPEG-tiled TIFF, or on `--slide`.
"""

import argparse
import os
import resource
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np

PEER_IMAGES = 4


def annotated_images():
    """MoNuSeg's training images at 40×, each with its label image."""
    folder = Path(os.environ["COVERSLIP_DATA"], "monuseg/train")
    images = [file for file in sorted((folder / "images").iterdir()) if "-HE-" not in file.name]
    return [(file, folder / f"labels/{file.stem}.png") for file in images]


def whole_image(slide):
    from coverslip.tissue import Tiles

    return Tiles(np.zeros((1, 2), np.int64), max(slide.size), np.ones(1, np.float32))


def peer_sample():
    images = annotated_images()
    return images[:: len(images) // PEER_IMAGES][:PEER_IMAGES]


def time_histomics():
    """Runs in the peer's interpreter."""
    from histomicstk.features import compute_nuclei_features
    from histomicstk.preprocessing.color_deconvolution import color_deconvolution
    from PIL import Image

    count = seconds = 0
    for image, label_file in peer_sample():
        vectors = np.array([(0.65, 0.70, 0.29), (0.07, 0.99, 0.11), (0, 0, 0)]).T
        stains = color_deconvolution(np.asarray(Image.open(image)), vectors).Stains
        labels, start = np.asarray(Image.open(label_file)).astype(int), time.process_time()
        table = compute_nuclei_features(labels, stains[..., 0], stains[..., 1])
        count, seconds = count + len(table), seconds + time.process_time() - start
    print(count, seconds)


def compare_with_peer():
    from coverslip.nuclei import import_nuclei
    from coverslip.pathomics import describe_slide
    from coverslip.slides import open_slide
    from coverslip.tissue.stain import estimate_stains

    families, count, seconds = ("shape", "nuclear_texture", "cytoplasm_texture"), 0, 0
    for image, labels in peer_sample():
        with open_slide(image, mpp=0.25) as slide:
            nuclei, tiles, runs = import_nuclei(labels, slide), whole_image(slide), []
            stains = estimate_stains(slide, tiles)
            for _ in range(6):
                start = time.process_time()
                describe_slide(slide, tiles, nuclei, stains=stains, families=families)
                runs.append(time.process_time() - start)
        count, seconds = count + len(nuclei), seconds + np.median(runs[1:])
    print(f"Coverslip:   {count:,} nuclei, {count / seconds:,.0f} per CPU second")
    command = [os.environ["COVERSLIP_HISTOMICS_PYTHON"], "-W", "ignore", __file__, "histomics"]
    one_thread = os.environ | {"OMP_NUM_THREADS": "1"}
    theirs, their_seconds = map(float, subprocess.check_output(command, env=one_thread).split()[-2:])
    print(f"HistomicsTK: {theirs:,.0f} nuclei, {theirs / their_seconds:,.0f} per CPU second")
    print(f"Ratio:       {count / seconds / (theirs / their_seconds):.0f}×")


def slide_to_features(path):
    """Wall and CPU seconds of each step, the area of tissue, and the number of nuclei."""
    from coverslip.nuclei import load_model, segment_slide
    from coverslip.pathomics import TILE_SIDE, describe_slide
    from coverslip.slides import open_slide
    from coverslip.tissue import find_tissue, tile_grid
    from coverslip.tissue.stain import estimate_stains

    steps = {}

    @contextmanager
    def step(name):
        wall, cpu = time.perf_counter(), time.process_time()
        yield
        steps[name] = np.array([time.perf_counter() - wall, time.process_time() - cpu])

    with open_slide(path, mpp=0.25) as slide:
        with step("tissue"):
            tissue = find_tissue(slide).usable
            tiles = tile_grid(tissue, side=TILE_SIDE, mpp=slide.mpp)
        with step("nuclei"):
            nuclei = segment_slide(slide, tissue, load_model())
        with step("stains"):
            stains = estimate_stains(slide, tiles)
        with step("all families"):
            describe_slide(slide, tiles, nuclei, stains=stains)
        return steps, tissue.area * slide.mpp**2 / 1e6, len(nuclei)


def time_slide(path):
    slide_to_features(annotated_images()[0][0])  # Loads the network and the kernels.
    steps, mm2, count = slide_to_features(path)
    print(f"{mm2:.1f} mm², {count / mm2:,.0f} nuclei per mm². Seconds per mm², wall and CPU:")
    for name, seconds in (steps | {"total": sum(steps.values())}).items():
        print("{:14}{:6.2f}{:6.2f}".format(name, *seconds / mm2))
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("peer", "slide", "histomics"), metavar="{peer,slide}")
    parser.add_argument("--slide", type=Path)
    options = parser.parse_args()
    if options.what == "histomics":
        time_histomics()
    elif options.what == "peer":
        compare_with_peer()
    else:
        from nuclei_speed import write_mosaic

        with tempfile.TemporaryDirectory() as scratch:
            time_slide(options.slide or write_mosaic(Path(scratch, "mosaic.tif")))
