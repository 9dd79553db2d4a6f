"""Values painted over a slide: heat maps, similarity and Grad-CAM. A file holds one slide's maps from one source."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

from coverslip.store.atomic import replacing
from coverslip.store.features import FORMAT_VERSION, require_known_version

MODELS, GRADCAM, SIMILARITY = "models", "gradcam", "similarity"
"""The sources of maps, each of which has a folder in `maps`."""


@dataclass(frozen=True, eq=False)
class TileMap:
    name: str
    """As a legend shows it, such as "resnet50/abmil: attention"."""
    coords: np.ndarray
    """N×2: the level-0 x and y of each square's top-left corner."""
    side: float
    """In level-0 pixels."""
    values: np.ndarray
    """One per square. NaN is left unpainted."""
    signed: bool = False
    """Whether zero is neutral, with opposite meanings on its two sides."""


def maps_path(out: Path, source: str, slide: str) -> Path:
    return out / "maps" / source / f"{slide}.h5"


def write_maps(path: Path, maps: Sequence[TileMap], key: str = "") -> None:
    """`key` stands for their inputs. `store.features.recorded` reads it back."""
    with replacing(path) as draft, h5py.File(draft, "w", locking=False) as file:
        file.attrs.update({"coverslip_format": FORMAT_VERSION, "key": key})
        grids: dict[int, h5py.Dataset] = {}
        for index, own in enumerate(maps):
            group = file.create_group(f"{index:04}")
            group.attrs.update({"name": own.name, "side": own.side, "signed": own.signed})
            group["values"] = own.values.astype(np.float32)
            group["coords"] = grids.get(id(own.coords), own.coords)  # Maps on one grid share it.
            grids[id(own.coords)] = group["coords"]


def read_maps(path: Path) -> list[TileMap]:
    with h5py.File(path, "r", locking=False) as file:
        require_known_version(file.attrs["coverslip_format"], FORMAT_VERSION, path)
        grids = {grid: grid[:] for grid in {own["coords"] for own in file.values()}}
        return [
            TileMap(
                own.attrs["name"],
                grids[own["coords"]],
                float(own.attrs["side"]),
                own["values"][:],
                bool(own.attrs["signed"]),
            )
            for own in file.values()
        ]
