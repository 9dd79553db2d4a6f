"""Which patient each slide belongs to."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from coverslip.cohort.clinical import Clinical, Exclusion
from coverslip.cohort.ids import NearIds, listed_key, starts_of
from coverslip.cohort.reasons import detailed, for_its_patient
from coverslip.errors import InputError
from coverslip.text import some

TCGA_PATIENT = re.compile(r"tcga-(?P<site>\w\w)-\w{4}", re.IGNORECASE)
_TCGA_SLIDE = re.compile(TCGA_PATIENT.pattern + r"-(?P<sample>\d\d)\w-\d\d-(?P<slide>[a-z]{2})", re.IGNORECASE)


@dataclass(frozen=True)
class Match:
    key: str
    name: str
    patient: str
    """The patient's folded id."""
    listed: str = ""
    """The slide's id as the table spells it."""


def match_slides(
    names: Mapping[str, str], clinical: Clinical, column: str | None, unwanted: Mapping[str, Exclusion]
) -> tuple[list[Match], list[Exclusion]]:
    """Match slides (names by key) to patients, by the table's `column` or else by the start of their names."""
    every = {**names, **{key: why.id for key, why in unwanted.items()}}
    matches, excluded = _by_column(every, clinical, column) if column else (_by_prefix(names, clinical), [])
    matches = [match for match in matches if match.key in names]
    matched = {match.key for match in matches}
    reason = f"no row of the cohort has it in {column}" if column else "its name starts with no id in the cohort"
    spare = [own.id for own in excluded] if column else _without_slides(clinical, matches)
    near = NearIds(map(listed_key, spare) if column else spare)
    unmatched = [key for key in names if key not in matched]
    dropped = _dropped_by_where(unmatched, clinical, column)
    hints = {key: near.hint(*([key] if column else starts_of(key))) for key in unmatched if key not in dropped}
    if dropped and not matches:
        key, cause = next(iter(dropped.items()))
        raise InputError(f"No file is left. For {names[key]}, {cause}. Correct `where` under [cohort].")
    if not matches:
        shown = [slide for _, slide, _ in clinical.listed(column)] if column else clinical.patients.values()
        example = next((f" For one, {names[key]}{hint} has no match." for key, hint in hints.items() if hint), "")
        raise InputError(
            f"No file matches the table. Files are named {some(names.values(), 3)}, "
            f"and the table has {some(shown, 3)}.{example} "
            "Set `slide` under [cohort] to a column of file names, or start each file's name with its patient's id."
        )
    if nearly := [names[key] + hint for key, hint in hints.items() if hint]:
        clinical.warn(f"Ids are text, so these files nearly match the table but are left out: {some(nearly, 3)}.")
    _require_one_id_per_barcode(matches, clinical)
    excluded += unwanted.values()
    excluded += [Exclusion("slide", names[key], cause) for key, cause in dropped.items()]
    excluded += [Exclusion("slide", names[key], detailed(reason + hint, cause=reason)) for key, hint in hints.items()]
    return sorted(matches, key=lambda match: (match.patient, match.key)), excluded


def _dropped_by_where(keys: list[str], clinical: Clinical, column: str | None) -> dict[str, str]:
    """Return the reason for each of these slides that the table does know, in a row that `where` drops."""
    if not column:
        owners = {key: _named_after(key, clinical) for key in keys}
        return {key: for_its_patient(clinical.dropped[owner]) for key, owner in owners.items() if owner}
    files = files_by_id(keys)
    return {
        key: reason
        for cell, reason in clinical.listed_but_dropped(column)
        for slide in _slides_in(cell, files)
        for key in files.get(listed_key(slide), [])
    }


def _slides_in(cell: str, files: Collection[str]) -> list[str]:
    """Return the slides that a cell lists. A file's own name may hold a separator."""
    if listed_key(cell) in files:
        return [cell]
    return [slide for slide in re.split(r"\s*[;,|\n]\s*", cell) if slide]


def _without_slides(clinical: Clinical, matches: list[Match]) -> list[str]:
    matched = {match.patient for match in matches}
    return [name for key, name in clinical.patients.items() if key not in matched]


def _named_after(key: str, clinical: Clinical) -> str | None:
    """The longest whole id wins, so that P1 never takes the slides of P10, nor of P1-2."""
    return next((start for start in starts_of(key) if start in clinical.everyone), None)


def _by_prefix(names: Mapping[str, str], clinical: Clinical) -> list[Match]:
    owners = {key: _named_after(key, clinical) for key in names}
    return [Match(key, names[key], patient) for key, patient in owners.items() if patient in clinical.patients]


def files_by_id(keys: Iterable[str]) -> dict[str, list[str]]:
    """The files that each id in a table would stand for. GDC adds a UUID to a barcode, and tables leave it off."""
    keys, by_barcode = list(keys), defaultdict(list)
    for key in filter(_TCGA_SLIDE.match, keys):
        by_barcode[key.partition(".")[0]].append(key)
    return by_barcode | {key: [key] for key in keys}


def _by_column(names: Mapping[str, str], clinical: Clinical, column: str) -> tuple[list[Match], list[Exclusion]]:
    files = files_by_id(names)
    matches: dict[str, Match] = {}
    places: dict[str, str] = {}
    absent = {}
    for patient, listed, place in clinical.listed(column):
        for slide in _slides_in(listed, files):
            if listed_key(slide) not in files:
                absent[listed_key(slide)] = Exclusion("slide", slide, "the table lists it, but there is no such file")
            for key in files.get(listed_key(slide), []):
                first = matches.setdefault(key, Match(key, names[key], patient, listed))
                places.setdefault(key, place)
                if first.patient != patient:
                    raise InputError(
                        f"Slide {slide} is given to patient {clinical.patients[first.patient]} in {places[key]}, "
                        f"and to {clinical.patients[patient]} in {place}. Correct the table."
                    )
    _refuse_others_slides(list(matches.values()), places, clinical)
    return list(matches.values()), list(absent.values())


def _refuse_others_slides(matches: list[Match], places: Mapping[str, str], clinical: Clinical) -> None:
    """A name gives its owner if it is a TCGA barcode, or if most files are named after their patients."""
    own = {match.key for match in matches if match.patient in starts_of(match.key) and not match.key.isdecimal()}
    for match in (match for match in matches if match.key not in own):
        owner = _named_after(match.key, clinical) if 2 * len(own) > len(matches) else None
        if (barcode := TCGA_PATIENT.match(match.key)) and TCGA_PATIENT.fullmatch(match.patient):
            owner = barcode[0]
        if owner and owner != match.patient:
            raise InputError(
                f"In {places[match.key]}, slide {match.listed} is given to patient {clinical.patients[match.patient]}, "
                f"but by its name it belongs to {clinical.patients.get(owner, owner.upper())}. "
                "Correct the table, or rename the file."
            )


def _require_one_id_per_barcode(matches: list[Match], clinical: Clinical) -> None:
    """Otherwise one person would be on both sides of a fold."""
    seen: dict[str, Match] = {}
    for match in matches:
        found = TCGA_PATIENT.match(match.key)
        if found and (first := seen.setdefault(found[0], match)).patient != match.patient:
            raise InputError(
                f"{first.name} and {match.name} are from one TCGA patient, but the table gives them to "
                f"{clinical.patients[first.patient]} and {clinical.patients[match.patient]}. "
                "Set `patient` under [cohort] to a column of patients, not of samples or files."
            )


def tcga_kinds(names: Iterable[str]) -> Counter[str]:
    """How many slides of each kind there are, among those named by TCGA barcodes."""

    def kind(found: re.Match[str]) -> str:
        return "normal" if int(found["sample"]) >= 10 else "diagnostic" if found["slide"].upper() == "DX" else "frozen"

    return Counter(kind(found) for found in map(_TCGA_SLIDE.match, names) if found)
