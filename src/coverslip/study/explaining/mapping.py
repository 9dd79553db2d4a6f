"""Writing heat maps, each from a model that did not see the patient."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from coverslip.cohort.bags import Bag
from coverslip.cohort.samples import Samples
from coverslip.errors import RunError
from coverslip.evaluation.predictor import SLIDES, Predictor
from coverslip.explain.galleries import guided_path
from coverslip.explain.heat_maps import mapped_models, sample_maps
from coverslip.learners.learner import DENSENET, PAPER_HEADS
from coverslip.outcomes.classes import ClassTarget
from coverslip.outcomes.outcome import Arrays
from coverslip.runtime.hardware import one_blas_thread
from coverslip.runtime.progress import report_progress
from coverslip.runtime.workers import Failure, Workers, seats
from coverslip.store import versions
from coverslip.store.atomic import storing, sweep
from coverslip.store.contents import SlideEntry
from coverslip.store.features import recorded
from coverslip.store.keys import digest
from coverslip.store.ledger import mark_as_output, prune
from coverslip.store.maps import GRADCAM, MODELS, maps_path, write_maps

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
    """Write the heat maps that `out` does not hold yet, and withdraw those of other slides and other models."""
    units = []
    current_files = []
    for scoring in scorings:
        samples = _samples(scoring)
        current_files += [path for sample in samples for path in _files_of(out, scoring.predictor, sample)]
        waiting = [sample for sample in samples if not _is_done(out, scoring.predictor, sample)]
        steps = range(0, len(waiting), _SAMPLES_PER_UNIT)
        units += [(out, scoring.predictor, waiting[start : start + _SAMPLES_PER_UNIT]) for start in steps]
    for source in (MODELS, GRADCAM):
        prune(out / "maps" / source, keep=current_files)
    if not units:
        return None
    mark_as_output(out / "maps")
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
    fitted = digest(versions.HEAT_MAPS, predictor.states, target.outputs)
    ranked = np.zeros((len(scoring.samples), 1), int)
    if isinstance(target, ClassTarget) and len(ranked):
        called = scoring.columns[SLIDES]["predicted"][:, None] == np.array(target.classes)
        ranked = np.argsort(-target.chances(scoring.columns[SLIDES]) - called, axis=1)[:, :_MOST_OUTPUTS]
    found = []
    for row, (slides, outputs) in enumerate(zip(scoring.slides, ranked.tolist(), strict=True)):
        bags = {name: own[row] for name, own in scoring.samples.bags.items()}
        # Grad-CAM reads the slide itself, and every other map only its features.
        images = [slide.fingerprint for slide in slides] if _has_densenet(predictor) else []
        features = [(bag.key, bag.grid_key) for bag in bags.values()]
        key = digest(fitted, features, outputs, [slide.mpp for slide in slides], images)
        found.append(_Sample(bags, slides, outputs, key))
    return found


def _has_densenet(predictor: Predictor) -> bool:
    return any(model.kind == DENSENET for model in predictor.models)


def _grad_cam_outputs(predictor: Predictor, sample: _Sample) -> list[int]:
    return sample.outputs if predictor.target.width == 2 else sample.outputs[:1]


def _files_of(out: Path, predictor: Predictor, sample: _Sample) -> list[Path]:
    """Return the files of maps and pictures that `predictor` makes for the sample's slides."""
    files = []
    for slide in sample.slides:
        if mapped_models(predictor, sample.bags):
            files.append(maps_path(out, MODELS, slide.name))
        if _has_densenet(predictor) and slide.tissue:
            path = maps_path(out, GRADCAM, slide.name)
            files += [path, *(guided_path(path, place) for place in range(len(_grad_cam_outputs(predictor, sample))))]
    return files


def _is_done(out: Path, predictor: Predictor, sample: _Sample) -> bool:
    return all(
        recorded(path).get("key") == sample.key if path.suffix == ".h5" else path.exists()
        for path in _files_of(out, predictor, sample)
    )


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

            outputs = _grad_cam_outputs(predictor, sample)
            for slide in (slide for slide in sample.slides if slide.tissue):
                write_grad_cam(maps_path(out, GRADCAM, slide.name), predictor, slide, outputs, sample.key)
