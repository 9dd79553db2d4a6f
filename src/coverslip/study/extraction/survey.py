"""A quick look at each input file: is it a slide, and is it the only one of its name?"""

import dataclasses
import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from coverslip.cohort.files import find_slides, slide_key, slide_name
from coverslip.cohort.reasons import detailed
from coverslip.errors import InputError
from coverslip.runtime.workers import Failure
from coverslip.study.extraction.headers import read_headers
from coverslip.study.extraction.remembering import Header
from coverslip.study.extraction.screening import label_faults
from coverslip.text import some

logger = logging.getLogger(__name__)

OK, REFUSED, FAILED = "ok", "refused", "failed"
_SCALE_TOLERANCE = 0.05  # A nominal 0.25 µm/px does not contradict a measured 0.2527.
_MOST_SCREENED_PICTURES = 300  # Decoding more would slow `check`. Extraction looks at every picture in any case.
_SCALE_REMEDY = (
    "If the header is wrong, set `overrule_mpp = true` under a study's [cohort], or pass --overrule-mpp. "
    "To overrule only some slides, let `mpp` name a column that is empty for the others."
)


@dataclass(frozen=True)
class SlideFile:
    """One input file, and what is known of it so far."""

    path: Path
    mpp: float | None = None
    overrule_mpp: bool = False
    """Whether the stated `mpp` holds even where the header has a believable scale."""
    mpp_source: str = ""
    fingerprint: str = ""
    area_mm2: float = 0.0
    series: str | None = None
    status: str = OK
    reason: str = ""
    measures: dict[str, Any] = dataclasses.field(default_factory=dict)
    scanner: str = ""
    icc_profile: bool | None = None
    tissue_file: Path | None = None
    """The user's mask or outlines, where they took the place of tissue finding."""
    stated_mpp: float | None = None
    """The scale that the user gave. Once the file is surveyed, `mpp` is the one that is used."""
    header_mpp: float | None = None
    """The header's scale, if it is believable."""
    corrections: Sequence[str] = ()
    """The ways in which its reader departs from what the file literally stores."""
    is_picture: bool = False
    """Whether it is a small image without tiles or a pyramid."""
    named_after: str | None = None
    """The name of the slide whose label or thumbnail it would be, going by its own name."""

    @cached_property
    def name(self) -> str:
        return slide_name(self.path.name)

    @cached_property
    def key(self) -> str:
        return slide_key(self.path.name)

    @property
    def scales_differ(self) -> bool:
        """Whether the user and a believable header give different scales."""
        if not self.stated_mpp or not self.header_mpp:
            return False
        return abs(self.stated_mpp / self.header_mpp - 1) > _SCALE_TOLERANCE

    @property
    def ignores_stated_mpp(self) -> bool:
        """Whether the header's scale is used although the user gave another."""
        return self.scales_differ and self.mpp_source == "header"

    def set_aside(self, why: Failure | str) -> "SlideFile":
        failure = why if isinstance(why, Failure) else Failure(why, bad_input=True)
        status = REFUSED if failure.bad_input and not failure.passing else FAILED
        return dataclasses.replace(self, status=status, reason=failure.reason)

    def row(self) -> dict[str, Any]:
        """Its row of `slides.csv`."""
        own = {"slide": self.name, "path": str(self.path), "status": self.status, "reason": self.reason}
        scale = {"mpp": self.mpp, "mpp_source": self.mpp_source}
        if self.scales_differ:
            scale |= {"header_mpp": self.header_mpp, "stated_mpp": self.stated_mpp}
        if self.ignores_stated_mpp:
            scale["caution"] = f"The header's scale is used, and not the stated one. {_SCALE_REMEDY}"
        supplied = {"tissue_file": str(self.tissue_file)} if self.tissue_file else {}
        return own | scale | {"scanner": self.scanner, "icc_profile": self.icc_profile} | self.measures | supplied


def whole_slides(inputs: Sequence[Path]) -> list[Path]:
    """The slides among files and folders. A folder that holds only the files of one DICOM slide stands for it."""
    paths, by_folder = find_slides(inputs), defaultdict(list)
    for path in paths:
        if path.suffix.lower() == ".dcm":
            by_folder[path.parent].append(path)
    files = [path for folder, own in by_folder.items() if len(own) > 1 and find_slides([folder]) == own for path in own]
    series: dict[Path, set[str | None]] = defaultdict(set)
    for path, header in zip(files, read_headers([(path, 1.0) for path in files]), strict=True):
        if isinstance(header, Failure):
            series[path.parent].add(None)
        elif "series" in header:  # A label of a series of its own does not make the folder two slides.
            series[path.parent].add(header["series"])
    folders = {folder for folder, own in series.items() if len(own) == 1 and None not in own}
    return list(dict.fromkeys(path.parent if folders and path.parent in folders else path for path in paths))


def survey_slides(files: Sequence[SlideFile]) -> list[SlideFile]:
    """Return each file with its scale and fingerprint, or with the reason that it cannot be used.

    Raise `InputError` if headers are to be overruled and no scale is stated.
    """
    if any(file.overrule_mpp for file in files) and all(file.mpp is None for file in files):
        raise InputError(
            "Headers are to be overruled, but no scale is stated. Set `mpp` beside `overrule_mpp` under a study's "
            "[cohort], or pass --slide-mpp with --overrule-mpp."
        )
    headers: dict[int, Header | Failure] = {}
    for overrules in (False, True):
        places = [place for place, file in enumerate(files) if file.overrule_mpp == overrules]
        requests = [(files[place].path, files[place].mpp) for place in places]
        headers.update(zip(places, read_headers(requests, overrules), strict=True))
    surveyed = [_surveyed(file, headers[place]) for place, file in enumerate(files)]
    surveyed = _without_labels(_without_named_pictures(surveyed))
    surveyed = _with_unique_names(_one_per_series(surveyed))
    for caution in scale_cautions(surveyed):
        logger.warning("%s", caution)
    return surveyed


def scale_cautions(files: Sequence[SlideFile]) -> list[str]:
    """Return a caution if any slide in use is read at its header's scale although the user gave another."""
    conflicts = [
        f"{file.name} ({file.header_mpp:.4g} µm/px in its header, {file.stated_mpp:.4g} stated)"
        for file in files
        if file.status == OK and file.ignores_stated_mpp
    ]
    if not conflicts:
        return []
    slides = "1 slide" if len(conflicts) == 1 else f"{len(conflicts):,} slides"
    return [
        f"The stated scale contradicts the header of {slides}, and the header's is used: {some(conflicts, 3)}. "
        f"{_SCALE_REMEDY}"
    ]


def _surveyed(file: SlideFile, header: dict[str, Any] | Failure) -> SlideFile:
    if isinstance(header, Failure):
        return file.set_aside(header)
    if "reason" in header:
        return file.set_aside(header["reason"])
    return dataclasses.replace(file, stated_mpp=file.mpp, **header)


def _without_named_pictures(files: list[SlideFile]) -> list[SlideFile]:
    """Set aside each image that would pass for a slide, were it not named as the side picture of one that is here."""
    names = {file.key: file.name for file in files}
    screened = []
    for file in files:
        if file.named_after and (slide := names.get(slide_key(file.named_after))):
            file = file.set_aside(
                f"its name says that it is a label, macro or thumbnail picture of {slide}. If it is a slide, rename it."
            )
        screened.append(file)
    return screened


def _without_labels(files: list[SlideFile]) -> list[SlideFile]:
    """Set aside the pictures that show a label, whatever their names."""
    pictures = [file for file in files if file.status == OK and file.is_picture]
    if len(pictures) > _MOST_SCREENED_PICTURES:
        return files
    faults = label_faults([(file.path, file.mpp) for file in pictures])
    reasons = {file.path: fault for file, fault in zip(pictures, faults, strict=True) if fault}
    return [file.set_aside(reasons[file.path]) if file.path in reasons else file for file in files]


def _one_per_series(files: list[SlideFile]) -> list[SlideFile]:
    first = {file.series: file for file in reversed(files)}
    return [
        file.set_aside(f"it is part of the same slide as {first[file.series].path.name}")
        if file.series and first[file.series] is not file
        else file
        for file in files
    ]


def _with_unique_names(files: list[SlideFile]) -> list[SlideFile]:
    """Results are stored by name, so different slides cannot share one. Copies of one slide count once."""
    versions: dict[str, dict[str, SlideFile]] = defaultdict(dict)
    for file in files:
        if file.status == OK:
            versions[file.key].setdefault(file.fingerprint, file)
    return [_if_unique(file, versions[file.key]) if file.status == OK else file for file in files]


def _if_unique(file: SlideFile, versions: dict[str, SlideFile]) -> SlideFile:
    first = versions[file.fingerprint]
    if twin := next((other for other in versions.values() if other is not first), None):
        cause = "a different slide has the same name"
        reason = f"{cause}: {_short_path(twin.path)}. Rename one of them."
        return file.set_aside(detailed(reason, cause=f"{cause}. Rename one of them."))
    if file is first:
        return file
    return file.set_aside(detailed(f"it is a copy of {_short_path(first.path)}", cause="it is a copy of another slide"))


def _short_path(path: Path) -> str:
    """Return enough of a path to tell files of one name apart. Reasons reach the report, which is passed around."""
    return f"{path.parent.name}/{path.name}"
