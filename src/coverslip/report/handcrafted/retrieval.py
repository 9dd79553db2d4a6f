"""How well the nearest cases share a sample's class."""

from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from coverslip.explain.retrieval import Retrieval
from coverslip.report.blocks import Block, Chart, Table
from coverslip.report.handcrafted.style import number, shortened, styles

_HEADINGS = {
    "prevalence": "Prevalence",
    "mean_average_precision": "Mean average precision",
    "auprc": "AUPRC",
    "nearest_agrees": "Nearest case agrees",
}


def retrieval_blocks(found: Retrieval, name: str, classes: tuple[str, ...]) -> list[Block]:
    if found.summary.empty:
        return ["Retrieval cannot be scored, since no two of these patients share a class."]
    rows = found.summary[["class", "queries"]].rename(columns=str.capitalize)
    rows = rows.join(found.summary[list(_HEADINGS)].map(number).rename(columns=_HEADINGS))
    caption = (
        "Case retrieval. Each sample ranks those of other patients by distance, and the curves are averaged by rank "
        "within its class. Ticks on the right mark each class's prevalence, which is the precision of chance."
    )
    note = "Among few samples, chance gives a mean average precision somewhat above the prevalence."
    chart = Chart(name, caption, found.curves, partial(_draw_curves, classes), (7.5, 3.8))
    return [chart, Table("Case retrieval", rows, note)]


def _draw_curves(classes: tuple[str, ...], figure: Figure, data: pd.DataFrame) -> None:
    axes, looks = figure.subplots(), styles(classes)
    curves = {str(name): own for name, own in data.groupby("class", sort=False)}
    lines = []
    for name, own in curves.items():
        look, precision = looks[name], own["precision"].to_numpy()
        lines += axes.plot([0, *own["recall"]], [precision[0], *precision], color=look.colour, linestyle=look.line)
        axes.plot(1, precision[-1], marker=1, markersize=9, markeredgewidth=2, color=look.colour, clip_on=False)
    axes.set(xlim=(0, 1), ylim=(0, 1.02), xlabel="Recall", ylabel="Precision")
    figure.legend(lines, map(shortened, curves), loc="outside right upper", ncols=-(-len(lines) // 16))
