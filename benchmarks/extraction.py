"""From a slide to ResNet50 embeddings, beside LazySlide. Whole processes are timed, with weights and networks cached.

COVERSLIP_LAZYSLIDE_PYTHON names an interpreter that has `lazyslide`. Without it, only Coverslip is measured.
"""

import os
import tempfile
from pathlib import Path

import h5py
import numpy as np
import openslide
import torch
from measuring import COVERSLIP, ceiling, figure, measure
from PIL import Image
from sources import mosaic

from coverslip.encoders.catalogue import CATALOGUE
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
        return self.net(x)[0].mean((2, 3)).float()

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


def main(slide, folder):
    network = fetch_encoder("resnet50", {}).network
    converted(network)
    seconds, memory = measure(*COVERSLIP, "extract", slide, "--out", folder, "--encoder", "resnet50")
    file = h5py.File(next(folder.glob("features/*/*.h5")))
    features, coords, side = file["features"][:], file["coords"][:], file["coords"].attrs["patch_size"]
    rate, floor = len(coords) / seconds, ceiling() / CATALOGUE["resnet50"].gflop
    ours, precision = f"{rate:.0f} tiles/s, {memory:.2f} GB", file.attrs["precision"]
    what = f"Slide to {len(coords):,} ResNet50 embeddings, in {precision}"
    figure(what, ours, f"Matrix products alone: {floor:.0f}", over_floor=floor / rate)
    if python := os.environ.get("COVERSLIP_LAZYSLIDE_PYTHON"):
        (folder / "peer.py").write_text(PEER)
        for setting in dict.fromkeys(["float32", precision]):
            seconds, memory = measure(python, folder / "peer.py", slide, folder / "count", setting)
            theirs = int((folder / "count").read_text()) / seconds
            peer = f"LazySlide in {setting}{', its default' * (setting == 'float32')}: {theirs:.1f}, {memory:.2f} GB"
            figure("The same", f"{rate:.0f} tiles/s", peer, faster=rate / theirs)
    worst = worst_cosine(slide, features, coords, side, network.build())
    figure("The worst tile's cosine to float32 PyTorch on OpenSlide's pixels", f"{worst:.5f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(mosaic(30), Path(scratch))
