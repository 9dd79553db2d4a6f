"""What quality control removes, and what it wrongly loses."""

import argparse
import csv
import tempfile
from pathlib import Path

import cv2
import numpy as np
import shapely
import tifffile
from sources import data

from coverslip.slides import open_slide
from coverslip.tissue import find_tissue

MARKED = ("pen_black", "pen_green", "pen_red", "coverslip_edge")
FAINT = ("21-rgb", "127-rgb")
SCALES = (4, 8, 16, 32)  # these overviews record none
FIELD_MPP, FIELD_SIDE, MARGIN = 2.0, 800, 100


def decide(path, mpp, **options):
    with open_slide(path, mpp=mpp) as slide:
        return find_tissue(slide, **options), slide.size


def marked_artefacts(folder):
    print("Share of marked pixels excluded, at", *SCALES, "µm/px")
    for name in MARKED:
        y, x = np.nonzero(cv2.imread(str(folder / f"{name}_mask.png"), cv2.IMREAD_GRAYSCALE) > 127)
        areas = [decide(folder / f"{name}.png", mpp)[0].usable for mpp in SCALES]
        shapely.prepare(areas)
        print(f"  {name:16}", *(f"{1 - shapely.contains_xy(area, x + 0.5, y + 0.5).mean():7.1%}" for area in areas))
    print("Share of visibly coloured pixels kept on faint slides")
    for name in FAINT:
        blue, green, red = cv2.split(cv2.imread(str(folder / f"{name}.png")).astype(np.int16))
        y, x = np.nonzero((blue - green >= 10) & (red >= green))
        areas = [decide(folder / f"{name}.png", mpp)[0].usable for mpp in SCALES]
        shapely.prepare(areas)
        print(f"  {name:16}", *(f"{shapely.contains_xy(area, x + 0.5, y + 0.5).mean():7.1%}" for area in areas))


def clean_images(folder, split):
    """Each image as it is, and mirrored to 1.6 mm on glass, where the rules' least sizes no longer protect it."""
    files = {path.stem: path for path in folder.glob("**/images/*")}
    with (folder / "index.csv").open(encoding="utf-8") as table:
        rows = [row for row in csv.DictReader(table) if split in (None, row["split"])]
    losses = []
    for row in rows:
        path, mpp = files[row["slide_id"]], float(row["mpp"])
        tissue, (width, height) = decide(path, mpp)
        losses.append((1 - tissue.usable.area / (width * height), mirrored_loss(path, mpp)))
    for label, loss in zip(("whole image", "mirrored"), np.array(losses).T, strict=True):
        worst = rows[loss.argmax()]["slide_id"]
        print(
            f"{folder.name}, {len(rows)} images, {label}: mean loss {loss.mean():.2%}, worst {loss.max():.2%} ({worst})"
        )


def mirrored_loss(path, mpp):
    image = cv2.resize(
        cv2.imread(str(path))[..., ::-1], None, fx=mpp / FIELD_MPP, fy=mpp / FIELD_MPP, interpolation=cv2.INTER_AREA
    )
    field = np.pad(image, [(0, FIELD_SIDE - length) for length in image.shape[:2]] + [(0, 0)], "symmetric")
    with tempfile.TemporaryDirectory() as folder:
        mirrored = Path(folder, "mirrored.tif")
        tifffile.imwrite(
            mirrored, np.pad(field, [(MARGIN, MARGIN)] * 2 + [(0, 0)], constant_values=243), tile=(256, 256)
        )
        return sum(decide(mirrored, FIELD_MPP)[0].artefacts.values())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", help="use only this split of the clean images")
    split = parser.parse_args().split
    marked_artefacts(data("artefacts"))
    for collection in ("monuseg", "brca_m2c"):
        clean_images(data(collection), split)
