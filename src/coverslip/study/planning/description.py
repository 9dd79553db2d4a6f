"""A study in words, for `check` and for the report."""

from collections import Counter

import numpy as np

from coverslip.cohort.case_mix import Trait, share
from coverslip.cohort.matching import TCGA_PATIENT, tcga_kinds
from coverslip.cohort.tcga import REDACTED, REDACTION_COLUMN, redacted_patients, tissue_source_sites
from coverslip.encoders.foreign_names import pretrained_on_tcga
from coverslip.outcomes.survival import Survival
from coverslip.outcomes.survival.risk_sets import median_time
from coverslip.study.extraction.order import Order
from coverslip.study.extraction.survey import scale_cautions
from coverslip.study.file.unused_keys import ignored_key_cautions
from coverslip.study.planning.assembly import Cohort
from coverslip.study.planning.plan import Plan, members
from coverslip.text import rounded, some

_FEW_PATIENTS = 30
_MANY_TILES, _TIMES_THE_MEDIAN = 50_000, 8


def cohort_facts(plan: Plan) -> dict[str, str]:
    cohort, (*folds, final) = plan.cohort, plan.splits
    gone = [own.kind for own in cohort.excluded]
    facts = {
        "Patients": f"{len(set(cohort.samples.patients))} used, {gone.count('patient')} excluded",
        "Slides": f"{len(plan.used_slides)} used, {gone.count('slide')} excluded; "
        f"one prediction per {plan.study.cohort.unit}",
    } | _outcome_facts(plan)

    def size(rows: np.ndarray) -> str:
        counts = cohort.outcome.take(rows).tally(cohort.samples.patients[rows]).values()
        return f"{len(rows)} ({'/'.join(map(str, counts))})"

    counted = "/".join(cohort.outcome.tally(cohort.samples.patients))
    if folds:
        facts["Folds"] = (
            f"{len(folds)}, by {'hospital' if plan.study.cohort.hospital else 'patient'}"
            f"{', from your files' if plan.listed else ''}; size (patients with {counted}): "
            + ", ".join(size(fold.scored) for fold in folds)
        )
    return facts | ({"Hold-out set": f"{size(final.scored)}, in no fold"} if folds and len(final.scored) else {})


def _outcome_facts(plan: Plan) -> dict[str, str]:
    outcome, patients, stated = plan.cohort.outcome, plan.cohort.samples.patients, plan.study.outcome
    if not isinstance(outcome, Survival):
        return {"Patients by class": ", ".join(f"{name} {count}" for name, count in outcome.tally(patients).items())}
    outcome = outcome.take(np.unique(patients, return_index=True)[1])
    median = median_time(outcome.risk_sets.still_followed())
    return {
        "Events": f"{outcome.event.sum()} ({stated.event_rule}); {(~outcome.event).sum()} censored",
        "Median follow-up": "not reached"
        if np.isnan(median)
        else f"{rounded(median)} {outcome.target.unit or ''}".strip(),
    }


def outcome_traits(cohort: Cohort, rows: np.ndarray) -> list[Trait]:
    patients = cohort.samples.patients[rows]
    tally = cohort.outcome.take(rows).tally(patients)
    return [share(f"Patients: with {name}", count, len(set(patients))) for name, count in tally.items()]


def covariate_facts(plan: Plan) -> dict[str, str]:
    missing = {own.name: np.isnan(own.encode(plan.cohort.columns[own.name])[:, 0]).sum() for own in plan.cohort.codings}
    return {own.name: f"{own}; {missing[own.name]} missing" for own in plan.cohort.codings}


def cautions(plan: Plan, order: Order | None) -> list[str]:
    cohort = plan.cohort
    notes = []
    if any(map(TCGA_PATIENT.match, [*cohort.samples.patients, *plan.used_slides])):
        files = [file for by_slide in plan.inventory.features.values() for file in by_slide.values()]
        encoders = [str(file.origin.get("encoder", file.path.parent.name)) for file in files]
        notes += [
            f"{name} was pretrained on TCGA, and this cohort is from TCGA. It has probably seen these slides, "
            "though not their outcomes, so this is no external validation of it."
            for name in pretrained_on_tcga([*members(plan.study), *encoders])
        ]
    if len(kinds := tcga_kinds(plan.used_slides)) > 1:
        notes.append(f"The slides mix kinds: {some(f'{count} {kind}' for kind, count in kinds.items())}.")
    notes += _redactions(plan)
    notes += _outlying_bags(plan)
    notes += scale_cautions([*plan.inventory.slides, *plan.inventory.backdrops])
    if plan.listed is not None:  # Where nothing is trained, a saved model's settings replace those of the file.
        notes += ignored_key_cautions(plan.study)
    final, groups = plan.splits[-1], cohort.samples.groups
    if plan.study.cohort.hospital and (shared := sorted(set(groups[final.train]) & set(groups[final.scored]))):
        notes.append(f"The hold-out set shares hospitals with training ({some(shared)}), so it is no test of new ones.")
    name, fewest = min(cohort.outcome.tally(cohort.samples.patients).items(), key=lambda item: item[1])
    if fewest < _FEW_PATIENTS:
        notes.append(f"With only {fewest} patients with {name}, every figure here is very uncertain.")
    if isinstance(cohort.outcome, Survival) and not cohort.outcome.target.unit and not cohort.outcome.target.horizons:
        notes.append(
            "No survival is predicted at fixed times. Set `time_unit` or `horizons` under [outcome] to get it."
        )
    return notes + (_licences(order) if order and order.needs_nuclei else [])


def _redactions(plan: Plan) -> list[str]:
    """Return a note on the patients whom TCGA has redacted, whether they are left out or kept."""
    left_out = [patient for patient in plan.cohort.excluded if (patient.kind, patient.reason) == ("patient", REDACTED)]
    if left_out:
        return [
            f"{len(left_out)} patient(s) whom TCGA has redacted are left out. To keep them, set "
            f'`{REDACTION_COLUMN} = ["Redacted", ""]` in `where` under [cohort].'
        ]
    kept = redacted_patients(plan.clinical) & {slides[0].patient for slides in plan.cohort.slides}
    return [f"{len(kept)} patient(s) whom TCGA has redacted are used, as `where` asks."] if kept else []


def _licences(order: Order) -> list[str]:
    found, model = [], order.nuclei_model
    if model:
        limit = ", which allows non-commercial use only" * ("-NC" in model.licence.upper())
        found.append(f"Pathomics uses a nuclei model whose licence is {model.licence}{limit}.")
    if not model or not model.typed or order.cells.cell_types == "classifier":
        which = "Nuclei" if order.cells.cell_types == "classifier" else "Nuclei without types"
        found.append(f"{which} are typed by the built-in cell classifier, which is for non-commercial use only.")
    return found


def _outlying_bags(plan: Plan) -> list[str]:
    found = []
    for name, files in plan.inventory.features.items():
        median = np.median([file.tiles for file in files.values()] or [0])
        limit = max(_MANY_TILES, _TIMES_THE_MEDIAN * median)
        if large := [f"{file.path.stem} ({file.tiles:,})" for file in files.values() if file.tiles > limit]:
            found.append(
                f"Some slides have far more tiles of {name} than the median of {median:,.0f}: {some(large)}. "
                "Check that they were tiled at the same scale as the rest."
            )
    return found


def flow(plan: Plan) -> list[tuple[str, str]]:
    """What remains at each step from files to analysed patients, and what leaves before the next."""
    cohort, used = plan.cohort, len(plan.used_slides)
    gone = Counter(own.kind for own in cohort.excluded)
    usable, patients = len(plan.inventory.matches), len(set(cohort.samples.patients))
    lost = gone["slide"] + used - usable
    steps = [
        (f"{used + gone['slide']:,} slides found or listed", f"{lost:,} unmatched, unwanted or unusable" * bool(lost)),
        (
            f"{usable:,} usable and matched to a patient",
            f"{usable - used:,} with no outcome, or left out" * (usable > used),
        ),
        (f"{used:,} slides analysed", f"{gone['patient']:,} patients of the table excluded" * bool(gone["patient"])),
    ]
    if held := len(set(cohort.samples.patients[plan.splits[-1].scored])):
        return [
            *steps,
            (f"{patients:,} patients", f"{held:,} held out, and scored once"),
            (f"{patients - held:,} cross-validated", ""),
        ]
    return [*steps, (f"{patients:,} patients analysed", "")]


def hospitals_of(plan: Plan) -> np.ndarray:
    """Each sample's stated hospital, or else the tissue source site in its TCGA barcode, or else nothing."""
    if plan.study.cohort.hospital:
        return plan.cohort.samples.groups
    return np.array([site or "" for site in tissue_source_sites(plan.cohort.slides).cells])
