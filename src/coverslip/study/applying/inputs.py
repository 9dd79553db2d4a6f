"""The slides and feature files that `predict` is given."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from coverslip.cohort.clinical import Clinical, Exclusion
from coverslip.cohort.files import find_files, one_per_slide, slide_key, slide_name
from coverslip.cohort.matching import Match
from coverslip.errors import InputError
from coverslip.learners.learner import PATHOMICS
from coverslip.runtime.workers import Failure
from coverslip.store.features import FEATURE_SUFFIXES, FeatureFile
from coverslip.study.applying.frozen import difference, extractable
from coverslip.study.extraction.feature_headers import read_feature_files, refused_unless_finite
from coverslip.study.extraction.survey import whole_slides
from coverslip.study.planning.inventory import (
    Inventory,
    drop_duplicate_slides,
    is_wanted,
    match_files,
    require_one_kind,
    with_surveyed,
    without_namesakes,
)
from coverslip.study.saved_model import SavedModel

logger = logging.getLogger(__name__)


def stated_scale(
    saved: SavedModel, clinical: Clinical | None, slide_mpp: float | None, overrule_mpp: bool
) -> tuple[float | str | None, bool]:
    """Return the `mpp` and `overrule_mpp` of new slides.

    A column of scales means what it meant in training. A single number does not carry over, since it described the
    training slides alone.
    """
    column = saved.about["cohort"]["mpp"]
    if slide_mpp or not isinstance(column, str) or not clinical or not clinical.has(column):
        return slide_mpp, overrule_mpp
    return column, overrule_mpp or _overruled_headers(saved)


def _overruled_headers(saved: SavedModel) -> bool:
    return saved.about["cohort"].get("overrule_mpp", False)


def gather(
    saved: SavedModel,
    inputs: Sequence[Path],
    clinical: Clinical | None,
    slide: str | None,
    mpp: float | str | None,
    overrule_mpp: bool,
) -> Inventory:
    """Slides serve for every feature set that they can, and feature files for the rest. `mpp` may be a column."""
    slides = whole_slides(inputs) if extractable(saved) else []
    wanted = [name for name in saved.about["features"] if not slides or name not in extractable(saved)]
    paths = find_files(inputs, FEATURE_SUFFIXES) if wanted else []
    if not paths and not slides:
        kinds = (
            "slides or feature files"
            if extractable(saved)
            else "feature files, and the model was trained on another tool's"
        )
        raise InputError(f"The inputs hold no {kinds}.")
    features, faults = _by_member(saved, wanted, paths)
    names = {slide_key(path.name): slide_name(path.name) for path in (*paths, *slides)}
    matches, excluded = [Match(key, name, key) for key, name in sorted(names.items())], list[Exclusion]()
    if clinical:  # A patient's bag is made as in training, where these files are named like those.
        pattern = saved.about["cohort"]["slide_pattern"]
        pattern = pattern if any(is_wanted(path, pattern) for path in (*paths, *slides)) else None
        matches, excluded = match_files([*paths, *slides], clinical, slide, pattern)
        slides, namesakes = without_namesakes(slides, pattern)
        excluded += namesakes
    inventory = Inventory(matches, [], features, excluded)
    for name, files in features.items():
        inventory = inventory.without(
            {key: faults.get(key, f"it has no {name} file") for key in names if key not in files}
        )
        # They may differ in something that the model does not record, and then some of them cannot suit it.
        require_one_kind(name, [files[match.key] for match in inventory.matches])
    if slides:
        inventory = with_surveyed(inventory, slides, mpp, overrule_mpp, slide, clinical)
        if _overruled_headers(saved) and not overrule_mpp:
            logger.warning(
                "The model's training slides had wrong scales in their headers, and these slides' headers are "
                "believed. If they have the same fault, pass --slide-mpp with --overrule-mpp."
            )
    return drop_duplicate_slides(inventory) if clinical else inventory


def _by_member(
    saved: SavedModel, members: list[str], paths: list[Path]
) -> tuple[dict[str, dict[str, FeatureFile]], dict[str, str]]:
    """The files of each feature set by slide, and for each slide the last fault among its other files."""
    found: dict[str, dict[Path, FeatureFile]] = defaultdict(dict)
    faults = {}
    files = read_feature_files(paths, "Reading feature files", scan=True)
    for path, result in zip(paths, files, strict=True):
        has_undefined_values = isinstance(result, FeatureFile) and result.origin.get("encoder") == PATHOMICS
        file = result if has_undefined_values else refused_unless_finite(result)
        if isinstance(file, Failure):
            faults[slide_key(path.name)] = file.reason
            continue
        differences = {name: difference(saved, name, file) for name in members}
        fitting = [name for name, fault in differences.items() if not fault]
        if len(fitting) > 1 and len(fitting := [name for name in fitting if name in path.parts]) != 1:
            raise InputError(f"{path} could be any of {', '.join(members)}. Put each set in a folder of its name.")
        if fitting:
            found[fitting[0]][path] = file
        else:
            faults[slide_key(path.name)] = (
                f"{path.name} does not hold the features of {members[0]}: {differences[members[0]]}."
            )
    if paths and not found:
        raise InputError(f"No file suits the model. {next(iter(faults.values()))}")
    chosen = {name: one_per_slide(own, FEATURE_SUFFIXES) for name, own in found.items()}
    return {name: {key: found[name][path] for key, path in own.items()} for name, own in chosen.items()}, faults
