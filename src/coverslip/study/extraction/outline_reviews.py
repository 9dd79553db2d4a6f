"""Reviews of annotation files, remembered so that a rerun or a second check parses none of them."""

import contextlib
import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path

from coverslip.errors import InputError
from coverslip.runtime.hardware import cache_folder
from coverslip.slides.annotations import REGION_SUFFIXES, Purpose
from coverslip.slides.annotations.review import READING_VERSION, OutlineReview, review_outlines
from coverslip.store.atomic import write_json
from coverslip.store.keys import checksum, digest


def outlines_key(path: Path, classes: Sequence[str] | None, purpose: Purpose) -> str:
    """Return what identifies the area that a file selects. For a mask image, that is its checksum."""
    if path.suffix.lower() not in REGION_SUFFIXES:
        return checksum(path)
    return _remembered_review(path, classes, purpose).key


def require_usable_outlines(path: Path, classes: Sequence[str] | None, purpose: Purpose) -> None:
    """Raise the `InputError` with which extraction would refuse this file, whatever its slide."""
    if refusal := _remembered_review(path, classes, purpose).refusal:
        raise InputError(refusal)


def _remembered_review(path: Path, classes: Sequence[str] | None, purpose: Purpose) -> OutlineReview:
    try:
        file_checksum = checksum(path)
    except OSError as error:
        raise InputError(f"{path.name} cannot be read: {error.strerror}. Check its permissions.") from error
    memo = cache_folder() / "outlines" / digest(READING_VERSION, path.name, file_checksum, classes, purpose.value)
    with contextlib.suppress(OSError, ValueError):
        return OutlineReview(**json.loads(memo.read_bytes()))
    review = review_outlines(path, classes, purpose)
    with contextlib.suppress(OSError):  # A cache that cannot be written costs only time.
        write_json(memo, dataclasses.asdict(review))
    return review
