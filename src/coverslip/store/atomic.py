"""Writes that are seen whole or not at all."""

import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


def _draft_of(path: Path) -> Path:
    # Hidden, so that no search for inputs finds it, and with the real suffix, by which writers pick a format.
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".draft-{uuid.uuid4().hex}{path.suffix}")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path that becomes `path` when the block ends without an error."""
    draft = _draft_of(path)
    try:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """An empty temporary folder that takes the place of `path` when the block ends without an error."""
    draft, retired = _draft_of(path), _draft_of(path)
    draft.mkdir()
    try:
        yield draft
        if path.exists():
            path.rename(retired)
        draft.rename(path)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        shutil.rmtree(retired, ignore_errors=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, default=str) + "\n")
