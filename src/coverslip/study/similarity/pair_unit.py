"""The unit of work that maps one pair."""

import contextlib
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from coverslip.cohort.bags import Bag
from coverslip.errors import InputError
from coverslip.explain.pair_pictures import map_picture, patch_sheet
from coverslip.explain.similarity import chosen_features, named_regions, region_means, similarity, standard_features
from coverslip.learners.tabular import fit_scaling
from coverslip.outcomes.outcome import Arrays
from coverslip.pathomics import slide_vector
from coverslip.slides import reopen_slide
from coverslip.slides.annotations.regions import read_areas
from coverslip.store import versions
from coverslip.store.contents import SlideEntry
from coverslip.store.grids import read_grid
from coverslip.store.keys import checksum, digest
from coverslip.store.maps import TileMap

REFERENCE_PATCHES, SIGNAL_PATCHES = 100, 1000
"""From each training slide, and from the metastasis."""


class Described(NamedTuple):
    """A slide with its patches' features."""

    entry: SlideEntry
    bag: Bag
    label: int


@dataclass(frozen=True, kw_only=True)
class PairUnit:
    primary: Described
    metastasis: Described
    reference: list[Described]
    """Training slides of other patients."""
    is_pathomic: bool
    regions: Path | None
    closest: int
    seed: int

    @property
    def key(self) -> str:
        slides = self.primary, self.metastasis
        pair = [(slide.bag.key, slide.bag.grid_key, slide.entry.mpp, slide.entry.fingerprint) for slide in slides]
        reference = [(own.bag.key, own.entry.patient, own.label) for own in self.reference]
        regions = self.regions and checksum(self.regions)
        return digest(versions.PAIR_MAPS, pair, reference, self.is_pathomic, regions, self.closest, self.seed)


def map_pair(unit: PairUnit) -> Arrays:
    """The primary's map, both slides' closest patches, and the regions' means. Pictures are JPEG files' bytes."""
    typical = _sample(unit.metastasis, SIGNAL_PATCHES, unit.seed)
    columns, gain, by_rank_sum = _measure(unit)
    signal = slide_vector(typical[:, columns], representative=True)
    found = {"columns": columns, "by_rank_sum": np.array(by_rank_sum), "reference": np.array(len(unit.reference))}
    maps = {}
    for role, described in (("primary", unit.primary), ("metastasis", unit.metastasis)):
        coords, side = read_grid(described.bag.slides[0][0].path, described.entry.mpp)
        values = np.concatenate([similarity(chunk[:, columns], signal, gain) for chunk in described.bag.chunks()])
        if not np.isfinite(values).any():
            raise InputError("none of the compared features is both defined and varied. Choose other `features`.")
        best = np.argsort(-values, kind="stable")[: min(unit.closest, np.isfinite(values).sum())]
        maps[role] = TileMap("", coords, side, values.astype(np.float32))
        found |= {f"{role}_side": np.array(side), f"{role}_closest": coords[best], f"{role}_values": values[best]}
        if described.entry.path:
            with reopen_slide(described.entry.path, described.entry.mpp) as slide:
                found[f"{role}_sheet"] = _jpeg(patch_sheet(slide, coords[best], side))
    return found | _over_the_primary(unit, maps["primary"])


def _measure(unit: PairUnit) -> tuple[np.ndarray, np.ndarray, bool]:
    """The columns that are compared, 1/SD of each, and whether rank-sums chose them."""
    # With no other patient, the pair's own spread is the only scale there is.
    slides = unit.reference or [unit.primary, unit.metastasis]
    samples = [_sample(own, REFERENCE_PATCHES, unit.seed) for own in slides]
    patches, sizes = np.concatenate(samples), [len(own) for own in samples]
    columns, chosen = np.arange(patches.shape[1]), None
    if unit.is_pathomic:
        labels, patients = [own.label for own in slides], [own.entry.patient for own in slides]
        chosen = chosen_features(patches, np.repeat(labels, sizes), np.repeat(patients, sizes))
        columns = standard_features() if chosen is None else chosen
    return columns, fit_scaling(patches[:, columns])["gain"], chosen is not None


def _sample(slide: Described, most: int, seed: int) -> np.ndarray:
    return slide.bag.sample(most, np.random.default_rng(seed))


def _over_the_primary(unit: PairUnit, tile_map: TileMap) -> Arrays:
    """Regions are given from the most similar down, and then what lies outside them all."""
    entry = unit.primary.entry
    with reopen_slide(entry.path, entry.mpp) if entry.path else contextlib.nullcontext() as slide:
        regions = named_regions(read_areas(unit.regions, slide.bounds if slide else (0,) * 4)) if unit.regions else {}
        names, areas = np.array(list(regions), str), list(regions.values())
        counts, means = region_means(tile_map, areas)
        order = np.argsort(-means[:-1], kind="stable")
        ranked = {rank: areas[index] for rank, index in enumerate(order, 1)}
        drawn = {"picture": _jpeg(map_picture(slide, tile_map, ranked))} if slide else {}
    rows = np.append(order, len(order))
    found = {"coords": tile_map.coords, "values": tile_map.values}
    return found | drawn | {"regions": names[order], "region_patches": counts[rows], "region_means": means[rows]}


def _jpeg(pixels: np.ndarray) -> np.ndarray:
    return cv2.imencode(".jpg", pixels[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 85])[1]
