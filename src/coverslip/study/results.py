"""The tables that `run` and `validate` write."""

import html
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from coverslip.cohort.clinical import Exclusion
from coverslip.evaluation import tables
from coverslip.evaluation.scoring import Scored
from coverslip.report.privacy import without_folders
from coverslip.store.table_writer import write_csv
from coverslip.study.planning import draws
from coverslip.study.planning.plan import Plan


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """What was written to `out`. Each table is also there as CSV."""

    out: Path
    answer: list[str]
    metrics: pd.DataFrame
    folds: pd.DataFrame
    comparisons: pd.DataFrame
    predictions: pd.DataFrame
    excluded: pd.DataFrame
    repeats: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The further predictions for samples that several splits score. If there are none, there is no file."""
    never_scored: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The patients who only train. If there are none, there is no file."""

    @property
    def report(self) -> Path:
        return self.out / "report.html"

    def __repr__(self) -> str:
        return "\n".join([*self.answer, f"Report: {self.report}"])

    def _repr_html_(self) -> str:
        """The report itself, in a frame that keeps its style from the notebook's."""
        page = html.escape(self.report.read_text(encoding="utf-8"))
        return f'<iframe sandbox srcdoc="{page}" style="width: 100%; height: 40rem; border: 0"></iframe>'


def result_tables(plan: Plan, sets: Mapping[str, Scored], rows: np.ndarray) -> dict[str, pd.DataFrame]:
    """`rows` are the cohort's rows that make the first of `sets`, which is the one that answers the study."""
    main, cohort = next(iter(sets.values())), plan.study.cohort
    masks = [own for name in cohort.subgroups for own in tables.subgroups(plan.cohort.columns[name]).items()]
    subgroups = {name: main.take(np.flatnonzero(mask[rows])) for name, mask in masks if mask[rows].any()}
    per_slide = cohort.unit == "slide"
    predictions = [_predictions(scored.distinct, per_slide) for scored in sets.values()]
    results = {
        "metrics": tables.metrics_table({**sets, **subgroups}),
        "folds": tables.folds_table(main),
        "comparisons": tables.comparisons_table(sets),
        "predictions": pd.concat(predictions, ignore_index=True),
        "excluded": excluded_table(plan.cohort.excluded),
    }
    if main.has_repeats:
        results["repeats"] = _predictions(main.take(np.flatnonzero(~main.is_first)), per_slide)
    if never_scored := draws.never_scored_patients(plan):
        results["never_scored"] = pd.DataFrame({"patient": never_scored, "reason": draws.NEVER_SCORED})
    return results


def _predictions(scored: Scored, per_slide: bool) -> pd.DataFrame:
    return tables.predictions_table(scored.samples, scored.columns, per_slide, scored.folds)


def excluded_table(excluded: Iterable[Exclusion]) -> pd.DataFrame:
    """Return the exclusions as they are published. A library's error may have quoted an absolute path."""
    rows = [(item.kind, without_folders(item.id), without_folders(item.reason)) for item in excluded]
    return pd.DataFrame(rows, columns=["kind", "id", "reason"])


def write_tables(out: Path, found: Mapping[str, pd.DataFrame]) -> None:
    for name, table in found.items():
        write_csv(out / f"{name}.csv", list(table.columns), table.to_dict("records"))
