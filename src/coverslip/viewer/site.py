"""All that the viewer serves. An address holds only numbers and fixed names, so none can reach another file."""

import json
import threading
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from coverslip.errors import InputError
from coverslip.store.contents import CONTENTS
from coverslip.store.outputs import UNFINISHED
from coverslip.store.results_folder import require_finished
from coverslip.viewer.caching import shared_cache
from coverslip.viewer.predictions import read_predictions
from coverslip.viewer.scene import Scene
from coverslip.viewer.sources import read_entries

_OPEN_SLIDES = 3
_TEXT_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_BOKEH_SCRIPTS = ("bokeh.min.js",)

FileState = tuple[int, int, int] | None
"""A file's size, time of change and inode, or None if it is missing."""
Reply = tuple[str, bytes]
"""The media type and the body."""


class _Edition:
    """The results as they were when the page was loaded. A rerun makes a new edition."""

    def __init__(self, folder: Path, number: int) -> None:
        self.number = number
        self.state = _state_of_results(folder)
        self._entries = read_entries(folder)
        listed = zip(self._entries, read_predictions(folder, self._entries), strict=True)
        slides = [{"name": entry.name, "patient": entry.patient, "prediction": row} for entry, row in listed]
        self.study = {"title": folder.resolve().name, "edition": number, "slides": slides}
        self._scenes = shared_cache(lambda index, _state: Scene(folder, self._entries[index]), _OPEN_SLIDES)

    def scene(self, index: int) -> Scene:
        """Return a slide's scene, which is opened afresh if its file has changed."""
        path = self._entries[index].path
        return self._scenes(index, _state_of(path) if path else None)


class Site:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._edition = _Edition(folder, 1)
        self._reloading = threading.Lock()
        self._files = _page_files()

    def get(self, path: str) -> Reply:
        """Raises LookupError for an address that names nothing, and InputError for results that are out of date."""
        match [int(part) if part.isdecimal() and len(part) < 10 else part for part in path.split("/")]:
            case ["study"]:
                return _json(self._latest_edition().study)
            case ["editions", int(number), "slides", int(slide), *address]:
                return self._from_slide(number, slide, address)
            case ["slides", int(slide), *address]:
                return self._from_slide(self._edition.number, slide, address)
        file = self._files[path or "index.html"]
        return f"{_TEXT_TYPES[file.suffix]}; charset=utf-8", file.read_bytes()

    def _latest_edition(self) -> _Edition:
        with self._reloading:
            if self._edition.state != _state_of_results(self._folder):
                self._edition = _Edition(self._folder, self._edition.number + 1)
            return self._edition

    def _from_slide(self, number: int, slide: int, address: list[int | str]) -> Reply:
        """A page that lists one run's predictions must never be given another run's layers."""
        edition = self._edition
        if number != edition.number or edition.state != _state_of_results(self._folder):
            require_finished(self._folder)
            raise InputError("The results have changed since this page was loaded. Reload it to see the new ones.")
        match address:
            case []:
                return _json(edition.scene(slide).description())
            case ["tiles", int(zoom), int(column), int(row)]:
                return "image/jpeg", edition.scene(slide).slide_tile(zoom, column, row)
            case ["layers", int(layer)]:
                return _json(edition.scene(slide).legend(layer))
            case ["layers", int(layer), int(zoom), int(column), int(row)]:
                return "image/png", edition.scene(slide).layer_tile(layer, zoom, column, row)
        raise LookupError(address)


def _state_of_results(folder: Path) -> list[FileState]:
    return [_state_of(folder / name) for name in (CONTENTS, "predictions.csv", UNFINISHED)]


def _state_of(path: Path) -> FileState:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ino


def _json(value: Any) -> Reply:
    return "application/json", json.dumps(value).encode()


def _page_files() -> dict[str, Path]:
    bokeh = find_spec("bokeh")  # Only its JavaScript is needed, and importing it takes half a second.
    assert bokeh
    assert bokeh.origin
    scripts = [Path(bokeh.origin).parent / "server" / "static" / "js" / name for name in _BOKEH_SCRIPTS]
    return {path.name: path for path in [*scripts, *(Path(__file__).parent / "static").iterdir()]}
