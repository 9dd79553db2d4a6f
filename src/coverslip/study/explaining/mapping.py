"""Writing heat maps, each from a model that did not see the patient."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from coverslip.cohort.bags import Bag
from coverslip.cohort.samples import Samples
from coverslip.errors import RunError
from coverslip.evaluation.fitting import code_digest
from coverslip.evaluation.predictor import SLIDES, Predictor
from coverslip.explain.heat_maps import mapped_models, sample_maps
from coverslip.learners.learner import DENSENET, PAPER_HEADS
from coverslip.outcomes.classes import ClassTarget
from coverslip.outcomes.outcome import Arrays
from coverslip.runtime.hardware import one_blas_thread
from coverslip.runtime.progress import report_progress
from coverslip.runtime.workers import Failure, Workers, seats
from coverslip.store.atomic import storing, sweep
from coverslip.store.contents import SlideEntry
from coverslip.store.features import recorded
from coverslip.store.keys import digest
from coverslip.store.layout import MARKER
from coverslip.store.maps import maps_path, write_maps

MODELS, GRADCAM = "models", "gradcam"
_MOST_OUTPUTS, _SAMPLES_PER_UNIT = 4, 32


@dataclass(frozen=True, eq=False)
class Scoring:
    """Samples, with the predictor that scored them."""

    predictor: Predictor
    samples: Samples
    slides: Sequence[Sequence[SlideEntry]]
    columns: Mapping[str, Arrays]


@dataclass(frozen=True, eq=False)
class _Sample:
    bags: dict[str, Bag]
    slides: Sequence[SlideEntry]
    outputs: list[int]
    key: str


def write_heat_maps(out: Path, scorings: Sequence[Scoring]) -> None:
    """Those that `out` does not yet hold."""
    units = []
    for scoring in scorings:
        waiting = [own for own in _samples(scoring) if not _is_done(out, scoring.predictor, own)]
        steps = range(0, len(waiting), _SAMPLES_PER_UNIT)
        units += [(out, scoring.predictor, waiting[start : start + _SAMPLES_PER_UNIT]) for start in steps]
    if not units:
        return None
    (out / "maps").mkdir(parents=True, exist_ok=True)
    (out / "maps" / MARKER).touch()
    if len(units) == 1 and not _has_densenet(units[0][1]):  # Not worth a worker's start, and no slide is decoded.
        return _write(units[0])
    gpu = any(model.kind in (*PAPER_HEADS, DENSENET) for model in units[0][1].models)
    with Workers(seats(len(units), bytes_each=2 << 30, gpu=gpu)) as workers:
        for _, result in workers.map(_write, units, "Painting heat maps"):
            if isinstance(result, Failure):
                raise RunError(f"A heat map could not be made: {result.reason}\n{result.details}".strip())
    sweep(out / "maps")
    return None


def _samples(scoring: Scoring) -> list[_Sample]:
    predictor, target = scoring.predictor, scoring.predictor.target
    fitted = digest(code_digest(), predictor.states, target.outputs)
    ranked = np.zeros((len(scoring.samples), 1), int)
    if isinstance(target, ClassTarget) and len(ranked):
        called = scoring.columns[SLIDES]["predicted"][:, None] == np.array(target.classes)
        ranked = np.argsort(-target.chances(scoring.columns[SLIDES]) - called, axis=1)[:, :_MOST_OUTPUTS]
    found = []
    for row, (slides, outputs) in enumerate(zip(scoring.slides, ranked.tolist(), strict=True)):
        bags = {name: own[row] for name, own in scoring.samples.bags.items()}
        key = digest(fitted, [bag.key for bag in bags.values()], outputs, [slide.mpp for slide in slides])
        found.append(_Sample(bags, slides, outputs, key))
    return found


def _has_densenet(predictor: Predictor) -> bool:
    return any(model.kind == DENSENET for model in predictor.models)


def _is_done(out: Path, predictor: Predictor, sample: _Sample) -> bool:
    """A map that this predictor does not make is another run's, and is removed."""
    done = True
    for slide in sample.slides:
        made = {MODELS: mapped_models(predictor, sample.bags), GRADCAM: _has_densenet(predictor) and slide.tissue}
        for source, wanted in made.items():
            path = maps_path(out, source, slide.name)
            if wanted:
                done = done and recorded(path).get("key") == sample.key
            elif path.exists():
                path.unlink()
    return done


def _write(unit: tuple[Path, Predictor, list[_Sample]]) -> None:
    out, predictor, samples = unit
    for done, sample in enumerate(samples):
        report_progress(done / len(samples))
        if mapped_models(predictor, sample.bags):
            with one_blas_thread():
                maps = sample_maps(predictor, sample.bags, sample.outputs, [slide.mpp for slide in sample.slides])
            with storing():
                for slide, own in zip(sample.slides, maps, strict=True):
                    write_maps(maps_path(out, MODELS, slide.name), own, sample.key)
        if _has_densenet(predictor):
            from coverslip.explain.gradcam_files import write_grad_cam

            outputs = sample.outputs if predictor.target.width == 2 else sample.outputs[:1]
            for slide in (slide for slide in sample.slides if slide.tissue):
                write_grad_cam(maps_path(out, GRADCAM, slide.name), predictor, slide, outputs, sample.key)
