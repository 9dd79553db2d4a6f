"""A study in words, for `check` and for the report."""

import numpy as np

from coverslip.cohort.matching import TCGA_PATIENT, tcga_kinds
from coverslip.encoders.catalogue import catalogued
from coverslip.outcomes.survival.risk_sets import median_time
from coverslip.study.plan import Plan, members
from coverslip.text import some

_FEW_EVENTS = 30


def cohort_facts(plan: Plan) -> dict[str, str]:
    cohort, stated, (*folds, final) = plan.cohort, plan.study.outcome, plan.splits
    patients = cohort.outcome.take(np.unique(cohort.samples.patients, return_index=True)[1])
    follow_up, gone = median_time(patients.risk_sets.still_followed()), [own.kind for own in cohort.excluded]
    apart = "hospital" if plan.study.cohort.hospital else "patient"
    facts = {
        "Patients": f"{len(patients)} used, {gone.count('patient')} excluded",
        "Slides": f"{len(plan.used_slides)} used, {gone.count('slide')} excluded; "
        f"one prediction per {plan.study.cohort.unit}",
        "Events": f"{patients.event.sum()} ({stated.event} is {some(stated.event_value)}); "
        f"{(~patients.event).sum()} censored",
        "Median follow-up": "not reached"
        if np.isnan(follow_up)
        else f"{follow_up:g} {patients.target.unit or ''}".strip(),
        "Folds": f"{len(folds)}, by {apart}{', from your files' if plan.listed else ''}; events/size "
        + ", ".join(f"{cohort.outcome.event[fold.scored].sum()}/{len(fold.scored)}" for fold in folds),
    }
    if len(final.scored):
        facts["Hold-out set"] = (
            f"{len(final.scored)} more than the folds hold, with {cohort.outcome.event[final.scored].sum()} events"
        )
    return facts


def covariate_facts(plan: Plan) -> dict[str, str]:
    missing = {own.name: np.isnan(own.encode(plan.cohort.columns[own.name])[:, 0]).sum() for own in plan.cohort.codings}
    return {own.name: f"{own}; {missing[own.name]} missing" for own in plan.cohort.codings}


def cautions(plan: Plan, nuclei_licence: str | None) -> list[str]:
    cohort, found = plan.cohort, []
    if any(map(TCGA_PATIENT.match, [*cohort.samples.patients, *plan.used_slides])):
        origins = [file.origin.get("encoder", "") for own in plan.inventory.features.values() for file in own.values()]
        entries = {entry.name: entry for name in (*members(plan.study), *set(origins)) if (entry := catalogued(name))}
        found += [
            f"{name} was pretrained on TCGA, and this cohort is from TCGA. It has probably seen these slides, "
            "though not their outcomes, so this is no external validation of it."
            for name, entry in entries.items()
            if entry.saw_tcga
        ]
    if len(kinds := tcga_kinds(plan.used_slides)) > 1:
        found.append(f"The slides mix kinds: {some(f'{count} {kind}' for kind, count in kinds.items())}.")
    if (events := len(set(cohort.samples.patients[cohort.outcome.event]))) < _FEW_EVENTS:
        found.append(f"With only {events} events, every figure here is very uncertain.")
    if not cohort.outcome.target.unit and not cohort.outcome.target.horizons:
        found.append(
            "No survival is predicted at fixed times. Set `time_unit` or `horizons` under [outcome] to get it."
        )
    if nuclei_licence:
        limit = ", which allows non-commercial use only" * ("-NC" in nuclei_licence.upper())
        found.append(f"Pathomics uses a nuclei model whose licence is {nuclei_licence}{limit}.")
    return found


def hospitals_of(plan: Plan) -> np.ndarray:
    """Each sample's stated hospital, or else the tissue source site in its TCGA barcode, or else nothing."""
    if plan.study.cohort.hospital:
        return plan.cohort.samples.groups
    barcodes = map(TCGA_PATIENT.match, plan.cohort.samples.patients)
    return np.array([found["site"].upper() if found else "" for found in barcodes])
