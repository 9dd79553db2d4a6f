"""What a folder of results says of itself: which command wrote it, for which outcome, and with which model."""

import dataclasses
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from coverslip.store.atomic import write_unrecorded
from coverslip.store.features import require_known_version
from coverslip.store.ledger import LEDGER
from coverslip.text import fold_text, some

FORMAT_VERSION = 1
RUN, VALIDATE, PREDICT, SIMILAR, EXTRACT = "run", "validate", "predict", "similar", "extract"
AROUND_SIMILAR = "around similar"
"""A study's `out` that so far holds only the subfolder of `similar`, and the maps and list of slides that it adds."""

_RECORD = "folder.json"
_OUTCOME_COLUMN_KEYS = ("label", "time", "censored_time", "start_date", "end_date", "censored_date", "event")


@dataclass(frozen=True)
class StatedOutcome:
    """The parts of `[outcome]` that say what is predicted. Horizons, units and coverage only say how it is shown."""

    columns: list[str]
    event_values: list[str]
    classes: list[str]

    @classmethod
    def of(cls, keys: Mapping[str, Any], classes: Iterable[str]) -> "StatedOutcome":
        """Build it from the `keys` of a study file's `[outcome]`, and the classes that the table turned out to hold."""
        columns = [keys[name] for name in _OUTCOME_COLUMN_KEYS if keys.get(name)]
        return cls(columns, [str(value) for value in keys["event_value"]], list(classes))

    def __str__(self) -> str:
        values = f"classes {some(self.classes)}" if self.classes else f"the event {some(self.event_values)}"
        return " and ".join(self.columns) + (f" ({values})" if self.classes or self.event_values else "")

    def is_same_as(self, other: "StatedOutcome") -> bool:
        """Adding a column of last follow-up, or leaving out a class, is an edit and not another outcome."""
        columns, other_columns = _folded(self.columns), _folded(other.columns)
        if not (columns <= other_columns or other_columns <= columns):
            return False
        if self.classes or other.classes:
            return not _folded(self.classes).isdisjoint(_folded(other.classes))
        return _folded(self.event_values) == _folded(other.event_values)


@dataclass(frozen=True)
class FolderRecord:
    command: str
    outcome: StatedOutcome | None = None
    """None until results are written, and for commands that have no outcome."""
    model: str | None = None
    """The SHA-256 of the weights of the model that was trained or applied."""


def read_record(root: Path) -> FolderRecord | None:
    """Return the record that Coverslip left in `root`, or None if there is none that can be read."""
    try:
        stored = json.loads((root / LEDGER / _RECORD).read_bytes())
        require_known_version(stored["format"], FORMAT_VERSION, root)
        outcome = StatedOutcome(**stored["outcome"]) if stored["outcome"] else None
        return FolderRecord(stored["command"], outcome, stored["model"])
    except (OSError, ValueError, KeyError, TypeError):
        return None


def write_record(root: Path, record: FolderRecord) -> None:
    stored = {"format": FORMAT_VERSION} | dataclasses.asdict(record)
    write_unrecorded(root / LEDGER / _RECORD, json.dumps(stored, indent=1))


def delete_record(root: Path) -> None:
    (root / LEDGER / _RECORD).unlink(missing_ok=True)


def _folded(words: Iterable[str]) -> set[str]:
    return {fold_text(word) for word in words}
