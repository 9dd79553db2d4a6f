"""Charts with one small panel for each horizon or class."""

import math
from collections.abc import Callable

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from coverslip.report.blocks import Chart

MAX_PANELS = 12


def panels(
    name: str, caption: str, parts: dict[str, pd.DataFrame], draw: Callable[[Axes, pd.DataFrame], None], x: str, y: str
) -> Chart:
    data = pd.concat(parts, names=["panel", None]).reset_index(level=0)
    count = min(len(parts), MAX_PANELS)
    columns = count if count <= 4 else 3 if count in (5, 6, 9) else 4
    rows = math.ceil(count / columns)

    def drawn(figure: Figure, data: pd.DataFrame) -> None:
        for place, (title, own) in zip(range(count), data.groupby("panel", sort=False), strict=False):
            axes = figure.add_subplot(rows, columns, place + 1)
            draw(axes, own)
            axes.set_title(str(title))
            axes.tick_params(labelsize=8)
        figure.supxlabel(x, fontsize=10)
        figure.supylabel(y, fontsize=10)
        if (legend := figure.axes[0].get_legend_handles_labels())[0]:
            figure.legend(*legend, loc="outside upper center", ncols=4)

    caption += f" The first {MAX_PANELS} are drawn, and the data holds all." * (len(parts) > count)
    return Chart(name, caption, data, drawn, (min(7.5, 0.6 + 3 * columns), 0.7 + rows * min(2.6, 7.5 / columns)))
