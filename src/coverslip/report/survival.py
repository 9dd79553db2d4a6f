"""Risk groups, hazard ratios and metrics at fixed times."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from coverslip.evaluation.scoring import Scored
from coverslip.evaluation.survival import SurvivalFindings, survival_findings
from coverslip.report import wording
from coverslip.report.blocks import BLUE, ORANGE, Block, Chart, Section, Table
from coverslip.report.models import intervals

_COLOURS = {"Low risk": BLUE, "High risk": ORANGE}


def survival_section(scored: Scored, metrics: pd.DataFrame, terms: list[str]) -> Section:
    """`metrics` are those of `scored`, and `terms` names the columns of its covariates."""
    findings, folded = survival_findings(scored, terms), len(scored.fold_rows) > 1
    target = findings.outcome.target
    caption = (
        "Kaplan-Meier curves by “slides” risk, cut at the median of the training patients, with 95% bands. Ticks mark "
        f"censoring. Log-rank test{', stratified by fold' * folded}: p {'= ' * (findings.log_rank_p >= 0.001)}"
        f"{wording.p_value(findings.log_rank_p)}.{wording.counted_once(scored.has_repeats)}"
    )
    blocks: list[Block] = [
        Chart("kaplan-meier", caption, _curves(findings), partial(_kaplan_meier, target.unit), (7.5, 4.3)),
        _ratios(findings, folded, scored.has_repeats),
    ]
    for kind, title in {"auc": "AUC at fixed times", "brier": "Brier score at fixed times (lower is better)"}.items():
        if times := {f"{kind}_{t:g}": f"{t:g} {target.unit or ''}" for t in findings.outcome.scored_horizons}:
            blocks.append(Table(title, intervals(metrics, "model", times), "Weighted for censoring.", [0], folded=True))
    return Section("Risk groups", blocks)


def _ratios(findings: SurvivalFindings, folded: bool, has_repeats: bool) -> Table:
    ratios = [("slides risk, per SD", "nothing", findings.alone)]
    ratios += [(name, "the other terms", own) for name, own in findings.adjusted.items()]
    rows = [
        (
            name,
            adjusted,
            wording.interval(own.ratio, own.low, own.high, ".3g"),
            wording.p_value(own.p),
            wording.p_value(own.p_proportional) + ": may change with time" * (own.p_proportional < 0.05),
        )
        for name, adjusted, own in ratios
    ]
    note = "Cox models. Risk is in SD of the training patients." + folded * (
        " They are stratified by fold. These tests, like the log-rank test, treat the folds as independent, which "
        "makes their p-values somewhat small: they are exploratory."
    )
    columns = ["Term", "Adjusted for", "Hazard ratio", "p", "Proportional hazards, p"]
    return Table("Hazard ratios", pd.DataFrame(rows, columns=columns), note + wording.counted_once(has_repeats))


def _curves(findings: SurvivalFindings) -> pd.DataFrame:
    parts = []
    for name, inside in zip(_COLOURS, (~findings.high_risk, findings.high_risk), strict=True):
        if inside.any():
            sets = findings.outcome.take(np.flatnonzero(inside)).risk_sets
            low, high = (own.values for own in sets.kaplan_meier_band())
            counts = {"at_risk": sets.at_risk, "events": sets.events, "censored": sets.leaving - sets.events}
            curve = {
                "group": name,
                "time": sets.times,
                "survival": sets.kaplan_meier().values,
                "low": low,
                "high": high,
            }
            parts.append(pd.DataFrame(curve | counts))
    return pd.concat(parts)


def _kaplan_meier(unit: str | None, figure: Figure, data: pd.DataFrame) -> None:
    axes, counts = figure.subplots(2, sharex=True, height_ratios=[6, 1])
    end = data["time"].max() or 1
    ticks = [tick for tick in MaxNLocator(6).tick_values(0, end) if 0 <= tick <= end]
    for place, (name, colour) in enumerate(_COLOURS.items()):
        if (own := data[data["group"] == name]).empty:
            continue
        times, (curve, low, high) = np.r_[0, own["time"]], (np.r_[1, own[key]] for key in ("survival", "low", "high"))
        label = f"{name}: {own['at_risk'].max():.0f} patients, {own['events'].sum():.0f} events"
        axes.step(times, curve, "-", where="post", color=colour, label=label)
        axes.fill_between(times, low, high, step="post", color=colour, alpha=0.13, linewidth=0)
        censored = own[own["censored"] > 0]
        axes.plot(censored["time"], censored["survival"], "|", color=colour, markersize=5, markeredgewidth=0.7)
        for tick, left in zip(ticks, np.r_[own["at_risk"], 0][np.searchsorted(own["time"], ticks)], strict=True):
            counts.text(tick, place, f"{left:.0f}", ha="center", va="center", color=colour)
    axes.set(ylim=(0, 1.02), xlim=(-0.04 * end, 1.02 * end), xticks=ticks, ylabel="Survival")
    axes.set_xlabel(f"Time ({unit})" if unit else "Time")
    axes.tick_params(labelbottom=True)
    axes.legend(loc="upper right")
    counts.set_yticks([0, 1], list(_COLOURS))
    counts.set(ylim=(1.5, -0.5), frame_on=False)
    counts.set_title("Number at risk", loc="left")
    counts.tick_params(length=0, labelbottom=False)
