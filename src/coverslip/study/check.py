"""Checking a study in seconds."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from coverslip.cohort.clinical import Exclusion, by_reason
from coverslip.encoders.catalogue import Encoder, catalogued
from coverslip.encoders.resolve import find_encoder, require_access
from coverslip.learners.densenet.settings import PATCH_PIXELS
from coverslip.learners.learner import NOVELTY, PAPER_HEADS, Model
from coverslip.runtime.hardware import cores, devices
from coverslip.runtime.progress import duration
from coverslip.store.folder_record import RUN, VALIDATE
from coverslip.study.extraction.order import Job, Order
from coverslip.study.extraction.survey import OK
from coverslip.study.output import require_room
from coverslip.study.planning import description, draws
from coverslip.study.planning.plan import Plan, models_of, plan_study, to_extract
from coverslip.study.preparation import encoder_names, order_for, with_jobs
from coverslip.text import some

# Rough rates for an estimate, from docs/benchmarks.md.
_GFLOP_PER_CORE, _GFLOP_PER_GPU, _TILES_READ_PER_CORE, _PATHOMICS_CORE_SECONDS_MM2 = 90, 100_000, 300, 2.5
_PATHOMICS_BYTES_MM2 = 3e6
_TISSUE_SHARE, _SMALL_IMAGE_MM2 = 0.35, 4.0
_FLOP_PER_VALUE = {"hotspot": 2600, "mean": 2000, "max": 1000, "abmil": 2600, "transmil": 34_000}
_USUAL_EPOCHS, _HOTSPOT_TILES, _LEAST_SECONDS = 45, 1500, 8
_MOST_LISTED = 200


@dataclass(frozen=True)
class Check:
    """What a run would do. Printing it gives the text that the command shows."""

    facts: dict[str, str]
    cautions: list[str]
    excluded: list[Exclusion]

    def __str__(self) -> str:
        width = max(map(len, self.facts))
        lines = [f"{name:<{width}}  {value}" for name, value in self.facts.items()]
        lines += [f"\nNote: {caution}" for caution in self.cautions]
        lines += ["\nExcluded"] * bool(self.excluded)
        lines += [
            f"  {len(ids)} {kind}(s), because {reason}\n    {some(ids, _MOST_LISTED)}"
            for (kind, reason), ids in by_reason(self.excluded).items()
        ]
        return "\n".join(lines)


def check(study: Path | str, *, model: Path | str | None = None) -> Check:
    """Who is used or excluded and why, the folds, access to weights, and the expected work.

    Raises `InputError` for anything that would stop a run, or with a `model` its validation there. A slide may still
    prove to hold no tissue.
    """
    if model:
        from coverslip.study.applying.validation_plan import plan_validation

        saved, plan, cautions = plan_validation(model, study)
        models = saved.predictor.models
    else:
        plan, cautions = plan_study(study, scan=False), []
        models = models_of(plan.study)
    require_room(plan, VALIDATE if model else RUN)
    plan, work, order = _extraction(plan) if to_extract(plan.study) else (plan, {}, None)
    covariates = {f"Covariate {name}": text for name, text in description.covariate_facts(plan).items()}
    names = {"Models": ", ".join(own.name for own in models if own.kind != NOVELTY)}
    facts = description.cohort_facts(plan) | draws.draw_facts(plan) | covariates | names | work
    facts |= {} if model or order else {"Training": _training_estimate(plan, models)}
    return Check(facts, cautions + description.cautions(plan, order) + draws.draw_cautions(plan), plan.cohort.excluded)


def _extraction(plan: Plan) -> tuple[Plan, dict[str, str], Order]:
    found = {name: find_encoder(name, plan.study.models.weights) for name in encoder_names(plan.study)}
    for name in (name for name, ready in found.items() if not ready):
        require_access(name)
    order = order_for(plan.study, [ready for ready in found.values() if ready])
    plan, jobs = with_jobs(plan, order)
    waiting = [job for job in jobs if job.file.status == OK and not (all(found.values()) and job.is_done())]
    entries = [ready.entry if ready else catalogued(name) or catalogued("phikon") for name, ready in found.items()]
    facts = {
        f"Weights of {name}": f"in {ready.folder}" if ready else "will be downloaded" for name, ready in found.items()
    }
    facts["Extraction"] = _estimate(waiting, [entry for entry in entries if entry]) if waiting else "done"
    return plan, facts, order


def _training_estimate(plan: Plan, models: Sequence[Model]) -> str:
    """From the arithmetic of each head's first layer."""
    flop, epochs = 0.0, min(plan.study.training.epochs, _USUAL_EPOCHS)
    for model in (model for model in models if model.kind in _FLOP_PER_VALUE):
        bags, paper = plan.cohort.samples.bags[model.features], model.kind in PAPER_HEADS
        tiles = sum(min(bag.tiles, plan.study.training.max_tiles) * epochs if paper else _HOTSPOT_TILES for bag in bags)
        flop += 0.8 * len(plan.splits) * tiles * bags[0].width * _FLOP_PER_VALUE[model.kind]
    seconds = _LEAST_SECONDS + flop / 1e9 / (_GFLOP_PER_CORE * cores())
    return f"roughly {duration(seconds)} on {cores()} cores{', and less on a GPU' * (devices() != ['cpu'])}"


def _estimate(jobs: list[Job], encoders: list[Encoder]) -> str:
    order, areas = jobs[0].order, [job.file.area_mm2 for job in jobs]
    tissue_mm2 = sum(max(min(area, _SMALL_IMAGE_MM2), area * _TISSUE_SHARE) for area in areas)
    tiles = tissue_mm2 / (order.tiles.mpp * order.tiles.size / 1000) ** 2
    rate = _GFLOP_PER_CORE * cores() if devices() == ["cpu"] else _GFLOP_PER_GPU * len(devices())
    seconds = tiles * (sum(entry.gflop for entry in encoders) / rate + bool(encoders) / _TILES_READ_PER_CORE / cores())
    seconds += order.pathomics * tissue_mm2 * _PATHOMICS_CORE_SECONDS_MM2 / cores()
    size = (
        4 * tiles * sum(entry.dimension or 1024 for entry in encoders)
        + order.pathomics * tissue_mm2 * _PATHOMICS_BYTES_MM2
    )
    if own := order.patches:
        size += 3 * PATCH_PIXELS**2 * min(len(jobs) * own.patches, tissue_mm2 / (own.side / 1000) ** 2)
    return (
        f"{len(jobs)} slides to do: roughly {duration(seconds)} on {', '.join(devices())} with {cores()} cores, and "
        f"{size / 1e9:.2g} GB, if a third of each whole slide is tissue"
    )
