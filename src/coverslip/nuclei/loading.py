"""Finding a nuclei model by name or folder. PyTorch is imported only if its network must be built."""

from __future__ import annotations

import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from safetensors import SafetensorError

from coverslip.errors import InputError
from coverslip.nuclei.folder import DESCRIPTION_FILE, MODEL_FORMAT, WEIGHTS_FILE
from coverslip.nuclei.model import NucleiModel
from coverslip.nuclei.stardist import RELEASE_NAME, load_stardist, load_stardist_release
from coverslip.nuclei.stars import Decoding
from coverslip.runtime import Network
from coverslip.store.keys import checksum, digest

if TYPE_CHECKING:
    import torch

BUILT_IN = "coverslip"
BLOCK_PX, MARGIN_PX = 768, 24


def load_model(name_or_folder: str | Path = BUILT_IN) -> NucleiModel:
    """The built-in model, StarDist's `2D_versatile_he`, or a folder written by `train_nuclei` or by StarDist."""
    if name_or_folder == RELEASE_NAME:
        return load_stardist_release()
    folder = folder_of(name_or_folder)
    if not (folder / DESCRIPTION_FILE).is_file() and not (folder / "config.json").is_file():
        raise InputError(
            f"{name_or_folder} is not a nuclei model. Give {BUILT_IN}, {RELEASE_NAME}, a folder from `coverslip "
            f"train-nuclei` (with {DESCRIPTION_FILE}) or a StarDist folder (with config.json)."
        )
    try:
        return _load_trained(folder) if (folder / DESCRIPTION_FILE).is_file() else load_stardist(folder)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise _damaged(folder, error) from error


def folder_of(name_or_folder: str | Path) -> Path:
    return Path(__file__).with_name("built_in") if name_or_folder == BUILT_IN else Path(name_or_folder)


def _damaged(folder: Path, error: Exception) -> InputError:
    return InputError(f"The nuclei model in {folder} is incomplete or damaged: {error!r}. Copy the whole folder again.")


def _load_trained(folder: Path) -> NucleiModel:
    description = json.loads((folder / DESCRIPTION_FILE).read_bytes())
    if description["format"] != MODEL_FORMAT:
        raise InputError(
            f"The nuclei model in {folder} has format {description['format']}, and this version of Coverslip reads "
            f"format {MODEL_FORMAT}. Upgrade Coverslip, or train the model again."
        )
    layout = description["layout"]
    key = digest("nuclei", MODEL_FORMAT, layout, checksum(folder / WEIGHTS_FILE))
    return NucleiModel(
        name=str(description["name"]),
        licence=str(description["licence"]),
        network=Network(key, (BLOCK_PX, BLOCK_PX), partial(_build, folder, layout), gpu_batch=1),
        decoding=Decoding(float(description["threshold"])),
        mpp=float(description["mpp"]),
        margin=MARGIN_PX,
        typed=bool(description["typed"]),
    )


def _build(folder: Path, layout: dict[str, Any]) -> torch.nn.Module:
    from safetensors.torch import load_file

    from coverslip.nuclei.network import StarNetwork

    try:
        network = StarNetwork(**layout)
        network.load_state_dict(load_file(folder / WEIGHTS_FILE))
    except (SafetensorError, RuntimeError, TypeError, IndexError) as error:
        raise _damaged(folder, error) from error
    return network.eval().folded()
