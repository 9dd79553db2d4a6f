"""Encoders on Coverslip's runtime beside plain float32 PyTorch on the same device, on tiles of a slide.

An encoder is a name or NAME=FOLDER. NAME=random stands in random weights, for one that cannot be fetched.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from checkpoints import write_timm

from coverslip import open_slide
from coverslip.encoders.catalogue import CATALOGUE
from coverslip.encoders.resolve import fetch_encoder
from coverslip.runtime import load_network, map_threads
from coverslip.runtime.torch_device import torch_device
from coverslip.tissue import find_tissue, tile_grid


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
    print(
        f"{encoder.entry.name}: plain {theirs:.1f}, ours {ours:.1f} tiles/s ({runner.device}, {runner.precision}), "
        f"{ours / theirs:.2f}×, worst cosine {cosine:.5f}",
        flush=True,
    )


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
    parser.add_argument("slide", type=Path)
    parser.add_argument("encoders", nargs="*", default=["resnet50", "google/vit-base-patch16-224", "uni=random"])
    parser.add_argument("--tiles", type=int, default=32, help="a multiple of 8, or on a GPU of 64")
    given = parser.parse_args()
    main(given.slide, given.encoders, given.tiles)
