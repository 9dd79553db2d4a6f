"""Results class by class."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from coverslip.evaluation.predictor import PAPER_FUSION, SLIDES
from coverslip.evaluation.scoring import Scored
from coverslip.learners.learner import CLINICAL, DENSENET, PATHOMICS
from coverslip.outcomes.classes import Classes
from coverslip.outcomes.classes.metrics import ranked_counts
from coverslip.report import wording
from coverslip.report.blocks import GREY, Block, Chart, Section, Table
from coverslip.report.models import intervals
from coverslip.report.panels import panels

_DRAWN = (SLIDES, PATHOMICS, DENSENET, PAPER_FUSION, CLINICAL)
_POINTS, _MAX_NUMBERED = 300, 20


def classes_section(scored: Scored, metrics: pd.DataFrame) -> Section:
    """`metrics` are those of `scored`."""
    counted_once = wording.counted_once(scored.has_repeats)
    table_note = "For “slides”, each class against the rest."
    if scored.has_repeats:
        table_note += " This table uses every draw, so it can differ a little from the figures below."
    scored = scored.distinct
    outcome = scored.outcome
    assert isinstance(outcome, Classes)
    names, own = outcome.target.classes, metrics[metrics["model"] == SLIDES].set_index("metric")

    def by_class(*kinds: str) -> pd.DataFrame:
        cells = {kind: [own.loc[f"{kind}_{name}", ["value", "low", "high"]] for name in names] for kind in kinds}
        shown = {
            wording.metric_name(kind): [wording.interval(value, low, high, ".2f") for value, low, high in cells[kind]]
            for kind in kinds
        }
        return pd.DataFrame({"Class": names, "n": outcome.truth.sum(0)} | shown)

    pooled = (
        " These pool the folds, whose models differ, so with few samples the areas can fall well below the table’s."
    )
    pooled *= len(scored.fold_rows) > 1
    vague = " Sets this large say little: a class is in every set until it has enough training samples."
    vague *= bool(own.loc["set_size", "value"] > 0.75 * len(names))
    curves = {
        name: _curves(scored, name, truth) for name, truth in zip(names, outcome.truth.T, strict=True) if truth.any()
    }
    predicted = pd.Categorical(scored.columns[SLIDES]["predicted"], names)
    confusion = pd.crosstab(pd.Categorical.from_codes(outcome.labels, names), predicted, dropna=False)
    confusion = confusion.rename_axis(index="true", columns="predicted").stack().rename("n").reset_index()
    side = min(7.5, 2.6 + 0.45 * len(names))
    blocks: list[Block] = [
        Table("", by_class("auc", "auprc", "sensitivity", "specificity"), table_note),
        Chart(
            "confusion",
            f"What “slides” predicts for each class, shaded by share.{counted_once}",
            confusion,
            _confusion,
            (side + 0.6, side),
        ),
        panels("roc", f"ROC curves.{pooled}{counted_once}", curves, _roc, "1 − specificity", "Sensitivity"),
        panels(
            "precision-recall",
            f"Precision-recall curves. The dotted line is chance.{counted_once}",
            curves,
            _precision,
            "Recall",
            "Precision",
        ),
        Table(
            "AUC by class, for every model", intervals(metrics, "model", {f"auc_{n}": n for n in names}), "", [0], True
        ),
        Table(
            f"Prediction sets for {outcome.target.coverage:.0%} coverage",
            by_class("coverage"),
            f"Each sample gets a set of classes, of {own.loc['set_size', 'value']:.2f} on average, which held the "
            f"true one for {own.loc['coverage', 'value']:.1%} of them. Coverage is not promised at a new hospital, and "
            f"no set can name a class that the model has not seen.{vague}",
        ),
    ]
    return Section("Classes", blocks)


def _curves(scored: Scored, name: str, truth: np.ndarray) -> pd.DataFrame:
    parts = []
    for model in (model for model in _DRAWN if model in scored.columns):
        hits, misses = (
            own[0].cumsum()
            for own in ranked_counts(truth, scored.columns[model][f"p_{name}"], np.ones((1, len(truth))))
        )
        curve = {
            "recall": hits / hits[-1],
            "false_positive_rate": misses / (misses[-1] or 1),
            "precision": hits / (hits + misses),
        }
        kept = np.unique(np.linspace(0, len(hits) - 1, _POINTS).round().astype(int))
        parts.append(pd.DataFrame({"model": model} | curve).iloc[kept])
    return pd.concat(parts)


def _roc(axes: Axes, rows: pd.DataFrame) -> None:
    for model, own in rows.groupby("model", sort=False):
        axes.plot(np.r_[0, own["false_positive_rate"]], np.r_[0, own["recall"]], label=model, linewidth=1.3)
    _finish(axes, [0, 1])


def _precision(axes: Axes, rows: pd.DataFrame) -> None:
    for model, own in rows.groupby("model", sort=False):
        precision = own["precision"].to_numpy()
        axes.step(np.r_[0, own["recall"]], np.r_[precision[0], precision], label=model, linewidth=1.3)
    _finish(axes, [rows["precision"].iloc[-1]] * 2)


def _finish(axes: Axes, chance: list[float]) -> None:
    axes.plot([0, 1], chance, ":", color=GREY, linewidth=0.8)
    axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])


def _confusion(figure: Figure, data: pd.DataFrame) -> None:
    names = list(data["true"].unique())
    counts = data["n"].to_numpy().reshape(len(names), -1)
    shares, axes = counts / counts.sum(1, keepdims=True).clip(1), figure.subplots()
    axes.pcolormesh(*2 * [np.arange(len(names) + 1) - 0.5], shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts) if len(names) <= _MAX_NUMBERED else ():
        axes.text(
            column, row, str(count), ha="center", va="center", color="white" if shares[row, column] > 0.55 else "black"
        )
    axes.set_xticks(range(len(names)), names, rotation=35, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="Predicted", ylabel="True", ylim=(len(names) - 0.5, -0.5), aspect=1, frame_on=False)
    axes.tick_params(length=0)
