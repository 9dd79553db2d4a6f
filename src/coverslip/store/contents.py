"""`contents.json`: the slides behind a folder of results, and where their layers are."""

import dataclasses
import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from coverslip.store.atomic import write_json
from coverslip.store.features import require_known_version

FORMAT_VERSION = 1
CONTENTS = "contents.json"
_PATHS = ("path", "tissue", "nuclei", "regions")


@dataclass(frozen=True)
class SlideEntry:
    name: str
    patient: str
    path: Path | None = None
    """None where the study had only the slide's features."""
    mpp: float | None = None
    tissue: Path | None = None
    """The store's GeoJSON."""
    nuclei: Path | None = None
    regions: Path | None = None
    """The user's own annotation file."""
    region_classes: list[str] | None = None


def write_contents(out: Path, entries: Iterable[SlideEntry]) -> None:
    """Paths are relative, so that results, store and slides can move together."""
    rows = [dataclasses.asdict(entry) for entry in entries]
    for row in rows:
        row |= {key: os.path.relpath(row[key].resolve(), out.resolve()) for key in _PATHS if row[key]}
    write_json(out / CONTENTS, {"format": FORMAT_VERSION, "slides": rows})


def read_contents(out: Path) -> list[SlideEntry]:
    stored = json.loads((out / CONTENTS).read_bytes())
    require_known_version(stored["format"], FORMAT_VERSION, out / CONTENTS)
    return [
        SlideEntry(**row | {key: (out / row[key]).resolve() for key in _PATHS if row[key]}) for row in stored["slides"]
    ]
