"""The report: one HTML file that needs nothing else."""

import base64
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from coverslip.evaluation.cross_validation import SLIDES
from coverslip.evaluation.hospitals import HospitalCheck
from coverslip.evaluation.survival import SurvivalFindings
from coverslip.evaluation.tables import CV, HOLDOUT
from coverslip.report import figures, wording
from coverslip.store.atomic import write_text


@dataclass(frozen=True, kw_only=True, eq=False)
class Report:
    title: str
    note: str | None
    cautions: list[str]
    metrics: pd.DataFrame
    comparisons: pd.DataFrame
    excluded: pd.DataFrame
    findings: SurvivalFindings
    hospitals: dict[str, HospitalCheck]
    cohort: dict[str, str]
    covariates: dict[str, str]
    artefacts: pd.DataFrame
    pictures: dict[str, bytes]
    """JPEG pictures of some slides' tissue."""
    grid: pd.DataFrame | None
    """Fold mean ± SD for each feature set and head."""
    settings: dict[str, Any]

    @property
    def answer(self) -> list[str]:
        own = self.metrics[(self.metrics["set"] == CV) & (self.metrics["model"] == SLIDES)]
        primary = self.comparisons[self.comparisons["role"] == "primary"].to_dict("records")
        return [wording.headline(own.to_dict("records")[0]), wording.added_value(primary[0] if primary else None)]


def write_report(path: Path, report: Report) -> None:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("coverslip.report"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    pages.globals |= {"words": wording, "CV": CV, "HOLDOUT": HOLDOUT, "data": _data_address}
    main = report.metrics[(report.metrics["set"] == CV) & (report.metrics["metric"] == "c_index")]
    drawn = {"forest": figures.forest(main, "C-index"), "kaplan_meier": figures.kaplan_meier(report.findings)}
    if report.findings.calibration:
        drawn["calibration"] = figures.calibration(report.findings)
    addresses = {name: _data_address(svg.encode(), "svg+xml") for name, svg in drawn.items()}
    write_text(path, pages.get_template("report.html").render(report=report, figures=addresses))


def _data_address(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
