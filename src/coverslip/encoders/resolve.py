"""From an encoder's name to its entry and its files."""

import dataclasses
import json
import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from coverslip.encoders import weights
from coverslip.encoders.catalogue import CATALOGUE, DEFAULT_ENCODER, Encoder, catalogued
from coverslip.errors import InputError
from coverslip.runtime import Network
from coverslip.runtime.shared import require_visible
from coverslip.store.keys import digest
from coverslip.text import nearest

_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_PILLOW_FILTERS = {1: "lanczos", 2: "bilinear", 3: "bicubic"}
_DESCRIPTIVE = ("name", "repo", "dimension", "gpu_precision", "gflop", "licence", "gated", "pretraining", "saw_tcga")


@dataclass(frozen=True)
class ReadyEncoder:
    """An encoder whose files are on disk."""

    entry: Encoder
    folder: Path
    checksum: str

    @cached_property
    def identity(self) -> dict[str, Any]:
        """All that decides its embeddings."""
        recipe = {key: value for key, value in dataclasses.asdict(self.entry).items() if key not in _DESCRIPTIVE}
        return recipe | {"checksum": self.checksum}

    @property
    def network(self) -> Network:
        entry = self.entry
        build = partial(_build, entry, self.folder)
        return Network(digest(self.identity), (entry.size, entry.size), build, gpu_precision=entry.gpu_precision)


def _build(entry: Encoder, folder: Path) -> Any:
    from coverslip.encoders.build import build_encoder

    require_visible(folder)
    return build_encoder(entry, folder)


def find_encoder(name: str, folders: Mapping[str, Path]) -> ReadyEncoder | None:
    """The encoder if its files are in its folder among `folders` or in the hub's cache, else None."""
    folder = folders[name] if name in folders else weights.cached_folder(_repo(name))
    if folder is None:
        return None
    if not weights.checkpoint_files(folder):
        raise InputError(f"{folder} should hold the weights of {name}, as model.safetensors or pytorch_model.bin.")
    entry = catalogued(name) or _entry_from_files(name, folder)
    if entry.library == "transformers":
        read_config(folder)
    return ReadyEncoder(entry, folder.absolute(), weights.weights_checksum(folder))


def fetch_encoder(name: str, folders: Mapping[str, Path]) -> ReadyEncoder:
    """The encoder, downloaded if need be."""
    found = find_encoder(name, folders) or find_encoder(name, {name: weights.download(_repo(name))})
    assert found is not None
    return found


def require_access(name: str) -> None:
    """Refuse, with the remedy, an encoder that this user cannot download."""
    weights.reachable_checkpoint(_repo(name))


def best_reachable() -> str:
    """The most preferred encoder that is cached or that this user may download."""

    def reachable(entry: Encoder) -> bool:
        try:
            return bool(weights.cached_folder(entry.repo) or weights.reachable_checkpoint(entry.repo))
        except InputError:
            return False

    with ThreadPoolExecutor(len(CATALOGUE)) as pool:
        answers = zip(CATALOGUE, pool.map(reachable, CATALOGUE.values()), strict=True)
        return next((name for name, answer in answers if answer), DEFAULT_ENCODER)


def _repo(name: str) -> str:
    if entry := catalogued(name):
        return entry.repo
    if _HUB_ID.fullmatch(name):
        return name
    raise InputError(
        f"There is no encoder named {name!r}.{nearest(name, CATALOGUE)} "
        "`coverslip encoders` lists the names. A hub id such as facebook/dinov2-small works too."
    )


def read_config(folder: Path, name: str = "config.json") -> dict[str, Any]:
    try:
        return json.loads((folder / name).read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{folder / name} cannot be read ({error}). Copy it from the model's page.") from error


def _entry_from_files(name: str, folder: Path) -> Encoder:
    """An entry for a model outside the catalogue, from its own settings. It sees the whole tile, uncropped."""
    config = read_config(folder)
    if "architecture" in config:
        shown = config.get("pretrained_cfg", config)
        classes = config.get("num_classes", shown.get("num_classes", 0))
        found: dict[str, Any] = {
            "library": "timm",
            "architecture": config["architecture"],
            "arguments": {"num_classes": classes, "global_pool": config.get("global_pool")}
            | config.get("model_args", {}),
            "dimension": config.get("num_features"),
            "size": shown.get("input_size", [224])[-1],
            "filter": shown.get("interpolation"),
            "mean": shown.get("mean"),
            "std": shown.get("std"),
        }
    else:
        shown = read_config(folder, "preprocessor_config.json")
        size = shown.get("crop_size") or shown.get("size")
        normalised = shown.get("do_normalize", True)
        found = {
            "library": "transformers",
            "architecture": (config.get("architectures") or ["a model of no stated class"])[0],
            "dimension": config.get("hidden_size"),
            "size": max(size.values()) if isinstance(size, dict) else size,
            "filter": _PILLOW_FILTERS.get(shown.get("resample", 2)),
            "mean": shown.get("image_mean") if normalised else (0, 0, 0),
            "std": shown.get("image_std") if normalised else (1, 1, 1),
        }
    stated = {key: value for key, value in found.items() if value is not None}
    return Encoder(name=name, repo=name, pooling="own", **stated)
