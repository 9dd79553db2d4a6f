"""What the handcrafted model's tables and charts share."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from coverslip.outcomes.classes.metrics import macro
from coverslip.report.blocks import PALETTE


class Style(NamedTuple):
    colour: str
    marker: str
    line: str


def styles(names: Iterable[str]) -> dict[str, Style]:
    """Past the palette's end, the marker and the line tell apart the classes of one colour."""
    shapes = zip(itertools.cycle("o^sDv"), itertools.cycle(["-", "--", ":", "-."]))
    return dict(zip(names, (Style(colour, *shape) for shape in shapes for colour in PALETTE), strict=False))


def number(value: float) -> str:
    return "undefined" if np.isnan(value) else f"{value:.2f}"


def family_name(family: str) -> str:
    return "FeDeG" if family == "fedeg" else family.replace("_", " ").capitalize()


def shortened(text: str, most: int = 24) -> str:
    """For a chart, which a long label would squeeze. Its data keep the whole text."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def auc_rows(heading: str, aucs: Mapping[str, Iterable[float | None]], classes: Sequence[str]) -> pd.DataFrame:
    """A row for each of `aucs`, with each class's AUC and their mean."""
    values = {name: np.array(list(own), float) for name, own in aucs.items()}
    rows = [[name, *map(number, own), number(float(macro(list(own))))] for name, own in values.items()]
    return pd.DataFrame(rows, columns=[heading, *classes, "Mean"])
