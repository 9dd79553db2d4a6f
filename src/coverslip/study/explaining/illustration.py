"""Choosing the heat maps and tiles that a report shows."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from coverslip.evaluation.predictor import SLIDES
from coverslip.evaluation.scoring import Scored
from coverslip.explain.galleries import Pictures, extreme_tiles, guided_path, map_picture, reduced
from coverslip.explain.heat_maps import attention_name, contribution_name
from coverslip.outcomes.classes import ClassTarget
from coverslip.report.blocks import Block, Gallery, Section
from coverslip.store.contents import SlideEntry
from coverslip.store.maps import GRADCAM, MODELS, TileMap, maps_path, read_maps

_SEARCHED, _MOST_CLASSES = 24, 6


def heat_map_section(out: Path, scored: Scored, slides: Sequence[Sequence[SlideEntry]]) -> Section | None:
    """`slides` are those of each distinct sample of `scored`."""
    target, columns = scored.outcome.target, scored.distinct.columns[SLIDES]
    if isinstance(target, ClassTarget):
        rankings = {f"Most like {name}": (name, columns[f"p_{name}"], 1) for name in target.classes[:_MOST_CLASSES]}
    else:
        rankings = {"Highest risk": ("risk", columns["risk"], 1), "Lowest risk": ("risk", columns["risk"], -1)}
    examples: Pictures = []
    guided: Pictures = []
    galleries, attention = [], []
    for title, (output, scores, sign) in rankings.items():
        first = [entry for row in np.argsort(-sign * scores, kind="stable")[:_SEARCHED] for entry in slides[row]]
        maps = _named(out, first, contribution_name(SLIDES, output))
        attention += _named(out, first, attention_name(SLIDES))
        examples += [
            (f"{title}: {entry.name}", map_picture(entry, own)) for entry, own in maps[: 1 + (len(rankings) < 3)]
        ]
        galleries.append(
            (f"Tiles that most {'raise' if sign > 0 else 'lower'} the score for {output}", extreme_tiles(maps, sign))
        )
        guided += _grad_cam(out, first[0])
    galleries.append(("Tiles that get least attention", extreme_tiles(attention, -1)))
    note = (
        "Each tile’s contribution to “slides”: red raises the score and blue lowers it, on each slide’s own scale. "
        "Every map comes from a model that did not see the patient. The command “coverslip view” shows them all."
    )
    if scored.has_repeats:
        note += " A patient whom several draws score has the map of the first."
    blocks: list[Block] = [Gallery("", examples, note)] * bool(examples)
    blocks += [Gallery(title, pictures, small=True) for title, pictures in galleries if pictures]
    blocks += [
        Gallery("The DenseNet’s Grad-CAM", guided, "A large slide is sampled, and its picture is then a mosaic.")
    ] * bool(guided)
    return Section("Heat maps", blocks) if blocks else None


def _named(out: Path, entries: Sequence[SlideEntry], name: str) -> list[tuple[SlideEntry, TileMap]]:
    paths = [(entry, maps_path(out, MODELS, entry.name)) for entry in entries]
    return [(entry, own) for entry, path in paths if path.exists() for own in read_maps(path) if own.name == name]


def _grad_cam(out: Path, entry: SlideEntry) -> Pictures:
    if not (path := maps_path(out, GRADCAM, entry.name)).exists():
        return []
    first = read_maps(path)[0]
    return [(f"{entry.name}, {first.name}", map_picture(entry, first)), ("Guided", reduced(guided_path(path, 0)))]
