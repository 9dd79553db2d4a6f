"""Reading many files in workers, since even a header can crash a decoder, and remembering what each one said."""

import contextlib
import json
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from coverslip.cohort.files import slide_parts
from coverslip.runtime.hardware import cache_folder
from coverslip.runtime.workers import Failure, Workers, seats
from coverslip.store.atomic import write_unrecorded
from coverslip.store.keys import digest

T = TypeVar("T")
R = TypeVar("R")

Header = dict[str, Any]
"""Fields of a `SlideFile` or a `FeatureFile`."""

COMPANION_STATES = "companion_states"
"""Under this key a header may give the `states_of` other files that it depends on. It is forgotten when they change."""

_FILES_PER_WORKER = 200
_BYTES_PER_WORKER = 1 << 29
"""Reading and hashing so much takes about as long as starting a worker."""
_SILENCE_SECONDS = 300

FileState = list[int] | None
"""A file's size, and the times of the last changes to its contents and to its entry. A missing file has none."""


def look_at(
    function: Callable[[T], R],
    files: Sequence[T],
    task: str,
    bytes_to_read: int = 0,
    on_result: Callable[[T, R | Failure], None] = lambda file, result: None,
) -> list[R | Failure]:
    """Return `function` of each file, in order. `on_result` hears of each as it is finished.

    The workers are few, since starting one costs as much as many headers, unless there are many `bytes_to_read`.
    """
    useful_workers = 1 + len(files) // _FILES_PER_WORKER + bytes_to_read // _BYTES_PER_WORKER
    places = seats(useful_workers, bytes_each=1 << 30, gpu=False)
    results = {}
    with Workers(places, silence=_SILENCE_SECONDS, here=True) as workers:
        for file, result in workers.map(function, files, task):
            results[id(file)] = result
            on_result(file, result)
    return [results[id(file)] for file in files]


def remembered(
    read: Callable[[Any], Header], version: str, requests: Sequence[tuple], task: str, *, reads_whole: bool = False
) -> list[Header | Failure]:
    """Each request starts with a file, which is read again only if it has changed, or could not be read before.

    Where `read` takes the whole of each file, `reads_whole` brings in more workers for large ones.
    """
    if not requests:
        return []
    memo = _memo_path([request[0] for request in requests])
    try:
        headers = json.loads(memo.read_bytes())
    except (OSError, ValueError):
        headers = {}
    keys = [_state(version, *request) for request in requests]
    unread = {key: request for key, request in zip(keys, requests, strict=True) if not _is_current(headers.get(key))}
    if not unread:
        return [headers[key] for key in keys]
    key_of = {id(request): key for key, request in unread.items()}

    def note(request: tuple, header: Header | Failure) -> None:
        headers[key_of[id(request)]] = header

    bytes_to_read = _total_size(request[0] for request in unread.values()) if reads_whole else 0
    try:
        look_at(read, list(unread.values()), task, bytes_to_read, note)
    finally:  # What was read before an interruption is kept too.
        readable = {key: header for key, header in headers.items() if not isinstance(header, Failure)}
        with contextlib.suppress(OSError):  # A cache that cannot be written costs only time.
            write_unrecorded(memo, json.dumps(readable))
    return [headers[key] for key in keys]


def states_of(paths: Iterable[str]) -> dict[str, FileState]:
    return {path: _file_state(path) for path in paths}


def _file_state(path: Path | str) -> FileState:
    try:
        stat = Path(path).stat()
    except OSError:
        return None
    return [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]


def _total_size(paths: Iterable[Path]) -> int:
    return sum(state[0] for state in map(_file_state, paths) if state)


def _is_current(header: Header | None) -> bool:
    if header is None:
        return False
    companions = header.get(COMPANION_STATES, {})
    return companions == states_of(companions)


def _memo_path(paths: Sequence[Path]) -> Path:
    """Return the file that remembers this folder. Paths on another drive have no folder in common with the first."""
    folder = os.path.commonpath([path for path in paths if path.anchor == paths[0].anchor])
    return cache_folder() / "headers" / f"{digest(folder)}.json"


def _state(version: str, path: Path, *options: object) -> str:
    try:
        states = [_file_state(part) for part in slide_parts(path)]
    except OSError:
        states = None
    return digest(version, path, options, states)
