"""Segmentation with suppression, per mm², beside the `stardist` package on the same tissue and cores.

COVERSLIP_DATA=... COVERSLIP_STARDIST_PYTHON=... python benchmarks/nuclei_speed.py [--slide FILE]

The tissue is a mosaic of MoNuSeg's training images in a JPEG-tiled TIFF, or the middle of `--slide`. Coverslip's time
includes reading the slide; StarDist's does not. StarDist runs the network of `2D_versatile_he` with random weights,
which take the same time, and then suppresses the candidates that Coverslip's network gives above its threshold. Those
are on a grid a quarter as dense as its own, which favours it. Both are timed warm, and the best run counts.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

SIDE_UM, PEER_SIDE_PX, MPP = 2160, 1536, 0.25


def timed(function, mm2, repeats=2):
    """Wall and CPU seconds per mm², after one warm-up."""
    runs = []
    for _ in range(repeats + 1):
        wall, cpu = time.perf_counter(), time.process_time()
        function()
        runs.append((time.perf_counter() - wall, time.process_time() - cpu))
    return np.min(runs[1:], axis=0) / mm2


def time_stardist(folder):
    """Runs in the peer's interpreter."""
    from csbdeep.utils import normalize
    from stardist.models import Config2D, StarDist2D
    from stardist.nms import non_maximum_suppression

    given = dict(np.load(folder / "given.npz"))
    model = StarDist2D(Config2D(n_rays=32, grid=(2, 2), n_channel_in=3), basedir=None)
    mm2 = (PEER_SIDE_PX * MPP / 1000) ** 2
    network = timed(lambda: model.predict(normalize(given["pixels"], 1, 99.8, axis=(0, 1))), mm2)
    settings = {"grid": (4, 4), "prob_thresh": 0.692478, "nms_thresh": 0.3}
    suppression = timed(lambda: non_maximum_suppression(given["rays"], given["probability"], **settings), mm2)
    (folder / "times.json").write_text(json.dumps([network.tolist(), suppression.tolist()]))


def write_mosaic(path):
    import tifffile
    from PIL import Image

    files = sorted(Path(os.environ["COVERSLIP_DATA"], "monuseg/train/images").iterdir())
    images = np.stack([np.asarray(Image.open(file))[:960, :960] for file in files if "-HE-" not in file.name])
    across = round(SIDE_UM / MPP / 960)
    picks = np.random.default_rng(0).permutation(across**2).reshape(across, across) % len(images)
    mosaic = np.vstack([np.hstack(images[row]) for row in picks])
    resolution = {"resolution": (1e4 / MPP, 1e4 / MPP), "resolutionunit": "CENTIMETER"}
    tifffile.imwrite(path, mosaic, tile=(240, 240), compression="jpeg", photometric="rgb", **resolution)
    return path


def compare(path, folder):
    from scipy.special import expit
    from shapely import MultiPolygon, box

    from coverslip.nuclei import load_model, segment_slide
    from coverslip.runtime import load_network
    from coverslip.slides import open_slide

    model, counts = load_model(), []
    with open_slide(path) as slide:
        side, span = round(SIDE_UM / slide.mpp), PEER_SIDE_PX * MPP / slide.mpp
        x, y = (np.array(slide.size) - side) // 2
        pixels = slide.read(x, y, span, span, size=(PEER_SIDE_PX, PEER_SIDE_PX))
        output = load_network(model.network)(slide.read(x, y, span, span, size=model.network.size)[None])[0]

    def segment():
        with open_slide(path) as slide:  # Opened afresh, so that no stored tile is cached.
            counts.append(len(segment_slide(slide, MultiPolygon([box(x, y, x + side, y + side)]), model)))

    mm2 = (SIDE_UM / 1000) ** 2
    ours = timed(segment, mm2)
    print(f"{mm2:.1f} mm², {counts[0] / mm2:,.0f} nuclei per mm². Seconds per mm², wall and CPU:")
    print("Coverslip: reading, network, suppression {:8.2f} {:8.2f}".format(*ours))
    np.savez(folder / "given.npz", pixels=pixels, probability=expit(output[..., 0]), rays=2 * output[..., 1:33].clip(0))
    subprocess.run([os.environ["COVERSLIP_STARDIST_PYTHON"], __file__, "--peer", folder], check=True, stdout=sys.stderr)
    network, suppression = np.array(json.loads((folder / "times.json").read_text()))
    print("StarDist: network                        {:8.2f} {:8.2f}".format(*network))
    print("StarDist: suppression                    {:8.2f} {:8.2f}".format(*suppression))
    print("Ratio                                    {:7.1f}× {:7.1f}×".format(*(network + suppression) / ours))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slide", type=Path)
    parser.add_argument("--peer", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peer:
        time_stardist(options.peer)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            compare(options.slide or write_mosaic(Path(scratch, "mosaic.tif")), Path(scratch))
