"""All that the viewer serves. An address holds only numbers and fixed names, so none can reach another file."""

import json
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from coverslip.viewer.caching import shared_cache
from coverslip.viewer.predictions import read_predictions
from coverslip.viewer.scene import Scene
from coverslip.viewer.sources import read_entries

_OPEN_SLIDES = 3
_TEXT_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_BOKEH_SCRIPTS = ("bokeh.min.js",)

Reply = tuple[str, bytes]
"""The media type and the body."""


class Site:
    def __init__(self, folder: Path) -> None:
        entries = read_entries(folder)
        listed = zip(entries, read_predictions(folder, entries), strict=True)
        slides = [{"name": entry.name, "patient": entry.patient, "prediction": own} for entry, own in listed]
        self._study = {"title": folder.resolve().name, "slides": slides}
        self._scene = shared_cache(lambda index: Scene(folder, entries[index]), _OPEN_SLIDES)
        self._files = _page_files()

    def get(self, path: str) -> Reply:
        """Raises LookupError for an address that names nothing."""
        match [int(part) if part.isdecimal() and len(part) < 10 else part for part in path.split("/")]:
            case ["study"]:
                return _json(self._study)
            case ["slides", int(slide)]:
                return _json(self._scene(slide).description())
            case ["slides", int(slide), "tiles", int(zoom), int(column), int(row)]:
                return "image/jpeg", self._scene(slide).slide_tile(zoom, column, row)
            case ["slides", int(slide), "layers", int(layer)]:
                return _json(self._scene(slide).legend(layer))
            case ["slides", int(slide), "layers", int(layer), int(zoom), int(column), int(row)]:
                return "image/png", self._scene(slide).layer_tile(layer, zoom, column, row)
        file = self._files[path or "index.html"]
        return f"{_TEXT_TYPES[file.suffix]}; charset=utf-8", file.read_bytes()


def _json(value: Any) -> Reply:
    return "application/json", json.dumps(value).encode()


def _page_files() -> dict[str, Path]:
    bokeh = find_spec("bokeh")  # Only its JavaScript is needed, and importing it takes half a second.
    assert bokeh
    assert bokeh.origin
    scripts = [Path(bokeh.origin).parent / "server" / "static" / "js" / name for name in _BOKEH_SCRIPTS]
    return {path.name: path for path in [*scripts, *(Path(__file__).parent / "static").iterdir()]}
