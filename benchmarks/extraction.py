"""From a slide to ResNet50 embeddings, beside LazySlide. Whole processes are timed, with weights and networks cached.

COVERSLIP_LAZYSLIDE_PYTHON names an interpreter that has `lazyslide`. Without it, only Coverslip is measured.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np
import openslide
import torch
from PIL import Image
from whole_process import measure

from coverslip.encoders.resolve import fetch_encoder
from coverslip.runtime.openvino_runner import converted

PEER = """
import sys, lazyslide as zs, timm, torch
from torchvision.transforms import v2
from wsidata import open_wsi

class Layer3(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.net = timm.create_model("resnet50.tv_in1k", pretrained=True, features_only=True, out_indices=(3,))
    def forward(self, x):
        return self.net(x)[0].mean((2, 3))

if __name__ == "__main__":
    slide = open_wsi(sys.argv[1], store=None)
    zs.pp.find_tissues(slide)
    zs.pp.tile_tissues(slide, 256, mpp=0.5)
    steps = [v2.ToImage(), v2.Resize(224), v2.ToDtype(torch.float32, scale=True)]
    steps.append(v2.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)))
    half = {"amp": True, "autocast_dtype": torch.bfloat16} if sys.argv[3] == "bfloat16" else {}
    zs.tl.feature_extraction(slide, Layer3().eval(), model_name="layer3", transform=v2.Compose(steps), **half)
    print(len(slide.shapes["tiles"]), file=open(sys.argv[2], "w"))
"""


@torch.inference_mode()
def worst_cosine(slide, features, coords, side, module):
    """Against plain float32 PyTorch on OpenSlide's pixels, resized by Pillow."""
    handle, worst = openslide.OpenSlide(slide), 1.0
    for rows in np.array_split(np.arange(len(coords)), -(-len(coords) // 8)):
        regions = [handle.read_region(xy, 0, (side, side)).convert("RGB") for xy in coords[rows].tolist()]
        pixels = torch.tensor(np.stack([own.resize((224, 224), Image.Resampling.BILINEAR) for own in regions]))
        expected = module(pixels.permute(0, 3, 1, 2).float())
        worst = min(worst, torch.cosine_similarity(torch.tensor(features[rows]), expected).min().item())
    return worst


def main(slide, compared, folder):
    network = fetch_encoder("resnet50", {}).network
    converted(network)
    seconds, memory = measure(
        sys.executable, "-m", "coverslip", "extract", slide, "--out", folder, "--encoder", "resnet50"
    )
    with h5py.File(next(folder.glob("features/*/*.h5"))) as file:
        features, coords, side, precision = (
            file["features"][:],
            file["coords"][:],
            file["coords"].attrs["patch_size"],
            file.attrs["precision"],
        )
    rate = len(coords) / seconds
    print(
        f"Coverslip ({precision}): {len(coords)} tiles in {seconds:.1f} s, {rate:.1f} tiles/s, {memory:.2f} GB",
        flush=True,
    )
    if python := os.environ.get("COVERSLIP_LAZYSLIDE_PYTHON"):
        (folder / "peer.py").write_text(PEER)
        for setting in dict.fromkeys(["float32", precision]):
            seconds, memory = measure(python, folder / "peer.py", slide, folder / "count", setting)
            tiles = int((folder / "count").read_text())
            print(
                f"LazySlide ({setting}): {tiles} tiles in {seconds:.1f} s, {memory:.2f} GB. "
                f"Ours: {rate * seconds / tiles:.2f}×",
                flush=True,
            )
    rows = np.unique(np.linspace(0, len(coords) - 1, compared or len(coords)).astype(int))
    worst = worst_cosine(slide, features[rows], coords[rows], side, network.build())
    print(f"Worst cosine of {len(rows)} tiles: {worst:.6f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("slide", type=Path)
    parser.add_argument("--compare", type=int, default=0, help="how many tiles to hold to the reference (default: all)")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(given.slide, given.compare, Path(scratch))
