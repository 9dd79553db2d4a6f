"""Annotated images, read from the table that lists them."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image

from coverslip.errors import InputError
from coverslip.nuclei.label_images import read_label_image
from coverslip.nuclei.outlines import CELL_TYPES, UNKNOWN_TYPE
from coverslip.store.table_reader import read_table

MAX_IMAGE_UM = 2_000
MAX_TOTAL_MM2 = 100
MPP_RANGE = (0.05, 1.0)


@dataclass(frozen=True, eq=False)
class Example:
    """An image in which every nucleus is outlined, or marked by a point, or both."""

    pixels: NDArray[np.uint8]
    mpp: float
    labels: NDArray[np.int32] | None
    points: NDArray[np.float64] | None
    """N×2 (x, y), in pixels from the image's corner."""
    types: NDArray[np.int8]
    """One for each point."""
    validation: bool

    def resized(self, mpp: float) -> NDArray[np.uint8]:
        """The pixels at another scale. They shrink as a slide's do, and grow without losing sharpness."""
        height, width = (max(round(side * self.mpp / mpp), 1) for side in self.pixels.shape[:2])
        method = Image.Resampling.BILINEAR if mpp > 1.5 * self.mpp else Image.Resampling.LANCZOS
        return np.asarray(Image.fromarray(self.pixels).resize((width, height), method))


def read_examples(table: Path) -> list[Example]:
    """The rows of a CSV file with the columns image, mpp, and any of labels, points and split."""
    rows = _read_csv(table, required=("image", "mpp"), optional=("labels", "points", "split")).to_dict("index")
    area = sum(_checked_area_mm2(row, table.parent, f"Row {number} of {table}") for number, row in rows.items())
    if area > MAX_TOTAL_MM2:
        raise InputError(f"{table} lists {area:.0f} mm² of images, and the limit is {MAX_TOTAL_MM2}. List fewer.")
    with ThreadPoolExecutor() as pool:
        examples = list(pool.map(lambda row: _read_example(row, table.parent), rows.values()))
    if not any(example.labels is not None and example.labels.any() for example in examples if not example.validation):
        raise InputError(f"{table} has no outlined nucleus to train on. Give `labels` for at least one training image.")
    return examples


def _read_csv(path: Path, *, required: tuple[str, ...], optional: tuple[str, ...]) -> pd.DataFrame:
    """The known columns as text, indexed by row number. A decimal comma becomes a point."""
    read, known = read_table(path, required), [*required, *optional]
    table = pd.DataFrame(read.rows, read.lines, [name.lower() for name in read.header], dtype=str).drop(
        columns="", errors="ignore"
    )
    # Other columns are the user's own notes, unless one is a misspelling of a column that is absent.
    absent = [name for name in known if name not in table]
    misspelt = any(get_close_matches(name, absent, cutoff=0.75) for name in table.columns.difference(known))
    if misspelt or set(absent) & set(required) or not table.columns.is_unique:
        raise InputError(
            f"{path} has the columns {list(table.columns)}. It needs {', '.join(required)}, and may also have "
            f"{', '.join(optional)}."
        )
    table = table.reindex(columns=known).fillna("")
    return table.replace(dict.fromkeys(("mpp", "x", "y"), ","), ".", regex=True)


def _checked_area_mm2(row: dict[str, str], folder: Path, place: str) -> float:
    mpp = float(pd.to_numeric(row["mpp"], errors="coerce"))
    if not MPP_RANGE[0] <= mpp <= MPP_RANGE[1]:
        raise InputError(f"{place} has mpp {row['mpp']!r}. Give µm per pixel, from {MPP_RANGE[0]} to {MPP_RANGE[1]}.")
    if row["split"].lower() not in ("", "train", "validation"):
        raise InputError(f"{place} has split {row['split']!r}. Use train or validation, and leave test images out.")
    if not row["labels"] and not row["points"]:
        raise InputError(f"{place} has no annotation. Name a file under `labels`, `points` or both.")
    try:
        with Image.open(folder / row["image"]) as image:
            width, height = image.size
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{place} names an image that cannot be read: {error}. Give a PNG, JPEG or TIFF.") from error
    if max(width, height) * mpp > MAX_IMAGE_UM:
        raise InputError(f"{place} names an image over {MAX_IMAGE_UM} µm across. Cut it into smaller ones.")
    return width * height * mpp**2 / 1e6


def _read_example(row: dict[str, str], folder: Path) -> Example:
    try:
        with Image.open(folder / row["image"]) as image:
            pixels = np.asarray(image.convert("RGB"))
    except OSError as error:
        raise InputError(f"{folder / row['image']} is damaged: {error}. Export it again.") from error
    labels = read_label_image(folder / row["labels"]) if row["labels"] else None
    if labels is not None and labels.shape != pixels.shape[:2]:
        raise InputError(f"{folder / row['labels']} differs in size from {row['image']}. Save both at the same size.")
    points, types = _read_points(folder / row["points"], pixels) if row["points"] else (None, np.empty(0, np.int8))
    return Example(pixels, float(row["mpp"]), labels, points, types, row["split"].lower() == "validation")


def _read_points(path: Path, pixels: NDArray) -> tuple[NDArray, NDArray]:
    table = _read_csv(path, required=("x", "y"), optional=("type",))
    points = np.stack([pd.to_numeric(table[axis], errors="coerce").to_numpy(float) for axis in "xy"], axis=1)
    outside = ~((points >= 0) & (points <= pixels.shape[1::-1])).all(axis=1)
    if outside.any():
        raise InputError(
            f"Row {table.index[outside][0]} of {path} is not a point in its image. Give x and y in pixels."
        )
    codes = {name: code for code, name in enumerate(CELL_TYPES)} | {"": UNKNOWN_TYPE}
    if unknown := sorted(set(table["type"].str.lower()) - set(codes)):
        raise InputError(f"{path} has the type {unknown[0]!r}. Use {', '.join(CELL_TYPES)}, or leave it empty.")
    return points, table["type"].str.lower().map(codes).to_numpy(np.int8)
