"""Setting aside labels and slides in false colours, where extraction will not meet them or would meet them late."""

from collections.abc import Sequence
from pathlib import Path

from coverslip.runtime.workers import Failure
from coverslip.store import versions
from coverslip.study.extraction.remembering import Header, remembered

Request = tuple[Path, float | None]
"""A slide, and its settled scale."""


def label_faults(requests: Sequence[Request]) -> list[str | None]:
    """Return, for each image that shows a label, the reason to set it aside."""
    return _faults(remembered(_look_for_label, f"labels {versions.SCREENING}", requests, "Looking for labels"))


def pixel_faults(requests: Sequence[Request]) -> list[str | None]:
    """Return, for each slide that shows a label or is in false colours, the reason to set it aside."""
    return _faults(
        remembered(_look_at_pixels, f"pixels {versions.SCREENING}", requests, "Checking stored slides' colours")
    )


def _faults(verdicts: list[Header | Failure]) -> list[str | None]:
    """A slide that could not be looked at has no known fault, and is looked at again next time."""
    return [None if isinstance(verdict, Failure) else verdict["fault"] for verdict in verdicts]


def _look_for_label(request: Request) -> Header:
    from coverslip.slides import SidePicture, reopen_slide

    try:
        with reopen_slide(*request):
            return {"fault": None}
    except SidePicture as error:
        return {"fault": str(error)}


def _look_at_pixels(request: Request) -> Header:
    from coverslip.slides import SidePicture, reopen_slide
    from coverslip.tissue import FalseColours, checked_overview

    try:
        with reopen_slide(*request) as slide:
            checked_overview(slide)
    except (SidePicture, FalseColours) as error:
        return {"fault": str(error)}
    return {"fault": None}
