"""A quick look at each input file, in workers, since even a header can crash a decoder."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from coverslip.cohort.files import slide_key, slide_name
from coverslip.runtime.workers import Failure, Workers, seats
from coverslip.store.keys import fingerprint
from coverslip.text import some

T = TypeVar("T")
R = TypeVar("R")

OK, REFUSED, FAILED = "ok", "refused", "failed"
_FILES_PER_WORKER = 200
_SILENCE_SECONDS = 300
_SAMPLES = 512  # Small images, which may be uncompressed and all of one size, are then read whole.


@dataclass(frozen=True)
class SlideFile:
    """One input file, and what is known of it so far."""

    path: Path
    mpp: float | None = None
    mpp_source: str = ""
    fingerprint: str = ""
    area_mm2: float = 0.0
    series: str | None = None
    status: str = OK
    reason: str = ""
    measures: dict[str, Any] = dataclasses.field(default_factory=dict)

    @property
    def name(self) -> str:
        return slide_name(self.path.name)

    @property
    def key(self) -> str:
        return slide_key(self.path.name)

    def set_aside(self, why: Failure | str) -> "SlideFile":
        failure = why if isinstance(why, Failure) else Failure(why, bad_input=True)
        return dataclasses.replace(self, status=REFUSED if failure.bad_input else FAILED, reason=failure.reason)

    def row(self) -> dict[str, Any]:
        """Its row of `slides.csv`."""
        own = {"slide": self.name, "path": str(self.path), "status": self.status, "reason": self.reason}
        return own | {"mpp": self.mpp, "mpp_source": self.mpp_source} | self.measures


def look_at(function: Callable[[T], R], files: Sequence[T], task: str) -> list[R | Failure]:
    """`function` of each file, in order. The workers are few, since starting one costs as much as many headers."""
    places = seats(1 + len(files) // _FILES_PER_WORKER, bytes_each=1 << 30, gpu=False)
    with Workers(places, silence=_SILENCE_SECONDS) as workers:
        found = {id(file): result for file, result in workers.map(function, files, task)}
    return [found[id(file)] for file in files]


def survey_slides(files: Sequence[SlideFile]) -> list[SlideFile]:
    """Each file with its scale and fingerprint, or with the reason that it cannot be used."""
    found = zip(files, look_at(_read_header, files, "Reading slide headers"), strict=True)
    surveyed = _one_per_series([file.set_aside(own) if isinstance(own, Failure) else own for file, own in found])
    return _with_unique_names(surveyed)


def _read_header(file: SlideFile) -> SlideFile:
    from coverslip.slides import open_slide

    with open_slide(file.path, file.mpp) as slide:
        area_mm2 = slide.bounds[2] * slide.bounds[3] * slide.mpp**2 / 1e6
        return SlideFile(
            file.path, slide.mpp, slide.mpp_source, fingerprint(file.path, _SAMPLES), area_mm2, slide.series
        )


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
    versions = Counter(key for key, _ in {(file.key, file.fingerprint) for file in files if file.status == OK})
    first = {file.key: file for file in reversed(files) if file.status == OK}
    checked = []
    for file in files:
        if file.status == OK and versions[file.key] > 1:
            twins = some(other.path for other in files if other.key == file.key and other is not file)
            file = file.set_aside(f"a different slide has the same name: {twins}. Rename one of them.")
        elif file.status == OK and first[file.key] is not file:
            file = file.set_aside(f"it is a copy of {first[file.key].path}")
        checked.append(file)
    return checked
