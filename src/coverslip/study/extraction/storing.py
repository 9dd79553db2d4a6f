"""Putting one slide's results in the store."""

import json
from importlib.metadata import version
from typing import Any

import numpy as np

from coverslip.slides import Slide
from coverslip.store.atomic import storing
from coverslip.store.features import write_features
from coverslip.study.extraction.order import Job
from coverslip.tissue import Tiles


def store_features(
    job: Job,
    slide: Slide,
    name: str,
    matrix: np.ndarray,
    tiles: Tiles,
    readable: np.ndarray,
    about: dict[str, Any],
    size: int,
    names: list[str] | None = None,
) -> None:
    about = about | {
        "name": name,
        "source": job.source(name),
        "coverslip": version("coverslip"),
        "slide_mpp": slide.mpp,
        "slide_fingerprint": job.file.fingerprint,
    }
    about |= {"settings": json.dumps(job.order.feature_settings[name]), "corrupt_tiles": int((~readable).sum())}
    # CLAM reads `patch_size` pixels at `patch_level`, and TRIDENT reads `patch_size_level0`.
    geometry = {"patch_level": 0, "patch_size": tiles.side, "patch_size_level0": tiles.side, "overlap": 0}
    geometry |= {"level0_width": slide.size[0], "level0_height": slide.size[1]}
    rows = slice(None) if readable.all() else readable
    scale = {"tile_mpp": tiles.side * slide.mpp / size}
    with storing():
        write_features(
            job.features_path(name),
            matrix[rows],
            tiles.coords[rows],
            about=about,
            geometry=geometry | scale,
            names=names,
            cover=tiles.cover[rows],
        )
