"""What a saved model says of how it was made, and of whom it has seen."""

import contextlib
import dataclasses
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from typing import Any

from coverslip.cohort.case_mix import traits
from coverslip.cohort.matching import Match
from coverslip.evaluation.cross_validation import Fitted
from coverslip.learners.learner import PATHOMICS
from coverslip.store.features import FeatureFile
from coverslip.store.keys import digest
from coverslip.study.planning.description import outcome_traits
from coverslip.study.planning.inventory import Inventory
from coverslip.study.planning.plan import Plan, feature_sets, heads_of
from coverslip.study.saved_model import SavedModel

_LIBRARIES = ("coverslip", "numpy", "scipy", "torch", "timm", "transformers", "openvino", "openslide-bin", "numba")
_LONGEST_NOTE = 200


def final_model(plan: Plan, final: Fitted) -> SavedModel:
    cohort, rows, cells = plan.cohort, plan.splits[-1].train, plan.study.pathomics
    marks = marks_of(plan.inventory, [match for row in rows for match in cohort.slides[row]])
    mix = outcome_traits(cohort, rows) + traits(cohort.codings, cohort.columns, rows)
    training = {
        "samples": len(rows),
        "case_mix": [dataclasses.asdict(trait) for trait in mix],
        "seen": sorted({mark for own in marks for mark in own.values()}),
    }
    nuclei = _nuclei_folder(cells.model) if PATHOMICS in plan.inventory.features and not cells.nuclei else None
    return SavedModel(final.predictor, cohort.codings, _about(plan, final), training, nuclei)


def _nuclei_folder(name: str) -> Path | None:
    """The built-in model travels too, so that a release with other weights still predicts as this one does."""
    from coverslip.nuclei.loading import folder_of

    return folder if (folder := folder_of(name)).is_absolute() else None


def marks_of(inventory: Inventory, matches: list[Match]) -> list[dict[str, str]]:
    """For each slide, digests that would show it or its patient again, by what each would show.

    A feature file has two. Samples of its bytes show it even after a small repair, and its matrix shows it in any
    format. A file that has not been scanned has neither.
    """
    images = {file.key: file.fingerprint for file in inventory.slides}
    marks = []
    for match in matches:
        signs: dict[str, tuple[str, str | None]] = {
            "this patient id": ("patient", match.patient),
            "a slide of this name": ("slide", match.key),
            "this image": ("file", images.get(match.key)),
        }
        for name, files in inventory.features.items():
            signs[f"this {name} file"] = ("file", files[match.key].fingerprint)
            signs[f"these {name} features"] = ("matrix", files[match.key].content)
        marks.append({what: digest(kind, value) for what, (kind, value) in signs.items() if value is not None})
    return marks


def _about(plan: Plan, final: Fitted) -> dict[str, Any]:
    """The effective settings. Paths and ids are left out, since reports and models are passed around."""
    settings = plan.study.model_dump(exclude={"pairs": True, "cluster": True, "cohort": {"where"}})
    settings["validation"]["holdout"] = plan.study.validation.holdout and plan.study.validation.holdout.column
    versions = {}
    for name in _LIBRARIES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return _without_paths(settings) | {
        "heads": heads_of(plan.study),
        "feature_sets": feature_sets(plan.study),
        "features": {name: _traits_of(files.values()) for name, files in plan.inventory.features.items()},
        "final_fits": {
            name: {key: value for key, value in notes.items() if len(str(value)) < _LONGEST_NOTE}
            for name, notes in final.notes.items()
        },
        "versions": versions,
    }


def _traits_of(files: Iterable[FeatureFile]) -> dict[str, Any]:
    """Return all that any file of a set states. They are known to agree, but some may state less than others."""
    return {trait: value for file in files for trait, value in file.traits.items()}


def _without_paths(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_paths(own) for key, own in value.items()}
    if isinstance(value, list):
        return [_without_paths(own) for own in value]
    return Path(value).name if isinstance(value, Path | str) and Path(value).is_absolute() else value
