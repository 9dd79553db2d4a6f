"""Reading many files in workers, since even a header can crash a decoder, and remembering what each one said."""

import contextlib
import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from coverslip.cohort.files import slide_parts
from coverslip.runtime.hardware import cache_folder
from coverslip.runtime.workers import Failure, Workers, seats
from coverslip.store.atomic import write_text
from coverslip.store.keys import digest

T = TypeVar("T")
R = TypeVar("R")

Header = dict[str, Any]
"""Fields of a `SlideFile` or a `FeatureFile`."""

_FILES_PER_WORKER = 200
_SILENCE_SECONDS = 300


def look_at(function: Callable[[T], R], files: Sequence[T], task: str) -> list[R | Failure]:
    """`function` of each file, in order. The workers are few, since starting one costs as much as many headers."""
    places = seats(1 + len(files) // _FILES_PER_WORKER, bytes_each=1 << 30, gpu=False)
    with Workers(places, silence=_SILENCE_SECONDS, here=True) as workers:
        found = {id(file): result for file, result in workers.map(function, files, task)}
    return [found[id(file)] for file in files]


def remembered(
    read: Callable[[Any], Header], version: str, requests: Sequence[tuple], task: str
) -> list[Header | Failure]:
    """Each request starts with a file, which is read again only if it has changed, or could not be read before."""
    if not requests:
        return []
    memo = cache_folder() / "headers" / f"{digest(os.path.commonpath([own[0] for own in requests]))}.json"
    try:
        known = json.loads(memo.read_bytes())
    except (OSError, ValueError):
        known = {}
    keys = [_state(version, *request) for request in requests]
    new = {key: request for key, request in zip(keys, requests, strict=True) if key not in known}
    found = dict(zip(new, look_at(read, list(new.values()), task), strict=True))
    if fresh := {key: header for key, header in found.items() if not isinstance(header, Failure)}:
        with contextlib.suppress(OSError):  # A cache that cannot be written costs only time.
            write_text(memo, json.dumps(known | fresh))
    return [found[key] if key in found else known[key] for key in keys]


def _state(version: str, path: Path, *options: object) -> str:
    try:
        stats = [(own.st_size, own.st_mtime_ns, own.st_ctime_ns) for own in map(os.stat, slide_parts(path))]
    except OSError:
        stats = None
    return digest(version, path, options, stats)
