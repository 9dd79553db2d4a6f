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

from coverslip.store.atomic import sweep, taking_turns, write_json
from coverslip.store.contents import SlideEntry, listed_slides, write_contents
from coverslip.store.features import require_known_version
from coverslip.store.keys import digest
from coverslip.store.ledger import Ledger, mark_as_output
from coverslip.store.ownership import open_ledger, require_free, require_no_input_among
from coverslip.store.recognising import is_store
from coverslip.store.table_writer import write_csv

FORMAT_VERSION = 1
_FILES = ("store.json", "slides.csv")
_FOLDERS = ("records", "tissue", "features", "nuclei")
_ROLE = "the store (`store`, or the --out of `extract`)"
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

    @property
    def ledger(self) -> Ledger:
        return Ledger(self.root)

    def require_usable(self, inputs: Iterable[Path] = ()) -> None:
        """Refuse a store from a newer release, and a folder whose own files or `inputs` a store would replace."""
        if is_store(self.root):
            require_known_version(json.loads(self.about.read_bytes())["format"], FORMAT_VERSION, self.root)
        else:
            require_free(self.root, (*_FILES, *_FOLDERS), role=_ROLE)
        require_no_input_among(self.root, _FILES, inputs, _ROLE)

    def prepare(self) -> None:
        """Create the store, or make sure that this release can use it."""
        self.require_usable()
        if self.is_writable or not is_store(self.root):
            open_ledger(self.root, _ROLE)
            if not is_store(self.root):
                write_json(self.about, {"format": FORMAT_VERSION})
            mark_as_output(self.root / "tissue")
        sweep(self.root)

    def folder(self, kind: str, label: str, settings: Mapping[str, Any]) -> Path:
        return self.root / kind / f"{re.sub(r'[^A-Za-z0-9._-]+', '_', label)}-{digest(settings)[:8]}"

    def record(self, rows: Iterable[Mapping[str, Any]]) -> None:
        """Note how input files fared. The files of one name share a record, which replaces any earlier one."""
        by_name = defaultdict(list)
        for row in rows:
            by_name[row["slide"]].append(row)
        for name, record in by_name.items():
            path = self._record_path(name)
            if not path.exists() or json.loads(path.read_bytes()) != record:
                write_json(path, record)

    def has_usable_slide(self, name: str) -> bool:
        """Return whether the latest command that met a slide of this name could use it."""
        path = self._record_path(name)
        return path.exists() and any(row["status"] == "ok" for row in json.loads(path.read_bytes()))

    def _record_path(self, name: str) -> Path:
        return self.root / "records" / f"{digest(name)}.json"

    def write_index(self) -> None:
        """`slides.csv`, from the records."""
        with taking_turns(self.ledger.lock):
            rows = [row for path in self.root.glob("records/[!.]*.json") for row in json.loads(path.read_bytes())]
            rows.sort(key=lambda row: (row["slide"], row["path"]))
            columns = list(dict.fromkeys([*_COLUMNS, *(key for row in rows for key in row)]))
            write_csv(self.root / "slides.csv", columns, rows)

    def add_contents(self, entries: Iterable[SlideEntry], gone: Iterable[str]) -> set[str]:
        """Add slides to `contents.json`, and return the names of those whose earlier results no longer hold.

        What earlier extractions listed stays, but for the slides that are `gone` or were replaced.
        """
        with taking_turns(self.ledger.lock):
            listed = listed_slides(self.root)
            outdated = listed.keys() & set(gone)
            for name in outdated:
                del listed[name]
            for entry in entries:
                earlier = listed.get(entry.name)
                if earlier and entry.replaces(earlier):
                    outdated.add(entry.name)
                elif earlier and not entry.nuclei:
                    entry = dataclasses.replace(entry, nuclei=earlier.nuclei)
                listed[entry.name] = entry
            write_contents(self.root, (listed[name] for name in sorted(listed)))
        return outdated
