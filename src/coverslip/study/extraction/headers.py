"""What each slide's header says."""

import functools
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import coverslip
from coverslip.cohort.files import slide_parts
from coverslip.runtime.workers import Failure
from coverslip.store.keys import checksum, digest, fingerprint
from coverslip.study.extraction.remembering import Header, remembered

Request = tuple[Path, float | None]
"""A slide, and the scale to use if it carries none."""
_SAMPLES = 512  # Small images, which may be uncompressed and all of one size, are then read whole.


def read_headers(requests: Sequence[Request]) -> list[Header | Failure]:
    return remembered(_read_header, _readers(), requests, "Reading slide headers")


@functools.cache
def _readers() -> str:
    root = Path(coverslip.__file__).parent
    code = [Path(__file__), *sorted(root.glob("slides/*.py"))]
    return digest([checksum(file) for file in code], version("openslide-bin"), version("tifffile"))


def _read_header(request: Request) -> Header:
    from coverslip.slides import open_slide

    with open_slide(*request) as slide:
        first, *rest = slide_parts(slide.path)
        return {
            "mpp": slide.mpp,
            "mpp_source": slide.mpp_source,
            "fingerprint": fingerprint(first, _SAMPLES) + (digest([fingerprint(own) for own in rest]) if rest else ""),
            "area_mm2": slide.bounds[2] * slide.bounds[3] * slide.mpp**2 / 1e6,
            "series": slide.series,
            "scanner": slide.scanner,
            "icc_profile": slide.has_profile,
        }
