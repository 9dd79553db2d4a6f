"""What each slide's header says."""

import functools
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from coverslip.cohort.fingerprints import slide_fingerprint
from coverslip.runtime.workers import Failure
from coverslip.store import versions
from coverslip.store.keys import digest
from coverslip.study.extraction.remembering import Header, remembered

Request = tuple[Path, float | None]
"""A slide, and the scale to use if it carries none."""


def read_headers(requests: Sequence[Request], overrule_mpp: bool = False) -> list[Header | Failure]:
    """Return the fields of each slide's `SlideFile`. With `overrule_mpp`, a stated scale beats the header's."""
    read = functools.partial(_read_header, overrule_mpp=overrule_mpp)
    return remembered(read, digest(_readers(), overrule_mpp), requests, "Reading slide headers")


@functools.cache
def _readers() -> str:
    return digest(versions.HEADERS, version("openslide-bin"), version("tifffile"))


def _read_header(request: Request, overrule_mpp: bool) -> Header:
    from coverslip.slides import SidePicture, open_slide
    from coverslip.slides.side_pictures import named_after

    path, stated_mpp = request
    try:
        slide = open_slide(path, stated_mpp, overrule_mpp=overrule_mpp and stated_mpp is not None)
    except SidePicture as error:  # Returned, so that it is remembered: a cohort may have two beside every slide.
        return {"reason": str(error)}
    with slide:
        return {
            "mpp": slide.mpp,
            "mpp_source": slide.mpp_source,
            "header_mpp": slide.header_mpp,
            "corrections": sorted(correction.value for correction in slide.corrections),
            "is_picture": slide.is_small and not slide.is_tiled,
            "named_after": named_after(slide),
            "fingerprint": slide_fingerprint(slide.path),
            "area_mm2": slide.bounds[2] * slide.bounds[3] * slide.mpp**2 / 1e6,
            "series": slide.series,
            "scanner": slide.scanner,
            "icc_profile": slide.has_profile,
        }
