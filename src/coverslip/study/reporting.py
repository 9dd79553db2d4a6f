"""Putting a study's report together."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from coverslip.cohort.case_mix import Trait, traits
from coverslip.cohort.clinical import by_reason
from coverslip.evaluation.cross_validation import FINAL, Fitted
from coverslip.evaluation.hospitals import HospitalCheck, hospital_check
from coverslip.evaluation.predictor import SLIDES, UNFAMILIAR
from coverslip.evaluation.scoring import Scored
from coverslip.evaluation.tables import CV, HOLDOUT
from coverslip.explain.galleries import reduced
from coverslip.explain.heat_maps import contribution_name
from coverslip.learners.learner import HANDCRAFTED, HEADS, PAPER_HEADS, PATCHES
from coverslip.outcomes.classes import Classes
from coverslip.report import models
from coverslip.report.blocks import Block, Section
from coverslip.report.checklists import checklists_section
from coverslip.report.classes import classes_section
from coverslip.report.cohort import case_mix_table, excluded_section, facts_table, flow_chart, never_scored_section
from coverslip.report.methods import methods_section
from coverslip.report.page import Page, write_page
from coverslip.report.quality import quality_section
from coverslip.report.survival import survival_section
from coverslip.report.usefulness import usefulness_sections
from coverslip.store.contents import SlideEntry
from coverslip.study.explaining.illustration import heat_map_section
from coverslip.study.extraction.order import Job
from coverslip.study.planning import description, draws
from coverslip.study.planning.plan import Plan
from coverslip.study.saved_model import SavedModel

logger = logging.getLogger(__name__)

_PICTURES, _EXPLAINED_CLASSES, _TELLING_AUC, _MANY_UNFAMILIAR = 8, 4, 0.8, 0.1


@dataclass(frozen=True, eq=False)
class Findings:
    out: Path
    plan: Plan
    jobs: list[Job]
    saved: SavedModel
    sets: Mapping[str, Scored]
    """The first answers the study."""
    slides: Sequence[Sequence[SlideEntry]]
    """Those of each of its distinct samples."""
    tables: Mapping[str, pd.DataFrame]
    cautions: Sequence[str] = ()

    def case_mix(self, title: str, rows: np.ndarray) -> dict[str, list[Trait]]:
        if not len(rows):
            return {}
        cohort = self.plan.cohort
        found = description.outcome_traits(cohort, rows) + traits(cohort.codings, cohort.columns, rows)
        return {f"{title} (n = {len(rows)})": found}


def write_study_report(findings: Findings, fitted: Mapping[str, Fitted]) -> list[str]:
    """Write `report.html`, and give its answer."""
    plan, about, target = findings.plan, findings.saved.about, findings.saved.predictor.target
    final = plan.splits[-1]
    never_scored = draws.never_scored_rows(plan)
    mix = findings.case_mix("Cross-validated", np.setdiff1d(final.train, never_scored))
    mix |= findings.case_mix("Hold-out", final.scored)
    mix |= findings.case_mix("Never scored", never_scored)
    more = _handcrafted_sections(plan, fitted)
    if set(about["heads"]) & set(PAPER_HEADS):
        more.insert(0, models.grid_section(findings.tables["folds"], target, about["preset"] == "survival-paper"))
    return write_report(findings, "A cross-validated study", _design(findings), mix, more)


def _design(findings: Findings) -> str:
    """Return the sentences of Methods that say how the models were validated."""
    plan = findings.plan
    scored = findings.sets[CV]
    count = len(scored.fold_rows)
    never_scored = draws.never_scored_patients(plan)
    if scored.has_repeats:
        scheme = f"on {count} supplied splits, as repeated draws whose test sets overlap"
    elif never_scored:
        scheme = f"on {count} supplied splits"
    else:
        scheme = f"by {count}-fold cross-validation"
    group = "hospital" if plan.study.cohort.hospital else "patient"
    holdout = ", and once on a hold-out set that took no part in training" if HOLDOUT in findings.sets else ""
    sentences = [f"Models were scored {scheme}, with each {group} on one side{holdout}."]
    if scored.has_repeats:
        sentences.append(
            "Discrimination was measured within each draw and averaged, and patients were resampled jointly across "
            "the draws. In all else each patient counted once: curves, tests and tables of counts used the prediction "
            "of the first draw that scored them."
        )
    if never_scored:
        sentences.append(f"{len(never_scored)} patient(s) were used only in training, and were never scored.")
    return " ".join(sentences)


def write_report(
    findings: Findings, subject: str, design: str, mix: Mapping[str, Sequence[Trait]], more: Sequence[Section | None]
) -> list[str]:
    """What a study's report shares with a validation's. `more` follows the results."""
    plan, about, tables, target = (
        findings.plan,
        findings.saved.about,
        findings.tables,
        findings.plan.cohort.outcome.target,
    )
    main, hospitals = next(iter(findings.sets.values())), _hospital_checks(plan)
    guided = about["cohort"]["covariates"] and any(
        own.settings.get("guided") for own in findings.saved.predictor.models
    )
    listed = [
        _cohort_section(plan, mix),
        models.models_section(tables["metrics"], tables["comparisons"], target, bool(guided), main.has_repeats),
        *(_outcome_section(plan, name, own, tables["metrics"]) for name, own in findings.sets.items()),
        *usefulness_sections(main),
        models.subgroups_section(tables["metrics"], target),
        *more,
        heat_map_section(findings.out, main, findings.slides),
        *_vocabulary_sections(findings),
        _quality_section(findings, main, hospitals),
        excluded_section(tables["excluded"], by_reason(plan.cohort.excluded)),
        never_scored_section(draws.never_scored_patients(plan)),
        methods_section(about, target, design, bool(guided)),
    ]
    sections = [section for section in listed if section and section.blocks]
    page = Page(
        title=plan.study.title,
        subject=subject,
        answer=models.answer(tables["metrics"], tables["comparisons"], target),
        cautions=_cautions(findings, hospitals),
        sections=[*sections, checklists_section([section.title for section in sections])],
    )
    write_page(findings.out / "report.html", page)
    return list(page.answer)


def _cautions(findings: Findings, hospitals: Mapping[str, HospitalCheck]) -> list[str]:
    study, order = findings.plan.study, findings.jobs[0].order if findings.jobs else None
    cautions = [*filter(None, [study.note]), *findings.cautions, *description.cautions(findings.plan, order)]
    cautions += draws.draw_cautions(findings.plan)
    flags = next(iter(findings.sets.values())).columns[SLIDES].get(UNFAMILIAR, np.zeros(1))
    if CV not in findings.sets and flags.mean() > _MANY_UNFAMILIAR:
        cautions.append(f"{flags.mean():.0%} of these samples are unlike those that the model was trained on.")
        logger.warning("%s", cautions[-1])
    if CV in findings.sets and not study.cohort.hospital and any(own.auc > _TELLING_AUC for own in hospitals.values()):
        cautions.append(_hospital_caution(findings.plan))
    return cautions


def _hospital_caution(plan: Plan) -> str:
    """Return the advice for a study that names no `hospital`, whose hospitals therefore came from TCGA's barcodes."""
    remedy = 'set `hospital = "TCGA site"` under [cohort], which reads them from the barcodes'
    if plan.listed:
        remedy += ", and remove `splits` from [validation]"
    return (
        "The features reveal the hospital, and the folds share hospitals, so part of the result may be the hospital "
        f"and not the disease. To score on hospitals that are new to the model, {remedy}."
    )


def _flow(plan: Plan) -> list[tuple[str, str]]:
    """Return the steps of the flow chart, with one more if some of the patients are never scored."""
    steps = description.flow(plan)
    never_scored = draws.never_scored_patients(plan)
    if not never_scored:
        return steps
    remaining, _ = steps.pop()
    scored = len(set(plan.cohort.samples.patients[plan.splits[-1].train])) - len(never_scored)
    return [*steps, (remaining, f"{len(never_scored):,} only train, and are never scored"), (f"{scored:,} scored", "")]


def _cohort_section(plan: Plan, mix: Mapping[str, Sequence[Trait]]) -> Section:
    blocks: list[Block] = [
        flow_chart(_flow(plan)),
        facts_table("", description.cohort_facts(plan) | draws.draw_facts(plan)),
        case_mix_table(mix),
    ]
    if coded := description.covariate_facts(plan):
        blocks.append(facts_table("How the covariates are coded", coded, folded=True))
    return Section("Cohort", blocks)


def _outcome_section(plan: Plan, name: str, scored: Scored, metrics: pd.DataFrame) -> Section:
    own = metrics[metrics["set"] == name]
    if isinstance(scored.outcome, Classes):
        section = classes_section(scored, own)
    else:
        section = survival_section(scored, own, [term for coding in plan.cohort.codings for term in coding.terms])
    return Section(section.title + " in the hold-out set" * (name == HOLDOUT), section.blocks)


def _handcrafted_sections(plan: Plan, fitted: Mapping[str, Fitted]) -> list[Section | None]:
    model = next((own for own in fitted[FINAL].predictor.models if own.kind == HANDCRAFTED), None)
    if model is None:
        return []
    from coverslip.report.handcrafted.exploration import exploration_section
    from coverslip.report.handcrafted.search import search_section

    cohort, split = plan.cohort, plan.splits[-1 if len(plan.splits[-1].scored) else 0]
    samples, outcome = cohort.samples.take(split.scored), cohort.outcome.take(split.scored)
    assert isinstance(outcome, Classes)
    colours = {
        name: [cohort.columns[name].cells[row] for row in split.scored] for name in plan.study.handcrafted.colour_by
    }
    state, fold = fitted[split.name].predictor.states[model.name], None if split.name == FINAL else split.name
    explored = exploration_section(model, state, samples, outcome, colours, plan.study.seed, fold=fold)
    return [search_section(fitted[FINAL].notes[model.name]), explored]


def _vocabulary_sections(findings: Findings) -> list[Section | None]:
    """For the first deep model. Of two classes, one says it all."""
    predictor, slides = findings.saved.predictor, [entry for own in findings.slides for entry in own]
    deep = next((model for model in predictor.models if model.kind in HEADS), None)
    if not deep or not any(entry.nuclei for entry in slides):
        return []
    from coverslip.study.explaining.vocabulary import vocabulary_section

    outputs, seed = predictor.target.outputs, findings.plan.study.seed
    sections: list[Section | None] = []
    for output in outputs[1:] if len(outputs) == 2 else outputs[:_EXPLAINED_CLASSES]:
        name = contribution_name(deep.name, output)
        if found := vocabulary_section(findings.out, slides, name, seed, predicted=f"the score for {output}"):
            sections.append(Section(found.title + f": {output}" * (len(outputs) > 2), found.blocks))
    return sections


def _hospital_checks(plan: Plan) -> dict[str, HospitalCheck]:
    samples, hospitals = plan.cohort.samples, description.hospitals_of(plan)
    found = {
        name: hospital_check(own, hospitals, samples.patients) for name, own in samples.bags.items() if name != PATCHES
    }
    return {name: own for name, own in found.items() if own}


def _quality_section(findings: Findings, main: Scored, hospitals: Mapping[str, HospitalCheck]) -> Section:
    cohort, jobs, target = findings.plan.cohort, findings.jobs, main.outcome.target
    names = target.outputs if isinstance(cohort.outcome, Classes) else ("censored", "event")
    stratum = {
        match.key: names[int(own)]
        for own, matches in zip(cohort.outcome.strata, cohort.slides, strict=True)
        for match in matches
    }
    shares = pd.DataFrame([job.file.measures for job in jobs], [stratum[job.file.key] for job in jobs]).filter(
        like="share_"
    )
    worst = np.argsort(-shares.sum(axis=1).to_numpy(), kind="stable")[:_PICTURES]
    pictures = [(jobs[index].file.name, reduced(jobs[index].tissue_path(".jpg"))) for index in worst]
    return quality_section(main, hospitals, shares, pictures)
