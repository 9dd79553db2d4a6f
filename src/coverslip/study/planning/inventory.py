"""The files that a study will use, and whose they are."""

import dataclasses
import fnmatch
import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from coverslip.cohort.clinical import Clinical, Exclusion
from coverslip.cohort.files import find_named, slide_key, slide_name
from coverslip.cohort.matching import Match, match_slides, tcga_kinds
from coverslip.cohort.reasons import detailed
from coverslip.cohort.values import numbers
from coverslip.errors import InputError
from coverslip.learners.learner import PATHOMICS
from coverslip.runtime.workers import Failure
from coverslip.store.features import FEATURE_SUFFIXES, FeatureFile
from coverslip.study.extraction.feature_headers import read_feature_files, refused_unless_finite
from coverslip.study.extraction.survey import OK, SlideFile, survey_slides, whole_slides
from coverslip.study.file.cohort import CohortSection
from coverslip.text import some


@dataclass(frozen=True)
class Inventory:
    matches: list[Match]
    """The slides that are still in the study."""
    slides: list[SlideFile]
    features: dict[str, dict[str, FeatureFile]]
    """By the name of the set, and then by slide key."""
    excluded: list[Exclusion]
    refused: tuple[SlideFile, ...] = ()
    backdrops: tuple[SlideFile, ...] = ()
    """Slides from which nothing is extracted, but on which the maps of ready-made features are drawn."""

    def without(self, reasons: Mapping[str, str]) -> "Inventory":
        """With these slides, by key, moved to the excluded."""
        gone = [Exclusion("slide", match.name, reasons[match.key]) for match in self.matches if match.key in reasons]
        kept = [match for match in self.matches if match.key not in reasons]
        return dataclasses.replace(self, matches=kept, excluded=self.excluded + gone)

    def with_slides(self, slides: list[SlideFile]) -> "Inventory":
        """With newer knowledge of the slide files. A slide stays if any file of its name can be used."""
        usable = [file for file in slides if file.status == OK]
        keys, lost = {file.key for file in usable}, [file for file in slides if file.status != OK]
        spare = [Exclusion("slide", file.path.name, file.reason) for file in lost if file.key in keys]
        inventory = dataclasses.replace(
            self, slides=usable, excluded=self.excluded + spare, refused=(*self.refused, *lost)
        )
        reasons = defaultdict(list)
        for file in (file for file in lost if file.key not in keys):
            reasons[file.key].append(file.reason)
        return inventory.without({key: " ".join(dict.fromkeys(own)) for key, own in reasons.items()})


def take_inventory(
    cohort: CohortSection, clinical: Clinical, sets: list[str], use_slides: bool, scan: bool
) -> Inventory:
    """A slide counts only if every feature set has it, so that all models meet the same patients.

    With `scan`, every value of the ready-made features is read, to identify each file and to find any NaN. Without it
    the files cannot be trained on.
    """
    images = whole_slides([cohort.slides]) if cohort.slides else []
    paths = images if use_slides else []
    if use_slides and not paths:
        raise InputError(f"{cohort.slides} holds no slides. For a folder of embeddings, set `features`.")
    found = {name: find_named(cohort.features[name], FEATURE_SUFFIXES) for name in sets}
    every = [path for own in (*(f.values() for f in found.values()), paths) for path in own]
    matches, excluded = match_files(every, clinical, cohort.slide, cohort.slide_pattern)
    paths, namesakes = without_namesakes(paths, cohort.slide_pattern)
    inventory = Inventory(matches, [], {}, excluded + namesakes)
    for name, own in found.items():
        inventory = _with_features(inventory, name, own, scan)
    if use_slides:
        inventory = with_surveyed(inventory, paths, cohort.mpp, cohort.overrule_mpp, cohort.slide, clinical)
    elif images:
        surveyed = with_surveyed(inventory, images, cohort.mpp, cohort.overrule_mpp, cohort.slide, clinical)
        inventory = dataclasses.replace(inventory, backdrops=tuple(surveyed.slides))
    return drop_duplicate_slides(inventory)


def match_files(
    files: list[Path], clinical: Clinical, slide: str | None, pattern: str | None
) -> tuple[list[Match], list[Exclusion]]:
    """The slides that are wanted and have a patient, and the rest."""
    names, unwanted = _selected(files, pattern)
    matches, excluded = match_slides(names, clinical, slide, unwanted)
    if len(kinds := tcga_kinds(match.name for match in matches)) > 1 and not pattern and not slide:
        raise InputError(
            f"The files mix kinds of TCGA slide ({some(f'{count} {kind}' for kind, count in kinds.items())}). "
            'Set `slide_pattern` under [cohort]: "*-DX1.*" takes one diagnostic slide per patient, and "*" takes all. '
            "For `predict`, name only the files to use."
        )
    return matches, excluded


def is_wanted(path: Path, pattern: str | None) -> bool:
    names = path.name, slide_name(path.name)
    return not pattern or any(fnmatch.fnmatchcase(own.casefold(), pattern.casefold()) for own in names)


def _selected(files: list[Path], pattern: str | None) -> tuple[dict[str, str], dict[str, Exclusion]]:
    """By key, the name of each slide that has a file like `pattern`, and the rest."""
    names = {slide_key(path.name): slide_name(path.name) for path in files if is_wanted(path, pattern)}
    if not names:
        raise InputError(
            f"No file matches `slide_pattern` {pattern!r}. Files are named {some((p.name for p in files), 3)}."
        )
    others = {key: slide_name(path.name) for path in files if (key := slide_key(path.name)) not in names}
    return names, {key: Exclusion("slide", name, f"its name does not match {pattern}") for key, name in others.items()}


def without_namesakes(paths: list[Path], pattern: str | None) -> tuple[list[Path], list[Exclusion]]:
    """A pattern such as `*.jpg` may tell a slide from another file of its name."""
    wanted = {slide_key(path.name) for path in paths if is_wanted(path, pattern)}
    others = {path for path in paths if slide_key(path.name) in wanted and not is_wanted(path, pattern)}
    excluded = [Exclusion("slide", path.name, f"its name does not match {pattern}") for path in sorted(others)]
    return [path for path in paths if path not in others], excluded


def _with_features(inventory: Inventory, name: str, paths: Mapping[str, Path], scan: bool) -> Inventory:
    keys = [match.key for match in inventory.matches if match.key in paths]
    results = read_feature_files([paths[key] for key in keys], f"Reading {name} files", scan=scan)
    if name != PATHOMICS:  # It has undefined values.
        results = [refused_unless_finite(result) for result in results]
    files = {key: own for key, own in zip(keys, results, strict=True) if not isinstance(own, Failure)}
    reasons = {match.key: f"it has no file in {name}" for match in inventory.matches if match.key not in paths}
    reasons |= {key: own.reason for key, own in zip(keys, results, strict=True) if isinstance(own, Failure)}
    require_one_kind(name, list(files.values()))
    return dataclasses.replace(inventory, features=inventory.features | {name: files}).without(reasons)


def require_one_kind(name: str, files: list[FeatureFile]) -> None:
    """Refuse a feature set whose files differ in width, or state different encoders or scales."""
    examples: dict[str, dict[str, str]] = defaultdict(dict)  # By trait, a file for each of its values.
    for file in files:
        for trait, value in file.traits.items():
            examples[trait].setdefault(str(value), file.path.name)
    for trait, file_by_value in examples.items():
        if len(file_by_value) > 1:
            raise InputError(
                f"The files of {name} differ in {trait}: "
                f"{some(f'{value} in {file}' for value, file in file_by_value.items())}. "
                "One folder must hold one encoder's features, at one scale. Extract the odd ones again, or remove them."
            )


def with_surveyed(
    inventory: Inventory,
    paths: list[Path],
    mpp: float | str | None,
    overrule_mpp: bool,
    slide: str | None,
    clinical: Clinical | None,
) -> Inventory:
    """With its slides' headers read. `mpp` and `slide` are as under `[cohort]`."""
    matches = inventory.matches
    scales: list[float | None] = [None if isinstance(mpp, str) else mpp] * len(matches)
    if clinical and isinstance(mpp, str):
        column = clinical.column(mpp, [m.patient for m in matches], slide, [m.listed for m in matches])
        scales = [None if math.isnan(value) else value for value in numbers(column).tolist()]
    stated = {match.key: scale for match, scale in zip(matches, scales, strict=True)}
    if isinstance(mpp, str) and not any(scales):
        overrule_mpp = False  # A column overrules only the slides that it has a value for, which may be none of these.
    files = [SlideFile(path, stated[key], overrule_mpp) for path in paths if (key := slide_key(path.name)) in stated]
    absent = stated.keys() - {file.key for file in files}
    return inventory.without(dict.fromkeys(absent, "it has features but no slide")).with_slides(survey_slides(files))


def drop_duplicate_slides(inventory: Inventory) -> Inventory:
    """Return the inventory without the slides whose image, or whose matrix in any feature set, is another's.

    A patient's copy counts once. One slide under two patients would be on both sides of a fold, and nothing says whose
    it is, so both lose it.
    """
    inventory = _without_copies(inventory, {file.key: file.fingerprint for file in inventory.slides})
    for name, files in inventory.features.items():
        remaining = {match.key: files[match.key] for match in inventory.matches}
        inventory = _without_copies(inventory, _contents_of_possible_copies(name, remaining))
    return inventory


def _contents_of_possible_copies(name: str, files: Mapping[str, FeatureFile]) -> dict[str, str]:
    """Return, by slide, the digest of each matrix that begins as another does. Only those need be read whole."""
    beginnings = Counter(file.first_rows for file in files.values())
    suspects = {key: file for key, file in files.items() if beginnings[file.first_rows] > 1}
    unscanned = {key: file.path for key, file in suspects.items() if not file.content}
    scans = read_feature_files(list(unscanned.values()), f"Comparing {name} files", scan=True)
    suspects |= {key: scan for key, scan in zip(unscanned, scans, strict=True) if not isinstance(scan, Failure)}
    return {key: file.content for key, file in suspects.items() if file.content}


def _without_copies(inventory: Inventory, identities: Mapping[str, str]) -> Inventory:
    """Return the inventory without copies, which are slides whose keys have the same one of `identities`."""
    copies = defaultdict(list)
    for match in inventory.matches:
        if match.key in identities:
            copies[identities[match.key]].append(match)
    reasons: dict[str, str] = {}
    for first, *others in (twins for twins in copies.values() if len(twins) > 1):
        if all(match.patient == first.patient for match in others):
            reason = detailed(f"it is a copy of {first.name}", cause="it is a copy of another slide")
            reasons |= {match.key: reason for match in others}
        else:
            cause = "the same file is given to several patients"
            reason = detailed(f"{cause}: {some(match.name for match in (first, *others))}", cause=cause)
            reasons |= {match.key: reason for match in (first, *others)}
    return inventory.without(reasons)
