"""Which items of the reporting guidelines a report answers, and where."""

from collections.abc import Collection

import pandas as pd

from coverslip.report.blocks import Block, Section, Table

_TRIPOD = (
    ("1–4", "Title, abstract, background, objectives", ()),
    ("5, 6", "Sources, dates, setting, eligibility, treatments", ()),
    ("7", "Data preparation and quality checks", ("Methods", "Quality control")),
    ("8", "Outcome (its assessment and blinding are yours to add)", ("Cohort",)),
    ("9", "Predictors", ("Cohort", "Methods")),
    ("10", "Why the sample size is enough", ()),
    ("11", "Missing data", ("Cohort", "Excluded")),
    ("12", "Analytical methods", ("Methods",)),
    ("13", "Class imbalance", ("Classes",)),
    ("14", "Fairness", ("Subgroups",)),
    ("15", "Model output and thresholds", ("Methods",)),
    ("16", "Training against evaluation data", ("Cohort",)),
    ("17–19", "Ethics, open science, patient involvement", ()),
    ("20", "Flow and characteristics of participants", ("Cohort", "Excluded", "Never scored")),
    ("21", "Participants and events in each analysis", ("Cohort",)),
    ("22", "Model specification: the saved model", ("Methods",)),
    ("23", "Performance, with intervals", ("Models", "Calibration", "Decision curves", "Subgroups")),
    ("24", "Model updating", ()),
    ("25–27", "Interpretation, limitations, usability", ()),
)
_REMARK = (
    ("1–4", "Objectives, patients, treatments, specimens", ()),
    ("5", "Assay methods", ("Methods", "Quality control")),
    ("6", "Case selection (yours to add) and follow-up", ("Cohort",)),
    ("7, 8", "End points and candidate variables", ("Cohort",)),
    ("9", "Rationale for the sample size", ()),
    ("10, 11", "Statistical methods, and cut points", ("Methods",)),
    ("12, 13", "Flow and characteristics of patients", ("Cohort", "Excluded", "Never scored")),
    ("14", "The marker’s relation to standard variables", ()),
    ("15–17", "Unadjusted and adjusted effects, with Kaplan-Meier curves", ("Risk groups",)),
    ("18", "Checks of assumptions, and internal validation", ("Risk groups", "Models", "Calibration")),
    ("19, 20", "Interpretation and implications", ()),
)


def checklists_section(titles: Collection[str]) -> Section:
    """`titles` are the report's other sections. REMARK is for prognostic studies alone."""
    guidelines: dict[str, tuple] = {"TRIPOD+AI (Collins et al., BMJ 2024)": _TRIPOD}
    guidelines |= {"REMARK (McShane et al., JNCI 2005)": _REMARK} if "Risk groups" in titles else {}
    blocks: list[Block] = ["Where this report gives what a journal’s checklist asks for, and what only you can supply."]
    for name, items in guidelines.items():
        rows = [
            (number, topic, ", ".join(own for own in places if own in titles) or "Yours to write")
            for number, topic, places in items
        ]
        blocks.append(Table(name, pd.DataFrame(rows, columns=["Item", "Topic", "Where"]), folded=True))
    return Section("Checklists", blocks)
