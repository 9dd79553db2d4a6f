"""Making new data meet a saved model as its training data did."""

import dataclasses
import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from coverslip.errors import InputError
from coverslip.learners.densenet.settings import DenseNetSettings
from coverslip.learners.learner import PATCHES, PATHOMICS
from coverslip.store.features import FeatureFile
from coverslip.study.extraction.order import Order
from coverslip.study.file.sections import ModelsSection, PathomicsSection, Study, TilesSection, ValidationSection
from coverslip.study.planning.assembly import bags_of
from coverslip.study.planning.inventory import Inventory
from coverslip.study.planning.plan import Plan, members, to_extract
from coverslip.study.preparation import extract_into, fetch_order, jobs_for
from coverslip.study.saved_model import SavedModel
from coverslip.text import some

_COMPANIONS = {"regions": "cohort", "masks": "cohort", "nuclei": "pathomics", "epithelium": "pathomics"}
_EVERY_CLASS = "*"
"""What a feature set's settings record where regions were supplied and no `region_classes` were named."""


def extractable(saved: SavedModel) -> list[str]:
    """The stored sets that Coverslip made, and so can make again."""
    return [name for name, origin in saved.about["features"].items() if "settings" in origin]


def difference(saved: SavedModel, member: str, file: FeatureFile) -> str | None:
    """How a file differs from one of the model's feature sets, in what both record."""
    wanted, found = saved.about["features"][member], file.traits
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
    """The study with the model's own settings, to extract whichever of its feature sets are not `ready_made`.

    A study has one tiling. Sets that were made with another are left out of it, for `with_other_tilings` to extract.
    """
    needed = [name for name in saved.about["features"] if name not in ready_made]
    if lacking := [name for name in needed if name not in extractable(saved) or not study.cohort.slides]:
        remedy = (
            "Give the slides, or those features"
            if lacking[0] in extractable(saved)
            else "Give them, from the same tool"
        )
        raise InputError(f"The model also needs the features of {some(lacking)}. {remedy}.")
    _require_same_outlines(saved, needed)
    tiles = _main_tiling(saved, needed)
    names = _made_with(tiles, saved, needed)
    saved = _as_extracted(saved, names, tiles)
    about = saved.about
    sets = _sets_without(about["feature_sets"], left_out=set(needed) - set(names))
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


def _tissue_settings(saved: SavedModel, name: str) -> dict[str, Any]:
    settings = saved.about["features"][name]["settings"]
    return settings["tissue"] if "tissue" in settings else settings["nuclei"]["tissue"]  # Pathomics is made of nuclei.


def _is_of_an_encoder(saved: SavedModel, name: str) -> bool:
    return "tiles" in saved.about["features"][name]["settings"]


def _require_same_outlines(saved: SavedModel, needed: list[str]) -> None:
    """Refuse sets that were cut by different outlines or masks, since new slides come with only one of each."""
    tissues = [_tissue_settings(saved, name) for name in needed]
    if len({(str(tissue["regions"]), tissue["rule"] == "supplied") for tissue in tissues}) > 1:
        raise InputError(
            f"The model's features {some(needed)} were made within different regions or masks. Make each with "
            "`coverslip extract` as it was made for training, and give those feature files in place of the slides."
        )


def _tiling_of(saved: SavedModel, name: str, defaults: dict[str, Any]) -> dict[str, Any]:
    """Return the `[tiles]` that a set was made with. `defaults` give the keys that had no bearing on it."""
    recorded = saved.about["features"][name]["settings"].get("tiles", {})
    tiling = defaults | {key: value for key, value in recorded.items() if key in defaults}
    tissue = _tissue_settings(saved, name)
    if tissue["rule"] != "supplied":
        tiling["tissue"] = tissue["rule"]
        tiling["quality_control"] = tissue["quality_control"]
        tiling["fat_and_holes"] = tissue.get("fat_and_holes", "auto")
    return tiling


def _main_tiling(saved: SavedModel, needed: list[str]) -> dict[str, Any]:
    """Return the `[tiles]` of the first encoder, with the tissue that pathomics and the patches need."""
    encoder_sets = [name for name in _namesakes_first(saved, needed) if _is_of_an_encoder(saved, name)]
    other_sets = [name for name in needed if name not in encoder_sets]
    tiling = TilesSection(**saved.about["tiles"]).model_dump()
    for name in encoder_sets[:1] + other_sets:
        tiling = _tiling_of(saved, name, tiling)
    return tiling


def _namesakes_first(saved: SavedModel, names: list[str]) -> list[str]:
    """Return the sets, starting with those that have their encoder's name, as all that a study extracts do."""
    return sorted(names, key=lambda name: saved.about["features"][name]["encoder"] != name)


def _made_with(tiling: dict[str, Any], saved: SavedModel, needed: list[str]) -> dict[str, str]:
    """Return the sets that one extraction with this tiling makes, each with its name there, which is its encoder's."""
    names: dict[str, str] = {}
    for name in needed:
        encoder = saved.about["features"][name]["encoder"]
        is_name_free = encoder == name or encoder not in (*saved.about["features"], *names.values())
        if not _is_of_an_encoder(saved, name) or (is_name_free and _tiling_of(saved, name, tiling) == tiling):
            names[name] = encoder
    return names


def _as_extracted(saved: SavedModel, names: Mapping[str, str], tiling: dict[str, Any]) -> SavedModel:
    """Return the model as if its study had itself extracted, under these names, the sets that the user gave it."""
    about = saved.about | {"tiles": tiling}
    for name in names.keys() & about["cohort"]["features"].keys():
        tissue = _tissue_settings(saved, name)
        classes = [region_class for region_class in tissue["regions"] or [] if region_class != _EVERY_CLASS]
        outlines = {"regions": tissue["regions"], "region_classes": classes or None}
        about["cohort"] = about["cohort"] | outlines | {"masks": tissue["rule"] == "supplied"}
    renamed = {label: [names.get(name, name) for name in joined] for label, joined in about["feature_sets"].items()}
    about["feature_sets"] = {"+".join(joined): joined for joined in renamed.values()}
    about["features"] = {names.get(name, name): traits for name, traits in about["features"].items()}
    models = [
        dataclasses.replace(model, features="+".join(renamed.get(model.features, [])))
        for model in saved.predictor.models
    ]
    return dataclasses.replace(saved, predictor=dataclasses.replace(saved.predictor, models=models), about=about)


def _sets_without(sets: Mapping[str, list[str]], left_out: set[str]) -> list[str]:
    """Return the labels of the feature sets, less these members."""
    labels = ("+".join(member for member in joined if member not in left_out) for joined in sets.values())
    return list(dict.fromkeys(label for label in labels if label))


def frozen_order(saved: SavedModel, study: Study) -> Order | None:
    """The extraction that an adapted study needs. It must make the very features that the model was trained on."""
    if not to_extract(study):
        return None
    for name, section in _COMPANIONS.items():
        if saved.about[section][name] and not getattr(getattr(study, section), name):
            raise InputError(f"The model was trained with supplied {name}, so new slides need theirs. Give `{name}`.")
    order = fetch_order(study)
    for name, settings in order.feature_settings.items():
        _require_as_trained(saved, name, settings)
    return order


def with_other_tilings(saved: SavedModel, study: Study, inventory: Inventory, used: Collection[str]) -> Inventory:
    """Return the inventory with the model's feature sets that the adapted study leaves out, for the `used` slides.

    Each is extracted with the tiling that it was trained with. A slide that fails is moved to the excluded.
    """
    orders = {name: _order_of_one(saved, study, name) for name in saved.about["features"] if name not in members(study)}
    for name, order in orders.items():
        if not inventory.slides:
            raise InputError(f"The model also needs the features of {name}. Give them under `features`, by that name.")
        extracted, _ = extract_into(inventory, order, jobs_for(order, inventory, used))
        (encoder,) = order.feature_folders
        inventory = dataclasses.replace(extracted, features=inventory.features | {name: extracted.features[encoder]})
    return inventory


def with_every_bag(saved: SavedModel, plan: Plan) -> Plan:
    """Return a validation's plan with bags of all the model's feature sets, those of other tilings included."""
    bags = bags_of(plan.inventory, saved.about["feature_sets"], plan.cohort.slides)
    samples = dataclasses.replace(plan.cohort.samples, bags=bags)
    return dataclasses.replace(plan, cohort=dataclasses.replace(plan.cohort, samples=samples))


def _order_of_one(saved: SavedModel, study: Study, name: str) -> Order:
    encoder = saved.about["features"][name]["encoder"]
    changes = {
        "cohort": study.cohort.model_copy(update={"features": {}}),
        "models": study.models.model_copy(update={"encoders": [encoder], "pathomics": False, "densenet": False}),
        "tiles": TilesSection(**_tiling_of(saved, name, saved.about["tiles"])),
    }
    order = fetch_order(study.model_copy(update=changes))
    _require_as_trained(saved, name, order.feature_settings[encoder])
    return order


def _require_as_trained(saved: SavedModel, name: str, settings: Mapping[str, Any]) -> None:
    wanted = _however_outlined(saved.about["features"][name]["settings"])
    offered = _however_outlined(json.loads(json.dumps(settings)))
    if fault := _first_difference(wanted, offered, "settings."):
        raise InputError(
            f"{name} cannot be made here as it was for the model: {fault}. Use the same weights and version."
        )


def _however_outlined(settings: Any) -> Any:
    """Another cohort may have other names for its tumour outlines, or have outlines where training had none."""
    if not isinstance(settings, dict):
        return settings
    return {key: _however_outlined(own) for key, own in settings.items() if key != "regions"}
