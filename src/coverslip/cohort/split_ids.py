"""Which patient each id in a user's split files stands for. The ids may be those of patients or of slides."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from coverslip.cohort.files import slide_key
from coverslip.cohort.ids import listed_key, starts_of
from coverslip.cohort.values import canonical
from coverslip.errors import InputError
from coverslip.text import fold_text, some


class IdKind(Enum):
    PATIENT = auto()
    SLIDE = auto()


@dataclass(frozen=True)
class KnownSlides:
    """The slides that split files may name."""

    patient_of: Mapping[str, str] = field(default_factory=dict)
    """The patient's key, by the slide's key."""
    named_after_patients: bool = False
    """Whether a slide belongs to the patient whose id starts its name, as it does where no column lists the slides."""


def patients_by_id(
    ids: Collection[str], kind: IdKind | None, patient_of: Mapping[str, str], slides: KnownSlides
) -> dict[str, str]:
    """Return the patient of each of `ids` that is known.

    `kind` says what the ids are, where a column's name tells. `patient_of` gives the patient for a patient's key.
    Raises `InputError` if the ids could be those of either patients or slides, and it matters which.
    """
    as_patients = _looked_up(ids, patient_of)
    as_slides = _looked_up(ids, slides.patient_of)
    ambiguous = sorted(name for name in as_patients if as_slides.get(name, as_patients[name]) != as_patients[name])
    if ambiguous and kind is None:
        kind = _evident_kind(ids, patient_of, slides.patient_of)
        if kind is None:
            raise InputError(
                f"In `splits`, {some(ambiguous, 3)} could each be a patient, or a slide of another patient. If they "
                f"are slides, add their extension, as in {ambiguous[0].partition('.')[0]}.svs. If they are patients, "
                "give the splits as one file, with a column `patient` and columns `fold_0`, `fold_1`... that say "
                "train, val or test."
            )
    patients = as_patients | as_slides if kind is IdKind.SLIDE else as_slides | as_patients
    if slides.named_after_patients:
        # A listed slide may have no usable file. It still says which side its patient is on.
        for name in set(ids) - set(patients):
            if start := _first_known(starts_of(listed_key(name)), patient_of):
                patients[name] = patient_of[start]
    return patients


def _looked_up(ids: Iterable[str], patient_of: Mapping[str, str]) -> dict[str, str]:
    """Return the patient of each id that `patient_of` has."""
    patients = {}
    for name in ids:
        # pandas writes the id 7 as 7.0 in a column that it pads, as it does the shorter sides of a split.
        spellings = (slide_key(name), listed_key(name), canonical(name))
        if key := _first_known(spellings, patient_of):
            patients[name] = patient_of[key]
    return patients


def _first_known(keys: Iterable[str], known: Collection[str]) -> str | None:
    return next((key for key in keys if key in known), None)


def _evident_kind(ids: Collection[str], patients: Collection[str], slides: Collection[str]) -> IdKind | None:
    """Return what the ids must be, going by the whole list, or None if it fits patients and slides equally."""
    if any(slide_key(name) != fold_text(name) for name in ids):  # Only a slide has a file extension.
        return IdKind.SLIDE
    listed = {canonical(name) for name in ids}
    known = {IdKind.PATIENT: set(map(canonical, patients)), IdKind.SLIDE: set(map(canonical, slides))}
    possible = [kind for kind, keys in known.items() if listed <= keys]
    if len(possible) > 1:
        possible = [kind for kind in possible if listed == known[kind]]
    return possible[0] if len(possible) == 1 else None
