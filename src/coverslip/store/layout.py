"""Where a store keeps each slide's results. Other settings make another folder, so they overwrite nothing."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from coverslip.errors import InputError
from coverslip.store.atomic import write_json
from coverslip.store.features import require_known_version
from coverslip.store.keys import digest
from coverslip.store.table_writer import write_csv

FORMAT_VERSION = 1
MARKER = ".coverslip"
"""Marks a folder of Coverslip's own pictures, which are not slides."""
_COLUMNS = ("slide", "path", "status", "reason", "mpp", "mpp_source")


@dataclass(frozen=True)
class Store:
    root: Path

    def prepare(self) -> None:
        """Create the store, or make sure that this release can use it."""
        about = self.root / "store.json"
        try:
            if about.exists():
                require_known_version(json.loads(about.read_bytes())["format"], FORMAT_VERSION, self.root)
            else:
                write_json(about, {"format": FORMAT_VERSION})
            (self.root / "tissue").mkdir(exist_ok=True)
            (self.root / "tissue" / MARKER).touch()
        except (OSError, ValueError, KeyError) as error:
            raise InputError(f"{self.root} cannot be used as a store ({error}). Choose another folder.") from error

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
        rows = [row for path in self.root.glob("records/[!.]*.json") for row in json.loads(path.read_bytes())]
        rows.sort(key=lambda row: (row["slide"], row["path"]))
        write_csv(
            self.root / "slides.csv", list(dict.fromkeys([*_COLUMNS, *(key for row in rows for key in row)])), rows
        )
