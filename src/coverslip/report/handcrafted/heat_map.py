"""The selected features of each sample, with samples and features in the order of Ward's clustering."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.cluster import hierarchy

from coverslip.report.blocks import GREY, Chart
from coverslip.report.handcrafted.style import shortened, styles


def heat_map(scaled: pd.DataFrame, labels: np.ndarray, classes: Sequence[str]) -> Chart:
    caption = (
        "Each column is a sample, in the order of Ward's hierarchical clustering, with its class beneath. "
        "Features run from their least (0) to their greatest (1) value among the training samples. "
        "An undefined value is shown as their mean."
    )
    data = scaled.assign(**{"class": labels}).rename_axis("sample").reset_index()
    return Chart("clustered_heat_map", caption, data, partial(_draw, classes), (9.0, 4.2 + 0.06 * len(classes)))


def _draw(classes: Sequence[str], figure: Figure, data: pd.DataFrame) -> None:
    values = data.drop(columns=["sample", "class"])
    if values.shape[1] > 1:
        values = values.iloc[:, hierarchy.leaves_list(hierarchy.ward(values.T))]
    tree = hierarchy.dendrogram(hierarchy.ward(values), no_plot=True)
    top, cells, strip = figure.subplots(3, sharex=True, height_ratios=[3, 10, 0.8])
    # SciPy sets the leaves ten units apart.
    branches = np.stack([np.array(tree["icoord"]) / 10 - 0.5, tree["dcoord"]], -1)
    top.add_collection(LineCollection(list(branches), colors=GREY, linewidths=0.8))
    top.set(ylim=(0, 1.03 * branches[..., 1].max()))
    top.set_axis_off()
    ordered = values.iloc[tree["leaves"]].T
    shown = cells.imshow(ordered, "bone_r", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    cells.set_yticks(range(values.shape[1]), list(values), size=8)
    figure.colorbar(shown, ax=cells, ticks=[0, 1], extend="both", pad=0.02, aspect=18)
    looks, labels = styles(classes), data["class"].iloc[tree["leaves"]]
    strip.imshow([[to_rgb(looks[name].colour) for name in labels]], aspect="auto", interpolation="nearest")
    strip.set_yticks([0], ["Class"], size=9)
    for axes in (cells, strip):
        axes.set(frame_on=False, xticks=[])
        axes.tick_params(length=0)
    present = [name for name in classes if name in set(labels)]
    keys = [Line2D([], [], color=looks[name].colour, marker="s", linestyle="") for name in present]
    figure.legend(keys, map(shortened, present), loc="outside lower center", ncols=4, handletextpad=0.1, fontsize=9)
