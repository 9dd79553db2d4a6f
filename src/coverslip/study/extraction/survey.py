"""A quick look at each input file: is it a slide, and is it the only one of its name?"""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from coverslip.cohort.files import find_slides, slide_key, slide_name
from coverslip.runtime.workers import Failure
from coverslip.study.extraction.headers import read_headers

OK, REFUSED, FAILED = "ok", "refused", "failed"
_SIDE_PICTURE = re.compile(r"(?:^|[\W_])(label|macro|thumb|thumbnail|preview|mask)\.(?:png|jpe?g|tiff?)$", re.I)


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

    @cached_property
    def name(self) -> str:
        return slide_name(self.path.name)

    @cached_property
    def key(self) -> str:
        return slide_key(self.path.name)

    def set_aside(self, why: Failure | str) -> "SlideFile":
        failure = why if isinstance(why, Failure) else Failure(why, bad_input=True)
        status = REFUSED if failure.bad_input and not failure.passing else FAILED
        return dataclasses.replace(self, status=status, reason=failure.reason)

    def row(self) -> dict[str, Any]:
        """Its row of `slides.csv`."""
        own = {"slide": self.name, "path": str(self.path), "status": self.status, "reason": self.reason}
        scale = {"mpp": self.mpp, "mpp_source": self.mpp_source}
        supplied = {"tissue_file": str(self.tissue_file)} if self.tissue_file else {}
        return own | scale | {"scanner": self.scanner, "icc_profile": self.icc_profile} | self.measures | supplied


def whole_slides(inputs: Sequence[Path]) -> list[Path]:
    """The slides among files and folders. A folder that holds only the files of one DICOM slide stands for it."""
    paths, by_folder = find_slides(inputs), defaultdict(list)
    for path in paths:
        if path.suffix.lower() == ".dcm":
            by_folder[path.parent].append(path)
    files = [path for folder, own in by_folder.items() if len(own) > 1 and find_slides([folder]) == own for path in own]
    series = defaultdict(set)
    for path, header in zip(files, read_headers([(path, 1.0) for path in files]), strict=True):
        series[path.parent].add(None if isinstance(header, Failure) else header["series"])
    folders = {folder for folder, own in series.items() if len(own) == 1 and None not in own}
    return list(dict.fromkeys(path.parent if folders and path.parent in folders else path for path in paths))


def survey_slides(files: Sequence[SlideFile]) -> list[SlideFile]:
    """Each file with its scale and fingerprint, or with the reason that it cannot be used."""
    headers = read_headers([(file.path, file.mpp) for file in files])
    return _with_unique_names(_one_per_series(list(map(_surveyed, files, headers))))


def _surveyed(file: SlideFile, header: dict[str, Any] | Failure) -> SlideFile:
    if isinstance(header, Failure):
        return file.set_aside(header)
    # Scanners and viewers export these beside a slide. A stated scale would let them pass for the patient's tissue.
    if header["mpp_source"] == "stated" and (kind := _SIDE_PICTURE.search(file.path.name)):
        return file.set_aside(f"its name says that it is a {kind[1].lower()} picture. If it is a slide, rename it.")
    return SlideFile(file.path, **header)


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
        return file.set_aside(f"a different slide has the same name: {twin.path}. Rename one of them.")
    return file if file is first else file.set_aside(f"it is a copy of {first.path}")
