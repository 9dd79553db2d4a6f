"""Encoders on Coverslip's runtime beside plain float32 PyTorch on the same device, on tiles of a slide.

An encoder is a name or NAME=FOLDER. NAME=random stands in random weights, for one that cannot be fetched.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from measuring import ceiling, figure
from sources import mosaic
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

# isort: split
from checkpoints import write_timm

from coverslip import open_slide
from coverslip.encoders.catalogue import CATALOGUE
from coverslip.encoders.resolve import fetch_encoder
from coverslip.runtime import load_network, map_threads
from coverslip.runtime.torch_device import torch_device
from coverslip.tissue import find_tissue, tile_grid

ENCODERS = ["resnet50", "facebook/dinov2-small", "google/vit-base-patch16-224", "uni=random"]


def rate(embed, batches):
    list(embed(batches[:2]))
    began = time.perf_counter()
    result = np.concatenate(list(embed(batches)))
    return len(result) / (time.perf_counter() - began), result


def measure(encoder, tiles):
    runner, module = load_network(encoder.network), encoder.network.build().to(torch_device())

    @torch.inference_mode()
    def plain(batch):
        return module(torch.from_numpy(batch).to(torch_device()).permute(0, 3, 1, 2).contiguous().float()).cpu().numpy()

    theirs, expected = rate(lambda batches: map(plain, batches), np.split(tiles, len(tiles) // max(8, runner.batch)))
    ours, found = rate(lambda batches: map_threads(runner, batches), np.split(tiles, len(tiles) // runner.batch))
    cosine = torch.cosine_similarity(torch.tensor(found), torch.tensor(expected)).min()
    with FlopCounterMode(display=False) as counter, sdpa_kernel(SDPBackend.MATH):
        module(torch.zeros((1, 3, *tiles.shape[1:3]), device=torch_device()))
    floor = ceiling() * 1e9 / counter.get_total_flops()
    beside = f"Float32 PyTorch: {theirs:.1f}. Matrix products alone: {floor:.1f}"
    figure(f"`{encoder.entry.name}` alone", f"{ours:.1f} tiles/s, cosine {cosine:.5f}", beside, faster=ours / theirs)


def main(slide_path, names, count):
    with open_slide(slide_path) as slide:
        grid = tile_grid(find_tissue(slide).usable, side=128, mpp=slide.mpp)
        chosen = grid.coords[np.linspace(0, len(grid) - 1, count).astype(int)].tolist()
        tiles = np.stack([slide.read(x, y, grid.side, grid.side, size=(224, 224)) for x, y in chosen])
    for name, _, folder in (name.partition("=") for name in names):
        with tempfile.TemporaryDirectory() as scratch:
            if folder == "random":
                write_timm(Path(folder := scratch), CATALOGUE[name])
            measure(fetch_encoder(name, {name: Path(folder)} if folder else {}), tiles)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("encoders", nargs="*", default=ENCODERS)
    parser.add_argument("--tiles", type=int, default=32, help="a multiple of 8, or on a GPU of 64")
    given = parser.parse_args()
    main(mosaic(30), given.encoders, given.tiles)
