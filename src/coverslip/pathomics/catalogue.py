"""The list of feature families, and the names and values of their features."""

from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np

from coverslip.errors import InputError
from coverslip.pathomics.families import (
    cluster_graph,
    cytoplasm_texture,
    density,
    diversity,
    fedeg,
    fractal,
    nuclear_texture,
    run_length,
    shape,
)
from coverslip.pathomics.tile import Tile
from coverslip.pathomics.vocabulary import Family, Feature

_MODULES = (shape, nuclear_texture, cytoplasm_texture, cluster_graph, fedeg, diversity, fractal, run_length, density)
_FAMILIES: dict[str, Family] = {module.FAMILY.name: module.FAMILY for module in _MODULES}
FAMILIES = tuple(_FAMILIES)


def dictionary(families: Sequence[str] = FAMILIES) -> list[Feature]:
    """The name, family and meaning of each feature, in the order of the columns."""
    return [feature for family in _look_up(families) for feature in _features(family)]


def feature_names(families: Sequence[str] = FAMILIES) -> list[str]:
    """The name of each column."""
    return [feature.name for feature in dictionary(families)]


def describe_tile(tile: Tile, families: Sequence[str] = FAMILIES) -> np.ndarray:
    """One float32 per feature; NaN where it is undefined."""
    return as_features(family.measure(tile) for family in _look_up(families))


def as_features(parts: Iterable[np.ndarray]) -> np.ndarray:
    """Measures joined as float32, with NaN for all that are undefined. A generator is run without NumPy's warnings."""
    with np.errstate(all="ignore"):
        values = np.concatenate(list(parts)).astype(np.float32)
    values[np.isinf(values)] = np.nan
    return values


def _look_up(families: Sequence[str]) -> list[Family]:
    if not families or not set(families) <= set(FAMILIES):
        raise InputError(f"{families!r} is not a list of pathomic families. Choose from: {', '.join(FAMILIES)}.")
    return [_FAMILIES[name] for name in dict.fromkeys(families)]


@cache
def _features(family: Family) -> list[Feature]:
    return [Feature(f"{family.name}.{name}", family.name, text[0].upper() + text[1:]) for name, text in family.terms()]
