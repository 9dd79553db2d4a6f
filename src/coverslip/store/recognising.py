"""Recognising Coverslip's results by their content, where they have no ledger.

Release 0.1 kept none, and a copy that leaves out hidden files loses it. Nothing shows whether such files were edited,
so they are moved aside and never deleted.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from coverslip.store.contents import CONTENTS
from coverslip.store.folder_record import (
    AROUND_SIMILAR,
    EXTRACT,
    PREDICT,
    RUN,
    SIMILAR,
    VALIDATE,
    FolderRecord,
    StatedOutcome,
)
from coverslip.store.outputs import OUTPUTS, SLIDE_TABLE, UNFINISHED

UNFINISHED_START = "The results in this folder are unfinished"
"""These words begin `UNFINISHED.txt` in every release, and tell it from a user's file of that name."""

_METRICS_HEADER = b"set,model,metric,value,low,high,n\n"
_EXCLUDED_HEADER = b"kind,id,reason\n"
_DIGEST = "[0-9a-f]" * 16
_UNITS_OF_WORK = {
    f"fits/{_DIGEST}.safetensors": b'{"__metadata__":{"notes":',
    f"vocabulary/{_DIGEST}.npz": b"values.npy",
    f"work/{_DIGEST}.npz": b".npy",
    f"work/{_DIGEST}.h5": b"\x89HDF",
}
"""The name of each kind of stored unit, and what its first bytes hold."""
_FIRST_BYTES = 256
_FILES_IN_FOLDERS = (
    *("model/model.json", "model/weights.safetensors", "model/nuclei/*"),
    *("figures/[0-9][0-9]-*.svg", "figures/[0-9][0-9]-*.csv"),
    *("maps/*/*.h5", "maps/*/*.jpg", "pairs/*/*.jpg"),
)


def recognise(root: Path) -> FolderRecord | None:
    """Return the record that `root` would have, if its files are plainly the results of one of the commands."""
    lists_slides = {"format", "slides"} == _json_object(root / CONTENTS).keys()
    has_metrics = starts_with(root / "metrics.csv", _METRICS_HEADER)
    has_exclusions = starts_with(root / "excluded.csv", _EXCLUDED_HEADER)
    of_model = _record_of_model(root / "model" / "model.json")
    if of_model and (has_metrics or lists_slides or any(_units_of_work(root))):
        return of_model
    if has_metrics and lists_slides:
        is_external = starts_with(root / "metrics.csv", _METRICS_HEADER + b"external,")
        return FolderRecord(VALIDATE if is_external else RUN)
    if has_exclusions and lists_slides:
        return FolderRecord(PREDICT)
    if lists_slides and (root / SIMILAR).is_dir():
        return FolderRecord(AROUND_SIMILAR)
    if lists_slides and is_store(root):
        return FolderRecord(EXTRACT)
    if has_exclusions and starts_with(root / "cases.csv", b"query,"):
        return FolderRecord(SIMILAR)
    return None


def recognised_files(root: Path) -> list[Path]:
    """Return the files in `root` that its content shows to be Coverslip's."""
    files = list(_units_of_work(root))
    if holder := recognise(root):
        files += [root / name for name in OUTPUTS[holder.command].files if (root / name).is_file()]
        files += [path for pattern in _FILES_IN_FOLDERS for path in root.glob(pattern)]
    elif (files or is_store(root / "store")) and starts_with(root / SLIDE_TABLE, b"PAR1"):
        files.append(root / SLIDE_TABLE)  # Release 0.1 wrote it first, so a stopped command may have left it alone.
    if is_marked_unfinished(root):
        files.append(root / UNFINISHED)
    return files


def is_marked_unfinished(root: Path) -> bool:
    return starts_with(root / UNFINISHED, UNFINISHED_START.encode())


def is_store(root: Path) -> bool:
    return isinstance(_json_object(root / "store.json").get("format"), int)


def _units_of_work(root: Path) -> Iterator[Path]:
    """Yield the stored fits and their like, which may be all that a stopped command has left."""
    for pattern, signature in _UNITS_OF_WORK.items():
        yield from (path for path in root.glob(pattern) if signature in _first_bytes(path))


def starts_with(path: Path, start: bytes) -> bool:
    return _first_bytes(path).startswith(start)


def _first_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(_FIRST_BYTES)
    except OSError:
        return b""


def _record_of_model(path: Path) -> FolderRecord | None:
    model = _json_object(path)
    try:
        outcome = StatedOutcome.of(model["about"]["outcome"], model["outcome"].get("classes", ()))
        return FolderRecord(RUN, outcome, model["weights_sha256"])
    except (KeyError, TypeError, AttributeError):
        return None


def _json_object(path: Path) -> dict[str, Any]:
    try:
        value = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return value if isinstance(value, dict) else {}
