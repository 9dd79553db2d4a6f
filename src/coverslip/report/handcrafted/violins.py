"""Each feature's values by class, with every patient shown."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from coverslip.report.blocks import Chart
from coverslip.report.handcrafted.style import shortened, styles

_STARS = 0.05, 0.01, 0.001
_LEAST_FOR_A_VIOLIN = 5


def violins(name: str, subject: str, means: pd.DataFrame, tests: pd.DataFrame, classes: Sequence[str]) -> Chart:
    data = means.melt(var_name="feature", ignore_index=False).reset_index()
    data = data.merge(tests[["feature", "class", "p_holm"]], how="left")
    caption = (
        f"{subject}. Dots are patients and bars are medians. Stars mark a class that differs from the rest by a "
        f"Mann–Whitney test, after Holm's correction for {len(tests)} tests: * p < 0.05, ** < 0.01, *** < 0.001."
    )
    height = -(-means.shape[1] // 2) * (0.6 + 0.24 * means.index.nunique())
    return Chart(name, caption, data, partial(_draw, classes), (8.5, height))


def _draw(classes: Sequence[str], figure: Figure, data: pd.DataFrame) -> None:
    present = set(data["class"])
    colours = {name: look.colour for name, look in styles(classes).items() if name in present}
    features = data.groupby("feature", sort=False)
    panels = figure.subplots(-(-len(features) // 2), 2, sharey=True, gridspec_kw={"wspace": 0.05}).ravel()
    for axes, (feature, own) in zip(panels, features, strict=False):
        for place, (name, colour) in enumerate(colours.items()):
            _draw_class(axes, place, own[own["class"] == name].dropna(subset="value"), colour)
        low, high = axes.get_xlim()
        axes.set(xlim=(low, high + 0.08 * (high - low)), facecolor="#f7f9fa")
        axes.set_title(str(feature), loc="left", size=8)
        axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.ticklabel_format(axis="x", scilimits=(-3, 5))
        axes.xaxis.get_offset_text().set_size(8)
        axes.tick_params(labelsize=8, left=False)
        axes.spines["left"].set_visible(False)
    panels[0].set_yticks(range(len(colours)), map(shortened, colours))
    panels[0].set_ylim(len(colours) - 0.4, -0.6)
    for axes in panels[len(features) :]:
        axes.remove()


def _draw_class(axes: Axes, place: int, rows: pd.DataFrame, colour: str) -> None:
    values = rows["value"].to_numpy()
    if not len(values):
        return
    if len(values) >= _LEAST_FOR_A_VIOLIN and np.ptp(values):
        axes.violinplot(values, [place], orientation="horizontal", widths=0.9, showextrema=False)
        axes.collections[-1].set(facecolor=colour, alpha=0.25)
    jitter = np.random.default_rng(place).uniform(-0.17, 0.17, len(values))
    axes.scatter(values, place + jitter, 7, colour, linewidths=0, rasterized=len(values) > 50)
    axes.vlines(np.median(values), place - 0.33, place + 0.33, "black", linewidth=1.2)
    stars = "*" * sum(rows["p_holm"].iloc[0] < level for level in _STARS)
    axes.text(0.99, place + 0.1, stars, transform=axes.get_yaxis_transform(), ha="right", va="center")
