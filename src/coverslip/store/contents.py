"""`contents.json`: the slides behind a folder of results, and where their layers are."""

import dataclasses
import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from coverslip.store.atomic import write_json
from coverslip.store.features import require_known_version

FORMAT_VERSION = 2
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
    fingerprint: str | None = None
    """That of the image from which the layers were made. Version 1 of the format lacks it."""

    def replaces(self, earlier: "SlideEntry") -> bool:
        """Return whether this is another image, or another scale, than the `earlier` entry of its name."""
        if self.fingerprint and earlier.fingerprint:
            return (self.fingerprint, self.mpp) != (earlier.fingerprint, earlier.mpp)
        return (self.path and self.path.resolve(), self.mpp) != (earlier.path, earlier.mpp)


def write_contents(out: Path, entries: Iterable[SlideEntry]) -> None:
    """Paths are relative, so that results, store and slides can move together."""
    rows = [dataclasses.asdict(entry) for entry in entries]
    for row in rows:
        row |= {key: path_from(out, row[key]) for key in _PATHS if row[key]}
    write_json(out / CONTENTS, {"format": FORMAT_VERSION, "slides": rows})


def path_from(folder: Path, path: Path) -> str:
    """Return the way from `folder` to `path`, with forward slashes, which every system reads."""
    try:
        return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
    except ValueError:  # On Windows, no relative path leads to another drive or to a share.
        return path.resolve().as_posix()


def listed_slides(out: Path) -> dict[str, SlideEntry]:
    """Return the slides that `out` lists so far, by name. A missing or damaged list counts as an empty one."""
    try:
        return {entry.name: entry for entry in read_contents(out)}
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def read_contents(out: Path) -> list[SlideEntry]:
    stored = json.loads((out / CONTENTS).read_bytes())
    require_known_version(stored["format"], FORMAT_VERSION, out / CONTENTS)
    return [
        SlideEntry(**row | {key: (out / row[key]).resolve() for key in _PATHS if row[key]}) for row in stored["slides"]
    ]
