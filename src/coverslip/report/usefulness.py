"""Calibration and decision curves."""

import pandas as pd
from matplotlib.axes import Axes

from coverslip.evaluation.chances import questions
from coverslip.evaluation.predictor import BOTH, SLIDES
from coverslip.evaluation.scoring import Scored
from coverslip.evaluation.usefulness import EVERYONE, calibration_bins, net_benefit, observed_over_expected
from coverslip.learners.learner import CLINICAL
from coverslip.report import wording
from coverslip.report.blocks import BLUE, GREEN, GREY, ORANGE, Block, Section, Table
from coverslip.report.models import intervals
from coverslip.report.panels import panels

_LINES = {SLIDES: (BLUE, "-"), CLINICAL: (ORANGE, "--"), BOTH: (GREEN, "-."), EVERYONE: (GREY, ":")}


def usefulness_sections(scored: Scored) -> list[Section]:
    if not (asked := questions(scored)):
        return []
    models = [name for name in _LINES if name in scored.columns]
    bins = {own.title: calibration_bins(own.chances[SLIDES], own.rate, 10 if len(asked) > 3 else 5) for own in asked}
    ratios = {"For": [own.title for own in asked]} | {
        name: [wording.interval(*observed_over_expected(own.chances[name], own.rate), ".2f") for own in asked]
        for name in models
    }
    curves = {own.title: net_benefit({name: own.chances[name] for name in models}, own.rate) for own in asked}
    counted_once = wording.counted_once(scored.has_repeats)
    calibration = (
        "Samples in equal groups by the chance that “slides” gives them, with 95% intervals. Points on the diagonal "
        f"are well calibrated.{counted_once}"
    )
    decisions = (
        "The net benefit of acting on those whose predicted chance exceeds a threshold. A model helps at the "
        f"thresholds where it lies above both acting on everyone and acting on no one, which is zero.{counted_once}"
    )
    return [
        Section(
            "Calibration",
            [
                panels("calibration", calibration, bins, _calibration, "Predicted", "Observed"),
                Table("Observed over expected", pd.DataFrame(ratios), "Above 1, the model predicts too few."),
            ],
        ),
        Section(
            "Decision curves", [panels("decision curves", decisions, curves, _decisions, "Threshold", "Net benefit")]
        ),
    ]


def transport_section(scored: Scored, estimates: pd.DataFrame) -> Section:
    """For a frozen model, from its rows of `metrics.csv`."""
    slopes = intervals(estimates, "model", {"calibration_slope": "Calibration slope"})
    blocks: list[Block] = [
        Table("", slopes, "A slope of 1 is ideal. Below 1, the model is too sure of itself here.", [0])
    ]
    if (risk := scored.columns[SLIDES].get("risk")) is not None:
        blocks.append(
            f"In this cohort the “slides” risk has a mean of {risk.mean():+.2f} and an SD of {risk.std():.2f}, where "
            "training had 0 and about 1. A narrower spread lowers the c-index even when the model is right."
        )
    return Section("Calibration slope and spread", blocks)


def _calibration(axes: Axes, rows: pd.DataFrame) -> None:
    axes.plot([0, 1], [0, 1], ":", color=GREY, linewidth=0.8)
    axes.vlines(rows["predicted"], rows["low"], rows["high"], color=BLUE, linewidth=1)
    axes.plot(rows["predicted"], rows["observed"], "o", color=BLUE, markersize=4)
    axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])


def _decisions(axes: Axes, rows: pd.DataFrame) -> None:
    for name, own in rows.groupby("model", sort=False):
        colour, style = _LINES[str(name)]
        axes.plot(own["threshold"], own["net_benefit"], style, color=colour, label=name, linewidth=1.3)
    top = max(rows["net_benefit"].max(), 0.01)
    axes.axhline(0, color="black", linewidth=0.6, linestyle="-")
    axes.set(ylim=(-0.2 * top, 1.1 * top), xlim=(0, 0.9))
