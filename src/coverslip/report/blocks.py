"""What a page is made of. Text is always shown as text."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import matplotlib
import pandas as pd
from cycler import cycler
from matplotlib.figure import Figure

BLUE, ORANGE, GREEN, GREY = "#0072B2", "#D55E00", "#009E73", "#5f6b76"
PALETTE = (BLUE, ORANGE, GREEN, "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442")
"""Okabe and Ito's colours, which colour-blind readers can tell apart."""
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "coverslip",
    "text.parse_math": False,  # A user's $ is a dollar.
    "font.size": 10,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(linestyle=["-", "--", ":"]) * cycler(color=PALETTE),
    "legend.frameon": False,
}


@dataclass(frozen=True, eq=False)
class Chart:
    """Shown in the page, and saved as `figures/<name>.svg` with its data as `figures/<name>.csv`."""

    name: str
    caption: str
    data: pd.DataFrame
    draw: Callable[[Figure, pd.DataFrame], object]
    """Draws the data, and nothing else, on an empty figure."""
    size: tuple[float, float] = (7.5, 4.0)

    def svg(self) -> str:
        with matplotlib.rc_context(_STYLE), io.StringIO() as text:  # type: ignore[arg-type]
            figure = Figure(self.size, layout="constrained")
            self.draw(figure, self.data)
            figure.savefig(text, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
            return text.getvalue()


@dataclass(frozen=True, eq=False)
class Table:
    """Cells are shown as they are, so numbers should come formatted."""

    title: str
    rows: pd.DataFrame
    note: str = ""
    bold: Sequence[int] = ()
    folded: bool = False


@dataclass(frozen=True, eq=False)
class Gallery:
    title: str
    pictures: Sequence[tuple[str, bytes]]
    """Captions, and JPEG files."""
    note: str = ""
    small: bool = False


Block = str | Chart | Table | Gallery


@dataclass(frozen=True, eq=False)
class Section:
    title: str
    blocks: Sequence[Block]
