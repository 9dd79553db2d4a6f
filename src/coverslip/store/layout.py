"""Where a store keeps each slide's results. Other settings make another folder, so they overwrite nothing."""

import dataclasses
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from coverslip.errors import InputError
from coverslip.store.atomic import sweep, taking_turns, write_json
from coverslip.store.contents import CONTENTS, SlideEntry, read_contents, write_contents
from coverslip.store.features import require_known_version
from coverslip.store.keys import digest
from coverslip.store.table_writer import write_csv

FORMAT_VERSION = 1
MARKER = ".coverslip"
"""Marks a folder of Coverslip's own pictures, which are not slides."""
_LOCK = ".lock"
_COLUMNS = ("slide", "path", "status", "reason", "mpp", "mpp_source")


@dataclass(frozen=True)
class Store:
    root: Path

    @property
    def about(self) -> Path:
        return self.root / "store.json"

    @property
    def is_writable(self) -> bool:
        return os.access(self.root, os.W_OK)

    def prepare(self) -> None:
        """Create the store, or make sure that this release can use it."""
        try:
            if self.about.exists():
                require_known_version(json.loads(self.about.read_bytes())["format"], FORMAT_VERSION, self.root)
            else:
                write_json(self.about, {"format": FORMAT_VERSION})
            if self.is_writable and not (self.root / "tissue" / MARKER).exists():
                (self.root / "tissue").mkdir(exist_ok=True)
                (self.root / "tissue" / MARKER).touch()
        except (OSError, ValueError, KeyError) as error:
            raise InputError(f"{self.root} cannot be used as a store ({error}). Choose another folder.") from error
        sweep(self.root)

    def folder(self, kind: str, label: str, settings: Mapping[str, Any]) -> Path:
        return self.root / kind / f"{re.sub(r'[^A-Za-z0-9._-]+', '_', label)}-{digest(settings)[:8]}"

    def record(self, rows: Iterable[Mapping[str, Any]]) -> None:
        """Note how input files fared. The files of one name share a record, which replaces any earlier one."""
        by_name = defaultdict(list)
        for row in rows:
            by_name[row["slide"]].append(row)
        for name, own in by_name.items():
            path = self.root / "records" / f"{digest(name)}.json"
            if not path.exists() or json.loads(path.read_bytes()) != own:
                write_json(path, own)

    def write_index(self) -> None:
        """`slides.csv`, from the records."""
        with taking_turns(self.root / _LOCK):
            rows = [row for path in self.root.glob("records/[!.]*.json") for row in json.loads(path.read_bytes())]
            rows.sort(key=lambda row: (row["slide"], row["path"]))
            columns = list(dict.fromkeys([*_COLUMNS, *(key for row in rows for key in row)]))
            write_csv(self.root / "slides.csv", columns, rows)

    def add_contents(self, entries: Iterable[SlideEntry], gone: Iterable[str]) -> None:
        """Bring `contents.json` up to date. What earlier extractions listed stays, but for the slides that are gone."""
        with taking_turns(self.root / _LOCK):
            listed = {own.name: own for own in read_contents(self.root)} if (self.root / CONTENTS).exists() else {}
            listed = {name: listed[name] for name in listed.keys() - set(gone)}
            for entry in entries:
                old = listed.get(entry.name)
                if old and not entry.nuclei and (old.path, old.mpp) == (entry.path and entry.path.resolve(), entry.mpp):
                    entry = dataclasses.replace(entry, nuclei=old.nuclei)
                listed[entry.name] = entry
            write_contents(self.root, (listed[name] for name in sorted(listed)))
