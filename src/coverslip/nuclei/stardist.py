"""StarDist's saved 2D models, read without TensorFlow."""

from __future__ import annotations

import hashlib
import io
import json
from dataclasses import replace
from functools import partial
from http.client import HTTPException
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.request import urlopen
from zipfile import ZipFile

from coverslip.errors import InputError
from coverslip.nuclei.model import NucleiModel
from coverslip.nuclei.stars import Decoding
from coverslip.runtime import Network
from coverslip.runtime.hardware import cache_folder
from coverslip.store.atomic import creating_folder, taking_turns
from coverslip.store.keys import checksum, digest

if TYPE_CHECKING:
    import torch

RELEASE_NAME = "2D_versatile_he"
RELEASE_URL = "https://github.com/stardist/stardist-models/releases/download/v0.1/python_2D_versatile_he.zip"
RELEASE_SHA256 = "f1696ef0631bd7e1c0e5c0d3017e2b4c6a95e284c6aab9c22fc2f08317817b28"
RELEASE_LICENCE = "BSD-3-Clause; trained on MoNuSeg (CC-BY-NC-SA-4.0) and TNBC"
MAX_RELEASE_BYTES = 64 << 20

MPP, BLOCK_PX, MARGIN_PX = 0.25, 1024, 64
DEFAULT_THRESHOLDS = {"prob": 0.5, "nms": 0.4}
SUPPORTED: dict[str, tuple[Any, ...]] = {
    "n_dim": (2,),
    "n_channel_in": (3,),
    "backbone": ("unet",),
    "n_classes": (None,),
    "grid": ([1, 1], [2, 2], [4, 4]),
    "unet_n_depth": (1, 2, 3, 4),
    "unet_kernel_size": ([3, 3], [5, 5]),
    "unet_pool": ([2, 2],),
    "unet_activation": ("relu",),
    "unet_last_activation": ("relu",),
    "unet_batch_norm": (False,),
}


def load_stardist(folder: Path) -> NucleiModel:
    """A folder with `config.json`, `weights_best.h5` and, if they were tuned, `thresholds.json`."""
    config = {"n_classes": None} | json.loads((folder / "config.json").read_bytes())
    for setting, values in SUPPORTED.items():
        if config[setting] not in values:
            raise InputError(
                f"The StarDist model in {folder} has {setting} = {config[setting]}, and Coverslip runs only "
                f"{' or '.join(map(str, values))}. Segment with StarDist itself, and supply the nuclei as a file."
            )
    tuned = folder / "thresholds.json"
    thresholds = json.loads(tuned.read_bytes()) if tuned.exists() else DEFAULT_THRESHOLDS
    weights, grid = folder / "weights_best.h5", config["grid"][0]
    layout = {"grid": grid, "depth": config["unet_n_depth"], "per_level": int(config["unet_n_conv_per_depth"])}
    key = digest("stardist", layout, checksum(weights))
    decoding = Decoding(
        float(thresholds["prob"]), float(thresholds["nms"]), int(config["n_rays"]), grid, 0.5, peaks_only=False
    )
    network = Network(key, (BLOCK_PX, BLOCK_PX), partial(_build, weights, layout), gpu_batch=1)
    return NucleiModel(
        folder.resolve().name, "not stated", network, decoding, MPP, MARGIN_PX, typed=False, percentiles=(1, 99.8)
    )


def _build(weights: Path, layout: dict[str, int]) -> torch.nn.Module:
    from coverslip.nuclei.stardist_network import StarDistNetwork

    return StarDistNetwork(weights, **layout)


def load_stardist_release() -> NucleiModel:
    """The official H&E model, downloaded into the cache on first use."""
    folder = cache_folder() / "stardist" / RELEASE_NAME
    if not folder.is_dir():
        with taking_turns(folder.with_suffix(".lock")):
            if not folder.is_dir():
                with ZipFile(io.BytesIO(_download())) as archive, creating_folder(folder) as draft:
                    for member in archive.infolist():
                        if not member.is_dir():
                            (draft / Path(member.filename).name).write_bytes(archive.read(member))
    return replace(load_stardist(folder), licence=RELEASE_LICENCE)


def _download() -> bytes:
    remedy = "Run again, or download and unzip it elsewhere and give that folder as the nuclei model."
    try:
        with urlopen(RELEASE_URL, timeout=30) as response:
            data: bytes = response.read(MAX_RELEASE_BYTES)
    except (OSError, HTTPException) as error:
        raise InputError(f"{RELEASE_NAME} cannot be fetched from {RELEASE_URL}: {error}. {remedy}") from error
    if hashlib.sha256(data).hexdigest() != RELEASE_SHA256:
        raise InputError(f"The download of {RELEASE_URL} broke off, or does not have the published checksum. {remedy}")
    return data
