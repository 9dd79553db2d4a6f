"""Making new data meet a saved model as its training data did."""

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from coverslip.errors import InputError
from coverslip.learners.densenet.settings import DenseNetSettings
from coverslip.learners.learner import PATCHES, PATHOMICS
from coverslip.store.features import FeatureFile
from coverslip.study.extraction.order import Order
from coverslip.study.file.sections import ModelsSection, PathomicsSection, Study, TilesSection, ValidationSection
from coverslip.study.planning.plan import to_extract
from coverslip.study.preparation import fetch_order
from coverslip.study.saved_model import SavedModel
from coverslip.text import some

_COMPANIONS = {"regions": "cohort", "masks": "cohort", "nuclei": "pathomics", "epithelium": "pathomics"}


def extractable(saved: SavedModel) -> list[str]:
    """The stored sets that Coverslip made, and so can make again."""
    return [name for name, origin in saved.about["features"].items() if "settings" in origin]


def difference(saved: SavedModel, member: str, file: FeatureFile) -> str | None:
    """How a file differs from one of the model's feature sets, in what both record."""
    wanted, found = saved.about["features"][member], {"width": file.width} | file.origin
    if ("settings" in wanted) != ("settings" in found):
        other = "it was" if "settings" in wanted else "the model's were"
        return f"{other} made by another tool, whose tiles and scaling differ from Coverslip's"
    return _first_difference(wanted, found)


def _first_difference(wanted: Mapping[str, Any], found: Mapping[str, Any], path: str = "") -> str | None:
    for key in {**wanted, **found} if path else [key for key in wanted if key in found]:
        ours, theirs = wanted.get(key), found.get(key)
        if isinstance(ours, dict) and isinstance(theirs, dict):
            if inner := _first_difference(ours, theirs, f"{path}{key}."):
                return inner
        elif ours != theirs:
            return f"its {f'{path}{key}'.removeprefix('settings.')} is {theirs}, and the model's is {ours}"
    return None


def adapted(saved: SavedModel, study: Study, ready_made: Mapping[str, Path]) -> tuple[SavedModel, Study]:
    """The study with the model's own settings, to extract whichever of its feature sets are not `ready_made`."""
    needed = [name for name in saved.about["features"] if name not in ready_made]
    if lacking := [name for name in needed if name not in extractable(saved) or not study.cohort.slides]:
        remedy = (
            "Give the slides, or those features"
            if lacking[0] in extractable(saved)
            else "Give them, from the same tool"
        )
        raise InputError(f"The model also needs the features of {some(lacking)}. {remedy}.")
    saved = _by_encoder_names(saved, needed)
    about, sets = saved.about, saved.about["feature_sets"]
    models = ModelsSection.model_construct(
        encoders=[name for name in sets if name not in (PATHOMICS, PATCHES)],
        pathomics=PATHOMICS in sets,
        densenet=PATCHES in sets,
        weights=study.models.weights,
    )
    cells = about["pathomics"] | {"nuclei": study.pathomics.nuclei, "epithelium": study.pathomics.epithelium}
    cohort: dict[str, Any] = {"features": dict(ready_made)}
    cohort |= {"region_classes": study.cohort.region_classes or about["cohort"]["region_classes"]}
    settings = {
        "cohort": study.cohort.model_copy(update=cohort | {"unit": about["cohort"]["unit"]}),
        "models": models,
        "tiles": TilesSection(**about["tiles"]),
        "pathomics": PathomicsSection.model_construct(**cells | {"model": str(saved.nuclei or cells["model"])}),
        "densenet": DenseNetSettings(**about["densenet"]),
        "validation": ValidationSection(),
    }
    return saved, study.model_copy(update=settings)


def _by_encoder_names(saved: SavedModel, needed: list[str]) -> SavedModel:
    """A set that the user extracted beforehand, and named, is made again by its own recorded settings."""
    about = dict(saved.about)
    names = {name: about["features"][name]["encoder"] for name in needed if name in about["cohort"]["features"]}
    for name in names:
        tiles, tissue = (about["features"][name]["settings"][key] for key in ("tiles", "tissue"))
        about["tiles"] = about["tiles"] | {key: value for key, value in tiles.items() if key in about["tiles"]}
        if tissue["rule"] != "supplied":
            about["tiles"] |= {"tissue": tissue["rule"], "quality_control": tissue["quality_control"]}
            about["tiles"] |= {"fat_and_holes": tissue.get("fat_and_holes", "auto")}
        about["cohort"] = about["cohort"] | {"regions": tissue["regions"], "masks": tissue["rule"] == "supplied"}
    members = {label: [names.get(name, name) for name in own] for label, own in about["feature_sets"].items()}
    about["feature_sets"] = {"+".join(own): own for own in members.values()}
    about["features"] = {names.get(name, name): own for name, own in about["features"].items()}
    models = [
        dataclasses.replace(own, features="+".join(members.get(own.features, []))) for own in saved.predictor.models
    ]
    return dataclasses.replace(saved, predictor=dataclasses.replace(saved.predictor, models=models), about=about)


def frozen_order(saved: SavedModel, study: Study) -> Order | None:
    """The extraction that an adapted study needs. It must make the very features that the model was trained on."""
    if not to_extract(study):
        return None
    for name, section in _COMPANIONS.items():
        if saved.about[section][name] and not getattr(getattr(study, section), name):
            raise InputError(f"The model was trained with supplied {name}, so new slides need theirs. Give `{name}`.")
    order = fetch_order(study)
    for name, settings in json.loads(json.dumps(order.feature_settings)).items():
        wanted = _however_outlined(saved.about["features"][name]["settings"])
        if fault := _first_difference(wanted, _however_outlined(settings), "settings."):
            raise InputError(
                f"{name} cannot be made here as it was for the model: {fault}. Use the same weights and version."
            )
    return order


def _however_outlined(settings: Any) -> Any:
    """Another cohort may have other names for its tumour outlines, or have outlines where training had none."""
    if not isinstance(settings, dict):
        return settings
    return {key: _however_outlined(own) for key, own in settings.items() if key != "regions"}
