"""Measuring named features on the tiles that move a deep model's prediction most."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from coverslip.explain.vocabulary import FEWEST_PATIENTS, contrasts, extreme_tiles
from coverslip.report.blocks import Section
from coverslip.report.vocabulary import vocabulary
from coverslip.runtime.workers import Failure
from coverslip.store.contents import SlideEntry
from coverslip.store.maps import MODELS, maps_path, read_maps
from coverslip.study.explaining.vocabulary_tiles import ChosenTiles, measure_chosen
from coverslip.study.keyed import keep_arrays
from coverslip.text import some

logger = logging.getLogger(__name__)

MAX_PATIENTS = 30


def vocabulary_section(
    out: Path, entries: Sequence[SlideEntry], map_name: str, seed: int, *, predicted: str = "the prediction"
) -> Section | None:
    """What the signed map `map_name` responds to, or None if too few patients have it, a slide and nuclei.

    `predicted` says what a positive value raises, such as "the predicted risk".
    """
    slides = defaultdict(list)
    for entry in entries:
        if entry.path and entry.nuclei and maps_path(out, MODELS, entry.name).exists():
            slides[entry.patient].append(entry)
    shuffled = np.random.default_rng(seed).permutation(sorted(slides)).tolist()
    chosen = (units for patient in shuffled if (units := _chosen_tiles(out, slides[patient], map_name)))
    units = [unit for own in islice(chosen, MAX_PATIENTS) for unit in own]
    if len({unit.entry.patient for unit in units}) < FEWEST_PATIENTS:
        return None
    patients, lost = _measured(units, out / "vocabulary")
    if len(patients) < FEWEST_PATIENTS or (found := contrasts(patients)).empty:
        return None
    notes = [f"{len(patients)} of {len(slides)} patients were measured."]
    notes += [f"They are a random sample of at most {MAX_PATIENTS}."] * (len(slides) > MAX_PATIENTS)
    notes += [f"These slides could not be measured: {some(lost)}"] * bool(lost)
    return vocabulary(found, map_name=map_name, predicted=predicted, notes=[" ".join(notes)])


def _chosen_tiles(out: Path, entries: list[SlideEntry], map_name: str) -> list[ChosenTiles]:
    """One patient's extreme tiles, over all their slides."""
    maps = [
        (entry, own)
        for entry in entries
        for own in read_maps(maps_path(out, MODELS, entry.name))
        if own.name == map_name
    ]
    values = np.concatenate([np.empty(0), *(own.values for _, own in maps)])
    directions = np.zeros(len(values), np.int8)
    raising, lowering = extreme_tiles(values)
    directions[raising], directions[lowering] = 1, -1
    units = []
    for entry, own in maps:
        here, directions = np.split(directions, [len(own.values)])
        if here.any():
            units.append(ChosenTiles(entry, own.coords[here != 0], own.side, here[here != 0] > 0))
    return units


def _measured(units: list[ChosenTiles], folder: Path) -> tuple[list[tuple[np.ndarray, np.ndarray]], list[str]]:
    """The raising and the lowering tiles × words of each patient who has both, and the slides that failed."""
    parts, lost = defaultdict(list), []
    for unit, result in zip(
        units, keep_arrays(measure_chosen, units, folder, "Naming what the model sees"), strict=True
    ):
        if isinstance(result, Failure):
            logger.warning("%s is left out of the model's description: %s", unit.entry.name, result.reason)
            lost.append(unit.entry.name)
        else:
            parts[unit.entry.patient].append((result["values"], unit.raises))
    tiles = [[np.concatenate(column) for column in zip(*own, strict=True)] for own in parts.values()]
    return [(values[raises], values[~raises]) for values, raises in tiles if raises.any() and not raises.all()], lost
