"""Mapped pairs as tables and files."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from coverslip.learners.learner import PATHOMICS
from coverslip.outcomes.outcome import Arrays
from coverslip.pathomics import dictionary
from coverslip.pathomics.patches import PATCH_FAMILIES
from coverslip.report.similarity import ELSEWHERE, MappedPair
from coverslip.store.atomic import write_bytes
from coverslip.store.ledger import mark_as_output, prune
from coverslip.store.maps import SIMILARITY, TileMap, maps_path, write_maps
from coverslip.study.similarity.pairing import Pair

_COLUMNS = {
    "pairs": ["patches", "mean_similarity", "training_slides", "basis"],
    "regions": ["rank", "region", "patches", "mean_similarity"],
    "closest": ["slide", "rank", "x", "y", "side", "similarity"],
    "features": ["feature", "meaning"],
}
_PICTURES = {"picture": "map", "primary_sheet": "closest", "metastasis_sheet": "typical"}


def mapped_pair(pair: Pair, found: Arrays, features: str) -> MappedPair:
    """`found` is from `map_pair`."""
    tile_map = TileMap(
        f"Similarity to {pair.metastasis}", found["coords"], float(found["primary_side"]), found["values"]
    )
    names = found["regions"].tolist()
    regions = pd.DataFrame(
        {
            "rank": [*range(1, len(names) + 1), None],
            "region": [*names, ELSEWHERE],
            "patches": found["region_patches"],
            "mean_similarity": found["region_means"],
        }
    )
    chosen = [dictionary(PATCH_FAMILIES)[column] for column in found["columns"]] if features == PATHOMICS else []
    return MappedPair(
        primary=pair.primary,
        metastasis=pair.metastasis,
        tile_map=tile_map,
        basis=_basis(features, int(found["reference"]), bool(found["by_rank_sum"])),
        training_slides=int(found["reference"]),
        regions=regions if names else regions[:0],
        closest=pd.concat(_closest(name, role, found) for role, name in pair._asdict().items()),
        features=pd.DataFrame([(own.name, own.meaning) for own in chosen], columns=_COLUMNS["features"]),
        pictures={name: found[key].tobytes() for key, name in _PICTURES.items() if key in found},
    )


def _closest(slide: str, role: str, found: Arrays) -> pd.DataFrame:
    x, y = found[f"{role}_closest"].T
    place = {"x": x, "y": y, "side": float(found[f"{role}_side"])}
    return pd.DataFrame({"slide": slide, "rank": np.arange(len(x)) + 1, **place, "similarity": found[f"{role}_values"]})


def _basis(features: str, reference: int, by_rank_sum: bool) -> str:
    scale = f"{reference} training slide(s) of other patients" if reference else "the pair itself, for want of others"
    if features != PATHOMICS:
        return f"the features of {features}, scaled on {scale}"
    if by_rank_sum:
        return f"five shape and five texture features, chosen by rank-sum and scaled on {scale}"
    return f"ten standard nuclear features, as there are too few patients to choose by, scaled on {scale}"


def pair_tables(pairs: list[MappedPair]) -> dict[str, pd.DataFrame]:
    rows: Mapping[str, list[dict]] = {name: [] for name in _COLUMNS}
    for own in pairs:
        names, values = {"primary": own.primary, "metastasis": own.metastasis}, own.tile_map.values
        summary = np.isfinite(values).sum(), float(np.nanmean(values)), own.training_slides, own.basis
        rows["pairs"].append(names | dict(zip(_COLUMNS["pairs"], summary, strict=True)))
        for name, table in (("regions", own.regions), ("closest", own.closest), ("features", own.features)):
            rows[name].extend(names | row for row in table.to_dict("records"))
    return {name: pd.DataFrame(rows[name], columns=[*Pair._fields, *own]) for name, own in _COLUMNS.items()}


def write_pairs(out: Path, pictures: Path, pairs: list[MappedPair]) -> None:
    """Maps and pictures. Those of pairs that the study no longer has are removed."""
    maps = defaultdict(list)
    contents = {}
    for pair in pairs:
        maps[maps_path(out, SIMILARITY, pair.primary)].append(pair.tile_map)
        for name, content in pair.pictures.items():
            contents[pictures / pair.primary / f"{pair.metastasis}-{name}.jpg"] = content
    mark_as_output(pictures)
    mark_as_output(out / "maps")
    for path, content in contents.items():
        write_bytes(path, content)
    for path, tile_maps in maps.items():
        write_maps(path, tile_maps)
    prune(pictures, keep=contents)
    prune(out / "maps" / SIMILARITY, keep=maps)
