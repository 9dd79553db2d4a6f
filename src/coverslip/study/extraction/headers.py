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
from coverslip.store.features import FeatureFile, describe, require_finite
from coverslip.store.keys import checksum, digest, fingerprint

T = TypeVar("T")
R = TypeVar("R")

Request = tuple[Path, float | None]
"""A slide, and the scale to use if it carries none."""
Header = dict[str, Any]
"""Fields of a `SlideFile` or a `FeatureFile`."""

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
    return _remembered(_read_header, requests, "Reading slide headers")


def read_feature_files(
    paths: Sequence[Path], task: str, *, scan: bool, unless: str | None = None
) -> list[FeatureFile | Failure]:
    """With `scan`, a file fails if any value is not a number, `unless` that names its encoder."""
    found = _remembered(_read_features, [(path, scan, unless) for path in paths], task)
    return [
        own if isinstance(own, Failure) else FeatureFile(path, **own) for path, own in zip(paths, found, strict=True)
    ]


def _remembered(read: Callable[[Any], Header], requests: Sequence[tuple], task: str) -> list[Header | Failure]:
    """Each request starts with a file, which is read again only if it has changed, or could not be read before."""
    if not requests:
        return []
    memo = cache_folder() / "headers" / f"{digest(os.path.commonpath([own[0] for own in requests]))}.json"
    try:
        known = json.loads(memo.read_bytes())
    except (OSError, ValueError):
        known = {}
    keys = [_state(*request) for request in requests]
    new = {key: request for key, request in zip(keys, requests, strict=True) if key not in known}
    found = dict(zip(new, look_at(read, list(new.values()), task), strict=True))
    if fresh := {key: header for key, header in found.items() if not isinstance(header, Failure)}:
        with contextlib.suppress(OSError):  # A cache that cannot be written costs only time.
            write_text(memo, json.dumps(known | fresh))
    return [found[key] if key in found else known[key] for key in keys]


def _state(path: Path, *options: object) -> str:
    try:
        stats = [(own.st_size, own.st_mtime_ns, own.st_ctime_ns) for own in map(os.stat, slide_parts(path))]
    except OSError:
        stats = None
    return digest(_readers(), path, options, stats)


@functools.cache
def _readers() -> str:
    root = Path(coverslip.__file__).parent
    code = [Path(__file__), root / "store" / "features.py", *sorted(root.glob("slides/*.py"))]
    return digest([checksum(file) for file in code], version("openslide-bin"), version("tifffile"))


def _read_features(request: tuple[Path, bool, str | None]) -> Header:
    path, scan, unless = request
    found = describe(path)
    if scan and not (unless and found.origin.get("encoder") == unless):
        require_finite(path)
    return {key: value for key, value in vars(found).items() if key != "path"}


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
