"""What each file's header says. It is read in workers, since even a header can crash a decoder, and remembered."""

import contextlib
import functools
import json
import os
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import coverslip
from coverslip.cohort.files import slide_parts
from coverslip.runtime.hardware import cache_folder
from coverslip.runtime.workers import Failure, Workers, seats
from coverslip.store.atomic import write_text
from coverslip.store.keys import checksum, digest, fingerprint

T = TypeVar("T")
R = TypeVar("R")

Request = tuple[Path, float | None]
"""A slide, and the scale to use if it carries none."""
Header = dict[str, Any]
"""Fields of a `SlideFile`."""

_FILES_PER_WORKER = 200
_SILENCE_SECONDS = 300
_SAMPLES = 512  # Small images, which may be uncompressed and all of one size, are then read whole.


def look_at(function: Callable[[T], R], files: Sequence[T], task: str) -> list[R | Failure]:
    """`function` of each file, in order. The workers are few, since starting one costs as much as many headers."""
    places = seats(1 + len(files) // _FILES_PER_WORKER, bytes_each=1 << 30, gpu=False)
    with Workers(places, silence=_SILENCE_SECONDS, here=True) as workers:
        found = {id(file): result for file, result in workers.map(function, files, task)}
    return [found[id(file)] for file in files]


def read_headers(requests: Sequence[Request]) -> list[Header | Failure]:
    """A file is read again only if it has changed, or could not be read before."""
    if not requests:
        return []
    memo = cache_folder() / "headers" / f"{digest(os.path.commonpath([path for path, _ in requests]))}.json"
    try:
        known = json.loads(memo.read_bytes())
    except (OSError, ValueError):
        known = {}
    keys = [_state(*request) for request in requests]
    new = {key: request for key, request in zip(keys, requests, strict=True) if key not in known}
    found = dict(zip(new, look_at(_read_header, list(new.values()), "Reading slide headers"), strict=True))
    if read := {key: header for key, header in found.items() if not isinstance(header, Failure)}:
        with contextlib.suppress(OSError):  # A cache that cannot be written costs only time.
            write_text(memo, json.dumps(known | read))
    return [found[key] if key in found else known[key] for key in keys]


def _state(path: Path, mpp: float | None) -> str:
    try:
        stats = [(own.st_size, own.st_mtime_ns, own.st_ctime_ns) for own in map(os.stat, slide_parts(path))]
    except OSError:
        stats = None
    return digest(_readers(), path, mpp, stats)


@functools.cache
def _readers() -> str:
    code = [Path(__file__), *sorted(Path(coverslip.__file__).with_name("slides").glob("*.py"))]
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
