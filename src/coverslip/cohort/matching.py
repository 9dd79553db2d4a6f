"""Which patient each slide belongs to."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from coverslip.cohort.clinical import Clinical, Exclusion
from coverslip.cohort.files import slide_key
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
    excluded += unwanted.values()
    reason = f"no row of the cohort has it in {column}" if column else "its name starts with no id in the cohort"
    excluded += [Exclusion("slide", name, reason) for key, name in names.items() if key not in matched]
    if not matches:
        shown = [slide for _, slide, _ in clinical.listed(column)] if column else clinical.patients.values()
        raise InputError(
            f"No file matches the table. Files are named {some(names.values(), 3)}, "
            f"and the table has {some(shown, 3)}. "
            "Set `slide` under [cohort] to a column of file names, or start each file's name with its patient's id."
        )
    return sorted(matches, key=lambda match: (match.patient, match.key)), excluded


def starts_of(key: str) -> list[str]:
    """The starts of a name that end with a whole word, longest first."""
    return [key[:end] for end in range(len(key), 0, -1) if not key[end : end + 1].isalnum()]


def _by_prefix(names: Mapping[str, str], clinical: Clinical) -> list[Match]:
    """The longest whole id wins, so that P1 never takes the slides of P10, nor of P1-2."""
    matches = []
    for key, name in names.items():
        patient = next((start for start in starts_of(key) if start in clinical.everyone), None)
        if patient in clinical.patients:
            matches.append(Match(key, name, patient))
    return matches


def _by_column(names: Mapping[str, str], clinical: Clinical, column: str) -> tuple[list[Match], list[Exclusion]]:
    by_barcode = defaultdict(list)  # GDC adds a UUID to each barcode, which tables often leave off.
    for key in filter(_TCGA_SLIDE.match, names):
        by_barcode[key.partition(".")[0]].append(key)
    matches: dict[str, Match] = {}
    absent = {}
    for patient, listed, place in clinical.listed(column):
        wanted = slide_key(re.split(r"[/\\]", listed)[-1])
        keys = [wanted] if wanted in names else by_barcode.get(wanted, [])
        if not keys:
            absent[wanted] = Exclusion("slide", listed, f"it is in {place}, but there is no such file")
        for key in keys:
            owner = matches.setdefault(key, Match(key, names[key], patient, listed)).patient
            if (barcode := TCGA_PATIENT.match(key)) and TCGA_PATIENT.fullmatch(patient):
                owner = barcode[0]
            if owner != patient:
                raise InputError(
                    f"In {place}, slide {listed} is given to patient {clinical.patients[patient]}, "
                    f"but it belongs to {clinical.patients.get(owner, owner.upper())}. Correct the table."
                )
    return list(matches.values()), list(absent.values())


def tcga_kinds(names: Iterable[str]) -> Counter[str]:
    """How many slides of each kind there are, among those named by TCGA barcodes."""

    def kind(found: re.Match[str]) -> str:
        return "normal" if int(found["sample"]) >= 10 else "diagnostic" if found["slide"].upper() == "DX" else "frozen"

    return Counter(kind(found) for found in map(_TCGA_SLIDE.match, names) if found)
