"""Segmentation with suppression, per mm², beside the `stardist` package on the same tissue and cores.

COVERSLIP_STARDIST_PYTHON names an interpreter that has `stardist`. The tissue is a mosaic. Coverslip's time
includes reading the slide; StarDist's does not. StarDist runs the network of `2D_versatile_he` with random weights,
which take the same time, and then suppresses the candidates that Coverslip's network gives above its threshold. Those
are on a grid a quarter as dense as its own, which favours it. Both are timed warm, and the best run counts.
"""

import json
import os
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np

SIDE_UM, PEER_SIDE_PX, MPP = 2160, 1536, 0.25


def timed(function, mm2, repeats=2):
    """Seconds per mm², after one warm-up."""
    return min(timeit.repeat(function, number=1, repeat=repeats + 1)[1:]) / mm2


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
    (folder / "times.json").write_text(json.dumps(network + suppression))


def compare(path, folder):
    from measuring import figure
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
    np.savez(folder / "given.npz", pixels=pixels, probability=expit(output[..., 0]), rays=2 * output[..., 1:33].clip(0))
    subprocess.run([os.environ["COVERSLIP_STARDIST_PYTHON"], __file__, folder], check=True, stdout=sys.stderr)
    theirs = json.loads((folder / "times.json").read_text())
    what = f"Outlining {counts[0] / mm2:,.0f} nuclei per mm²"
    figure(what, f"{ours:.2f} s/mm², with reading", f"StarDist: {theirs:.1f}", faster=theirs / ours)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        time_stardist(Path(sys.argv[1]))
    else:
        from sources import mosaic

        with tempfile.TemporaryDirectory() as scratch:
            compare(mosaic(30), Path(scratch))
