"""Writes that are seen whole or not at all. They need no locks."""

import contextlib
import errno
import json
import logging
import os
import re
import shutil
import socket
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import psutil

from coverslip.errors import RunError
from coverslip.store.keys import digest
from coverslip.store.ledger import Ledger

logger = logging.getLogger(__name__)

_DRAFT = re.compile(r"\.draft-(?P<machine>[0-9a-f]{16})-(?P<pid>\d+)-[0-9a-f]{32}(\..*)?")
_ABANDONED_SECONDS = 24 * 3600
_CANNOT_WRITE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS)

# Containers may share a host name while each numbers its own processes.
_MACHINE = digest(socket.gethostname(), Path("/proc/self/ns/pid").resolve().name)


def _draft_of(path: Path, suffix: str) -> Path:
    """Hidden, so that no search for inputs finds it, and named for its writer, so that `sweep` can tell if it lives."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".draft-{_MACHINE}-{os.getpid()}-{uuid.uuid4().hex}{suffix}")


def _flush(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())


@contextmanager
def _drafting(path: Path, install: Callable[[Path, Path], object]) -> Iterator[Path]:
    draft = _draft_of(path, path.suffix)  # Writers pick a format by the suffix.
    try:
        yield draft
        _flush(draft)
        install(draft, path)
    finally:
        _discard(draft)


def replacing(path: Path) -> AbstractContextManager[Path]:
    """Give a temporary path that becomes `path` when the block ends without an error.

    In a folder that a command has claimed, the ledger records the file and protects what was there before.
    """
    ledger = Ledger.above(path)
    return _drafting(path, ledger.install if ledger else Path.replace)


@contextmanager
def creating_folder(path: Path) -> Iterator[Path]:
    """Give an empty temporary folder that becomes `path` when the block ends without an error.

    A folder that another process has made meanwhile stays, since it may be in use.
    """
    draft = _draft_of(path, "")
    try:
        draft.mkdir()
        yield draft
        for file in filter(Path.is_file, draft.rglob("*")):
            _flush(file)
        try:
            draft.rename(path)
        except OSError:
            if not path.is_dir():
                raise
    finally:
        _discard(draft)


def _discard(draft: Path) -> None:
    with contextlib.suppress(OSError):
        if draft.is_dir():
            shutil.rmtree(draft)
        else:
            draft.unlink()


def sweep(folder: Path) -> None:
    """Clear up, at any depth, after writers that were killed.

    Listing the folders also ends an NFS client's belief that a file which another machine has written is missing.
    """
    for parent, folders, files in os.walk(folder):
        for found in filter(None, map(_DRAFT.fullmatch, folders + files)):
            with contextlib.suppress(OSError):
                if _is_abandoned(draft := Path(parent, found[0]), found["machine"], int(found["pid"])):
                    _discard(draft)


def _is_abandoned(draft: Path, machine: str, pid: int) -> bool:
    if time.time() - draft.stat().st_mtime > _ABANDONED_SECONDS:
        return True
    try:
        return machine == _MACHINE and psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)


@contextmanager
def taking_turns(lock: Path, waiting: str | None = None) -> Iterator[None]:
    """Let one process at a time into the block. Where the file system has no locks, all go ahead.

    A process that has to wait logs `waiting` first.
    """
    from filelock import FileLock, Timeout

    file_lock = FileLock(lock, fallback_to_soft=False)  # A soft lock outlives a killed holder.
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError, NotImplementedError):
            try:
                stack.enter_context(file_lock.acquire(blocking=waiting is None))
            except Timeout:
                logger.warning("%s", waiting)
                stack.enter_context(file_lock)
        yield


def cannot_write(error: BaseException) -> bool:
    """Whether the cause is a full or read-only disk. Libraries written in C and Rust say so only in words."""
    return any(os.strerror(number) in str(error) for number in _CANNOT_WRITE)


@contextmanager
def storing() -> Iterator[None]:
    """Around the writing of results. A full disk is no fault of the slide, and must not shrink the cohort."""
    try:
        yield
    except OSError as error:
        raise unwritable(error) from error


def unwritable(error: Exception) -> RunError:
    return RunError(f"Results cannot be written ({error}). Make room and run again: finished work is kept.")


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, default=str) + "\n")


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)


def write_unrecorded(path: Path, text: str) -> None:
    """Write Coverslip's private bookkeeping, such as a cache, which is no result and needs no receipt."""
    with _drafting(path, Path.replace) as draft:
        draft.write_text(text, encoding="utf-8", newline="")
