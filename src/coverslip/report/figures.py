"""The report's figures, as SVG. The colours are Okabe and Ito's, which colour-blind readers can tell apart."""

import io
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from coverslip.evaluation.cross_validation import SLIDES
from coverslip.evaluation.survival import SurvivalFindings

P = ParamSpec("P")

_BLUE, _ORANGE, _GREEN, _GREY = "#0072B2", "#D55E00", "#009E73", "#5f6b76"
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "coverslip",
    "text.parse_math": False,  # A user's $ is a dollar.
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


def _as_svg(draw: Callable[P, Figure]) -> Callable[P, str]:
    @wraps(draw)
    def drawn(*args: P.args, **kwargs: P.kwargs) -> str:
        with matplotlib.rc_context(_STYLE), io.StringIO() as text:  # type: ignore[arg-type]
            draw(*args, **kwargs).savefig(text, format="svg", metadata={"Date": None, "Creator": None})
            return text.getvalue()

    return drawn


@_as_svg
def forest(rows: pd.DataFrame, label: str) -> Figure:
    """Each model's estimate and interval."""
    figure = Figure((7.5, 0.9 + 0.28 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for place, row in enumerate(rows.to_dict("records")):
        colour = _BLUE if row["model"] == SLIDES else _GREY
        axes.plot([row["low"], row["high"]], [place, place], color=colour, linewidth=2, solid_capstyle="round")
        axes.plot(row["value"], place, "o", color=colour)
    axes.axvline(0.5, color=_GREY, linewidth=0.8, linestyle=":")
    axes.set_yticks(range(len(rows)), list(rows["model"]))
    axes.set(ylim=(len(rows) - 0.4, -0.6), xlabel=f"{label} (0.5 is chance)")
    return figure


@_as_svg
def kaplan_meier(findings: SurvivalFindings) -> Figure:
    """Survival in the two risk groups, with the numbers at risk beneath."""
    outcome = findings.outcome
    figure = Figure((7.5, 4.3), layout="constrained")
    axes, counts = figure.subplots(2, sharex=True, height_ratios=[6, 1])
    end = outcome.time.max() or 1
    ticks = [tick for tick in MaxNLocator(6).tick_values(0, end) if 0 <= tick <= end]
    groups = {"Low risk": (~findings.high_risk, _BLUE), "High risk": (findings.high_risk, _ORANGE)}
    for place, (name, (inside, colour)) in enumerate(groups.items()):
        if not inside.any():
            continue
        group = outcome.take(np.flatnonzero(inside))
        times, curve = np.r_[0, group.risk_sets.times], group.risk_sets.kaplan_meier()
        label = f"{name}: {len(group)} patients, {group.event.sum()} events"
        axes.step(times, curve(times), where="post", color=colour, label=label)
        low, high = (limit(times) for limit in group.risk_sets.kaplan_meier_band())
        axes.fill_between(times, low, high, step="post", color=colour, alpha=0.13, linewidth=0)
        censored = np.unique(group.time[~group.event])
        axes.plot(censored, curve(censored), "|", color=colour, markersize=5, markeredgewidth=0.7)
        for tick in ticks:
            counts.text(tick, place, str((group.time >= tick).sum()), ha="center", va="center", color=colour)
    axes.set(ylim=(0, 1.02), xlim=(-0.04 * end, 1.02 * end), xticks=ticks, ylabel="Survival")
    axes.set_xlabel(f"Time ({outcome.target.unit})" if outcome.target.unit else "Time")
    axes.tick_params(labelbottom=True)
    axes.legend(loc="upper right")
    counts.set_yticks([0, 1], list(groups))
    counts.set(ylim=(1.5, -0.5), frame_on=False)
    counts.set_title("Number at risk", loc="left", fontsize=10)
    counts.tick_params(length=0, labelbottom=False)
    return figure


@_as_svg
def calibration(findings: SurvivalFindings) -> Figure:
    """Observed against predicted survival at each horizon."""
    shown = dict(list(findings.calibration.items())[:4])
    figure = Figure((min(7.5, 3.2 * len(shown)), 2.9), layout="constrained")
    panels = figure.subplots(1, len(shown), sharey=True, squeeze=False)[0]
    for axes, (horizon, rows) in zip(panels, shown.items(), strict=True):
        axes.plot([0, 1], [0, 1], color=_GREY, linewidth=0.8, linestyle=":")
        axes.vlines(rows[:, 0], rows[:, 2], rows[:, 3], color=_GREEN, linewidth=1)
        axes.plot(rows[:, 0], rows[:, 1], "o", color=_GREEN, markersize=4)
        axes.set(xlim=(0, 1.02), ylim=(0, 1.02), xlabel="Predicted survival", aspect=1)
        axes.set_title(f"At {horizon:g} {findings.outcome.target.unit or ''}", fontsize=10)
    panels[0].set_ylabel("Observed survival")
    return figure
