"""The answer, and every model's metrics."""

from collections.abc import Mapping
from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from coverslip.evaluation.predictor import BOTH, SLIDES
from coverslip.evaluation.tables import CV, EXTERNAL, HOLDOUT
from coverslip.learners.learner import CLINICAL
from coverslip.outcomes.outcome import Target
from coverslip.report import wording
from coverslip.report.blocks import BLUE, GREY, Block, Chart, Section, Table
from coverslip.report.grid import paper_table

_SHOWN = ("c_index", "uno_c", "auc", "balanced_accuracy", "top_2_accuracy")
_WHERE = {CV: "", HOLDOUT: " in the hold-out set", EXTERNAL: " in this new cohort"}
_HOW = {
    CV: "C-indices and AUCs are taken within a fold and averaged. The 95% intervals resample patients within folds, "
    "and hospitals too where folds hold them out. They are widened because folds share training patients, but no "
    "model is retrained, so they leave out the variance of retraining on a new cohort.",
    HOLDOUT: "Scored once by the final model. The 95% intervals resample patients.",
    EXTERNAL: "The model is frozen. The 95% intervals resample patients, and hospitals if the study names them.",
}
_HOW_WITH_REPEATS = (
    "C-indices and AUCs are taken within each draw and averaged. The 95% intervals resample patients jointly across "
    "the draws, and hospitals too where draws hold them out, so a patient who is scored several times counts as one. "
    "They are widened because draws share training patients, but no model is retrained, so they leave out the "
    "variance of retraining on a new cohort."
)


def answer(metrics: pd.DataFrame, comparisons: pd.DataFrame, target: Target) -> list[str]:
    own = metrics[(metrics["model"] == SLIDES) & (metrics["metric"] == target.headline)].to_dict("records")
    first, *others = [wording.headline(row, target, _WHERE[row["set"]]) for row in own if row["set"] in _WHERE]
    primary = comparisons[comparisons["role"] == "primary"].to_dict("records")
    return [first, *others, wording.added_value(primary[0] if primary else None)]


def intervals(rows: pd.DataFrame, by: str, columns: Mapping[str, str], across: str = "metric") -> pd.DataFrame:
    """Rows of `metrics.csv` with a row for each `by`, and a titled column for each of `columns`."""
    cells = {
        (row[by], row[across]): wording.interval(row["value"], row["low"], row["high"])
        for row in rows.to_dict("records")
    }
    labels = list(rows[by].unique())
    filled = {title: [cells.get((label, name), "") for label in labels] for name, title in columns.items()}
    return pd.DataFrame({by.capitalize(): labels} | {title: own for title, own in filled.items() if any(own)})


def models_section(
    metrics: pd.DataFrame, comparisons: pd.DataFrame, target: Target, guided: bool, has_repeats: bool
) -> Section:
    """Return every model's metrics. `has_repeats` says whether the folds are draws that overlap."""
    name, main = wording.metric_name(target.headline), metrics["set"].iloc[0]
    forest = metrics[(metrics["set"] == main) & (metrics["metric"] == target.headline)]
    blocks: list[Block] = [
        "The model named “slides” is the result: the fusion of all image models, by a rule that never saw the patients "
        "it is scored on. The other image models are for exploration, and the best of them flatters."
        + " The training patients’ covariates helped to train some of them, but each predicts from the slides alone."
        * guided,
        Chart(
            "models", f"{name}, with 95% intervals.", forest, partial(_forest, name), (7.5, 0.8 + 0.28 * len(forest))
        ),
    ]
    for label, own in metrics[metrics["set"].isin(list(_HOW))].groupby("set", sort=False):
        title = f"Hold-out set (n = {own['n'].iloc[0]})" if label == HOLDOUT else ""
        shown = intervals(own, "model", {metric: wording.metric_name(metric) for metric in _SHOWN})
        note = _HOW_WITH_REPEATS if label == CV and has_repeats else _HOW[str(label)]
        blocks.append(Table(title, shown, note, bold=[0]))
        blocks += _differences(comparisons[(comparisons["set"] == label) & (comparisons["metric"] == target.headline)])
    return Section("Models", blocks)


def _differences(rows: pd.DataFrame) -> list[Table]:
    cells = [
        (
            row["model"],
            row["reference"],
            wording.interval(row["difference"], row["low"], row["high"], "+.3f"),
            wording.reading(row["low"], row["high"]),
            row["role"],
        )
        for row in rows.to_dict("records")
        if row["role"] == "primary" or row["low"] or row["high"]  # A lone image model is `slides` itself.
    ]
    if not cells:
        return []
    title = f"Differences in {wording.metric_name(rows['metric'].iloc[0])}".replace("C-index", "c-index")
    table = pd.DataFrame(cells, columns=["Model", "Against", "Difference", "Reading", "Role"])
    note = "Paired, on the same patients. Inconclusive does not mean that there is no difference."
    return [Table(title, table, note, bold=[0] * (cells[0][-1] == "primary"))]


def _forest(label: str, figure: Figure, rows: pd.DataFrame) -> None:
    axes = figure.subplots()
    for place, row in enumerate(rows.to_dict("records")):
        colour = BLUE if row["model"] == SLIDES else GREY
        axes.plot([row["low"], row["high"]], [place, place], "-", color=colour, linewidth=2, solid_capstyle="round")
        axes.plot(row["value"], place, "o", color=colour)
    axes.axvline(0.5, color=GREY, linewidth=0.8, linestyle=":")
    axes.set_yticks(range(len(rows)), list(rows["model"]))
    axes.set(ylim=(len(rows) - 0.4, -0.6), xlabel=f"{label} (0.5 is chance)")


def grid_section(folds: pd.DataFrame, target: Target, numbered: bool) -> Section:
    """With `numbered`, under the survival paper's own numbers."""
    grid = paper_table({wording.metric_name(target.headline): folds})
    grid = grid[grid["head"] != ""].rename(columns={"features": "Features", "head": "Head"})
    joined = grid["Features"].str.contains("+", regex=False)
    parts = {
        "Table 3. " * numbered + "Single encoders": grid[~joined],
        "Table 4. " * numbered + "Ensembles": grid[joined],
    }
    return Section(
        "Encoders and heads", [Table(title, own, "Mean ± SD over folds.") for title, own in parts.items() if len(own)]
    )


def subgroups_section(metrics: pd.DataFrame, target: Target) -> Section | None:
    rows = metrics[~metrics["set"].isin(list(_HOW)) & (metrics["metric"] == target.headline)]
    if rows.empty:
        return None
    table = intervals(
        rows.rename(columns={"set": "subgroup"}), "subgroup", {own: own for own in (SLIDES, CLINICAL, BOTH)}, "model"
    )
    table.insert(1, "n", rows.drop_duplicates("set")["n"].to_numpy())
    return Section("Subgroups", [Table("", table, f"{wording.metric_name(target.headline)}, for exploration.")])
