"""The UMAP of the selected features: by class, with its clusters, and by any column of the table."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure

from coverslip.report.blocks import GREY, PALETTE, Chart
from coverslip.report.handcrafted.style import Style, shortened, styles

_XY = ["umap_1", "umap_2"]
_SIZE = 7.5, 4.4
_MOST_LEVELS = 2 * len(PALETTE)


def umap_by_class(places: pd.DataFrame, classes: Sequence[str]) -> Chart:
    caption = (
        "UMAP by class, with its agglomerative clusters outlined and numbered. Neither saw the classes. "
        "Near samples are alike, but the gaps between groups mean little."
    )
    return Chart("umap", caption, places, partial(_draw_classes, classes), _SIZE)


def umap_by_column(places: pd.DataFrame, place: int, column: str, cells: Sequence[str | None]) -> Chart:
    data = places.assign(value=pd.Series(list(cells), dtype=object))
    return Chart(f"umap_column_{place}", f"The same UMAP by {column}.", data, partial(_draw_column, column), _SIZE)


def _draw_classes(classes: Sequence[str], figure: Figure, data: pd.DataFrame) -> None:
    axes, margin = _plane(figure), 0.04 * np.ptp(data[_XY].to_numpy(), 0).max()
    for cluster, own in data.groupby("cluster"):
        outline = shapely.get_coordinates(shapely.MultiPoint(own[_XY].to_numpy()).convex_hull.buffer(margin))
        axes.fill(*outline.T, facecolor=(GREY, 0.06), edgecolor=(GREY, 0.6), linewidth=0.8, linestyle="-")
        badge = {"boxstyle": "circle,pad=0.2", "facecolor": "white", "edgecolor": GREY, "linewidth": 0.8}
        x, y = outline[np.linalg.norm(outline - data[_XY].mean().to_numpy(), axis=1).argmax()]
        axes.text(x, y, str(cluster), size=8, ha="center", va="center", bbox=badge)
    _draw_levels(axes, data, data["class"], styles(classes), "")


def _draw_column(column: str, figure: Figure, data: pd.DataFrame) -> None:
    axes, cells = _plane(figure), data["value"]
    numbers = pd.to_numeric(cells, errors="coerce")
    numeric = np.isfinite(numbers).sum() == cells.count()
    if numeric and cells.nunique() > len(PALETTE):
        _draw_levels(axes, data, cells, {}, "", cells.isna())
        dots = _dots(axes, data, cells.notna(), c=numbers.dropna())
        figure.colorbar(dots, label=shortened(column, 40), shrink=0.7)
    else:
        commonest = cells.value_counts().index[:_MOST_LEVELS]
        levels = sorted(commonest, key=lambda level: pd.to_numeric(level) if numeric else level)
        _draw_levels(axes, data, cells, styles(levels), shortened(column), ~cells.isin(levels))


def _plane(figure: Figure) -> Axes:
    axes = figure.subplots()
    axes.set(xticks=[], yticks=[], xlabel="UMAP 1", ylabel="UMAP 2")
    axes.set_aspect(1, "datalim")
    return axes


def _dots(axes: Axes, data: pd.DataFrame, rows: pd.Series, **look: Any) -> PathCollection:
    x, y = data.loc[rows, _XY].to_numpy().T
    return axes.scatter(x, y, np.clip(4000 / len(data), 9, 42), edgecolors="white", linewidths=0.5, **look)


def _draw_levels(
    axes: Axes,
    data: pd.DataFrame,
    cells: pd.Series,
    looks: Mapping[str, Style],
    title: str,
    faint: pd.Series | None = None,
) -> None:
    layers = [(shortened(name), cells == name, look.colour, look.marker) for name, look in looks.items()]
    if faint is not None:
        layers.append(("other or missing" if cells[faint].count() else "missing", faint, "#c5ccd3", "X"))
    layers = [layer for layer in layers if layer[1].any()]
    dots = [_dots(axes, data, own, color=colour, marker=marker) for _, own, colour, marker in layers]
    if dots:
        names = [f"{name} ({own.sum()})" for name, own, *_ in layers]
        axes.figure.legend(dots, names, title=title, loc="outside right upper", ncols=-(-len(dots) // 18))
