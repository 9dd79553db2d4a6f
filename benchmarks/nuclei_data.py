"""Lists MoNuSeg and BRCA-M2C as tables of annotated images: `train.csv` trains the built-in model.

COVERSLIP_DATA=... python benchmarks/nuclei_data.py OUT
"""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from coverslip.nuclei import CELL_TYPES


def list_images(data, out):
    """One row per image, with its set, patient and published split. BRCA-M2C's points are rewritten under `out`."""
    monuseg, brca = (pd.read_csv(data / name / "index.csv").assign(set=name) for name in ("monuseg", "brca_m2c"))
    monuseg["image"] = [data / f"monuseg/{row.split}/images/{row.slide_id}.jpg" for row in monuseg.itertuples()]
    monuseg["labels"] = [data / f"monuseg/{row.split}/labels/{row.slide_id}.png" for row in monuseg.itertuples()]
    brca["image"] = [data / f"brca_m2c/images/{name}.jpg" for name in brca.slide_id]
    brca["points"] = [f"points/{name}.csv" for name in brca.slide_id]
    (out / "points").mkdir(parents=True, exist_ok=True)
    for row in brca.itertuples():
        y, x, kind = np.loadtxt(data / f"brca_m2c/labels/{row.slide_id}_gt_class_coords.txt", int, ndmin=2).T
        points = pd.DataFrame({"x": x + 0.5, "y": y + 0.5, "type": np.array(CELL_TYPES)[kind - 1]})
        points.to_csv(out / row.points, index=False)
    return pd.concat([monuseg, brca], ignore_index=True)


def write_tables(data, out):
    """Writes train.csv, which holds no patient of either test split, and test.csv."""
    images = list_images(data.resolve(), out)
    test = images[images.split == "test"]
    train = images[~images.case_id.isin(test.case_id)]
    for name, rows in (("train", train), ("test", test)):
        rows[["image", "mpp", "labels", "points"]].to_csv(out / f"{name}.csv", index=False)
    return train, test


if __name__ == "__main__":
    train, _ = write_tables(Path(os.environ["COVERSLIP_DATA"]), Path(sys.argv[1]))
    print(train.groupby("set").agg(images=("image", "size"), patients=("case_id", "nunique")))
