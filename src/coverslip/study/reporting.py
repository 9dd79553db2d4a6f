"""Gathering what a study's report shows."""

from typing import Any

import cv2
import numpy as np
import pandas as pd

from coverslip.evaluation.hospitals import HospitalCheck, hospital_check
from coverslip.evaluation.scoring import Scored
from coverslip.evaluation.survival import survival_findings
from coverslip.learners.learner import PAPER_HEADS
from coverslip.report.grid import paper_table
from coverslip.report.page import Report, write_report
from coverslip.study import description
from coverslip.study.extraction.order import Job
from coverslip.study.plan import Plan

_PICTURES, _PICTURE_SIDE = 8, 480
_TELLING_AUC = 0.8


def write_study_report(
    plan: Plan, jobs: list[Job], scored: Scored, found: dict[str, pd.DataFrame], about: dict[str, Any]
) -> list[str]:
    """Write `report.html`, and give its answer."""
    study, hospitals = plan.study, _hospital_checks(plan)
    model = jobs[0].order.nuclei_model if jobs else None
    cautions = description.cautions(plan, model.licence if model else None)
    if not study.cohort.hospital and any(own.auc > _TELLING_AUC for own in hospitals.values()):
        cautions.append(
            "The features reveal the hospital, and the folds share hospitals, so part of the result may be the "
            "hospital and not the disease. Set `hospital` under [cohort] to score on hospitals that are new to it."
        )
    grid = paper_table({"c-index": found["folds"]})
    shares = pd.DataFrame([job.file.measures for job in jobs]).filter(like="share_")
    worst = np.argsort(-shares.sum(axis=1).to_numpy(), kind="stable")[:_PICTURES]
    report = Report(
        title=study.out.name,
        note=study.note,
        cautions=cautions,
        metrics=found["metrics"],
        comparisons=found["comparisons"],
        excluded=found["excluded"],
        findings=survival_findings(scored, [term for coding in plan.cohort.codings for term in coding.terms]),
        hospitals=hospitals,
        cohort=description.cohort_facts(plan),
        covariates=description.covariate_facts(plan),
        artefacts=_artefacts(shares),
        pictures={jobs[index].file.name: _picture(jobs[index]) for index in worst},
        grid=grid[grid["head"] != ""] if set(study.models.heads) & set(PAPER_HEADS) else None,
        settings=about,
    )
    write_report(study.out / "report.html", report)
    return report.answer


def _hospital_checks(plan: Plan) -> dict[str, HospitalCheck]:
    samples, hospitals = plan.cohort.samples, description.hospitals_of(plan)
    found = {name: hospital_check(bags, hospitals, samples.patients) for name, bags in samples.bags.items()}
    return {name: own for name, own in found.items() if own}


def _artefacts(shares: pd.DataFrame) -> pd.DataFrame:
    rows = [
        (
            str(name).removeprefix("share_").replace("_", " "),
            (own > 0.01).sum(),
            f"{own.mean():.1%}",
            f"{own.max():.1%}",
        )
        for name, own in shares.items()
    ]
    return pd.DataFrame(rows, columns=["artefact", "slides over 1%", "mean share of tissue", "largest share"])


def _picture(job: Job) -> bytes:
    pixels = cv2.imdecode(np.fromfile(job.tissue_path(".jpg"), np.uint8), cv2.IMREAD_COLOR)
    assert pixels is not None
    scale = min(1.0, _PICTURE_SIDE / max(pixels.shape))
    return cv2.imencode(".jpg", cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))[1].tobytes()
