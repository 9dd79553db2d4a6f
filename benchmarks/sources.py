"""The benchmarks' inputs. Those made from COVERSLIP_DATA are kept in `inputs/`, where you may put your own."""

import os
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import tifffile
from PIL import Image

from coverslip.simulation.cohorts import simulate_survival
from coverslip.simulation.slides import simulate_tissue, write_slide
from coverslip.store.atomic import creating_folder, replacing
from coverslip.store.table_writer import write_csv

INPUTS = Path(__file__).with_name("inputs")
STUDY = """out = "out"
[cohort]
table = "clinical.csv"
slides = "slides"
patient = "case"
[outcome]
time = "days"
event = "status"
event_value = "Dead"
[models]
encoders = ["resnet50"]
pathomics = false
"""
_GRADES = 8
_BLOCK, _TILE = 960, 240


def data(name):
    return Path(os.environ["COVERSLIP_DATA"], name).absolute()


def annotated_images():
    """MoNuSeg's training images at 40×, each with its label image."""
    images = [file for file in sorted(data("monuseg/train/images").iterdir()) if "-HE-" not in file.name]
    return [(file, data(f"monuseg/train/labels/{file.stem}.png")) for file in images]


def mosaic_mm2(across):
    return (across * _BLOCK * 0.25 / 1000) ** 2


def mosaic(across):
    """An Aperio-style slide at 0.25 µm/px, of `across` × `across` of those images on glass."""
    if (path := INPUTS / f"mosaic-{across}.svs").exists():
        return path
    blocks = [Image.new("RGB", (_BLOCK, _BLOCK), (243, 243, 243))]
    blocks += [Image.open(file).crop((0, 0, _BLOCK, _BLOCK)) for file, _ in annotated_images()]
    picks = np.pad(np.random.default_rng(0).integers(1, len(blocks), (across, across)), 2)
    jpeg = {"compression": "jpeg", "compressionargs": {"level": 70, "outcolorspace": "rgb"}, "subsampling": (1, 1)}
    tags = {"description": "Aperio Image Library v12\n|AppMag = 40|MPP = 0.25", "metadata": None, "photometric": "rgb"}
    with replacing(path) as draft, tifffile.TiffWriter(draft, bigtiff=True) as writer:
        for step in (1, 4, 16):
            shape = (len(picks) * _BLOCK // step,) * 2 + (3,)
            tiles = _tiles(np.stack([block.reduce(step) for block in blocks]), picks)
            writer.write(tiles, shape=shape, dtype=np.uint8, tile=(_TILE, _TILE), **jpeg, **tags)
    return path


def _tiles(blocks, picks):
    block, within = np.divmod(np.arange(len(picks) * blocks.shape[1]), blocks.shape[1])
    for top in range(0, len(block), _TILE):
        rows = np.s_[top : top + _TILE]
        band = blocks[picks[block[rows]], within[rows, None]].reshape(-1, len(block), 3)
        yield from np.split(band, range(_TILE, len(block), _TILE), axis=1)


def tcga(*cohorts):
    """A folder with `bags/` of HIPT embeddings and `clinical.csv`."""
    if (folder := INPUTS / "+".join(cohorts)).exists():
        return folder
    with creating_folder(folder) as draft:
        (draft / "bags").mkdir()
        for slide, tiles in (item for own in cohorts for item in np.load(data(f"tcga_bags/{own}.npz")).items()):
            with h5py.File(draft / "bags" / f"{slide}.h5", "w") as file:
                file["features"] = np.float32(tiles)
        tables = (pd.read_csv(data(f"tcga_bags/{own}.csv"), dtype=str, na_filter=False) for own in cohorts)
        pd.concat(tables).to_csv(draft / "clinical.csv", index=False)
    return folder


def write_small_study(folder, slides, side_um):
    """Each slide is one of a few pictures, with bytes of its own at the end so that it is no other's copy."""
    rng = np.random.default_rng(0)
    for grade in range(_GRADES):
        write_slide(folder / f"{grade}.tiff", simulate_tissue(grade / _GRADES, rng, side_um=side_um), 0.5)
    grades = np.arange(slides) % _GRADES
    (folder / "slides").mkdir()
    for index, grade in enumerate(grades):
        (folder / "slides" / f"P{index}.tiff").write_bytes((folder / f"{grade}.tiff").read_bytes() + b"%d" % index)
    times, events = simulate_survival(2 * grades / _GRADES - 1, rng)
    rows = [
        {"case": f"P{index}", "days": float(time), "status": "Dead" if event else "Alive"}
        for index, (time, event) in enumerate(zip(times, events, strict=True))
    ]
    write_csv(folder / "clinical.csv", list(rows[0]), rows)
    (folder / "study.toml").write_text(STUDY)
    return folder / "study.toml"
