"""One slide in the viewer: its pixels, and its layers, which are prepared when first shown."""

import contextlib
import io
import weakref
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import simplejpeg
from PIL import Image

from coverslip.errors import InputError
from coverslip.explain.painting import OPACITY
from coverslip.slides import Slide, reopen_slide
from coverslip.slides.slide import Box
from coverslip.store.contents import SlideEntry
from coverslip.viewer.caching import shared_cache
from coverslip.viewer.layers import AreaLayer, Layer, MapLayer
from coverslip.viewer.pyramid import TILE, Pixels, Pyramid
from coverslip.viewer.sources import AREAS, MAP_SOURCES, nuclei_file, read_areas, read_tile_maps, require_same_image

_JPEG_QUALITY = 85
_USUAL_MPP = 0.25


class Scene:
    """A file that is missing or damaged costs its own layer, and leaves a note."""

    def __init__(self, folder: Path, entry: SlideEntry) -> None:
        self._notes: list[str] = []
        self._groups: list[dict[str, Any]] = []
        self._layers: list[Callable[[], Layer]] = []
        self._corners: list[np.ndarray] = []
        slide = self._open(entry)
        self._mpp = slide.mpp if slide else entry.mpp
        with self._noting():
            require_same_image(entry)
            self._add_maps(folder, entry, slide is None)
            self._add_nuclei(entry)
            self._add_areas(entry, slide.bounds if slide else None)
        self._pyramid = Pyramid(slide.bounds if slide else self._extent())
        self._pixels = Pixels(slide, self._pyramid) if slide else None

    def description(self) -> dict[str, Any]:
        pyramid = self._pyramid
        zooms = {"tile": TILE, "nativeZoom": pyramid.native_zoom, "lastZoom": pyramid.last_zoom}
        return zooms | {"bounds": pyramid.bounds, "mpp": self._mpp, "groups": self._groups, "notes": self._notes}

    def legend(self, layer: int) -> dict[str, Any]:
        return self._layers[layer]().legend

    def slide_tile(self, zoom: int, column: int, row: int) -> bytes:
        frame = self._pyramid.frame(zoom, column, row)
        pixels = self._pixels.read(frame) if self._pixels else np.full((1, 1, 3), 255, np.uint8)
        return simplejpeg.encode_jpeg(pixels, _JPEG_QUALITY, colorsubsampling="420")

    def layer_tile(self, layer: int, zoom: int, column: int, row: int) -> bytes:
        own = self._layers[layer]()
        image = Image.fromarray(own.paint(self._pyramid.frame(zoom, column, row)))
        image.putpalette(bytes(3) + own.colours.tobytes())
        with io.BytesIO() as data:
            image.save(data, "PNG", transparency=0, compress_level=1)
            return data.getvalue()

    def _open(self, entry: SlideEntry) -> Slide | None:
        if entry.path is None:
            self._notes.append("Only this slide's features were given, so there is no image.")
            return None
        with self._noting():
            slide = reopen_slide(entry.path, entry.mpp)
            # Other threads may still be reading when a scene leaves the cache.
            weakref.finalize(self, slide.__exit__)
            return slide
        return None

    def _add_maps(self, folder: Path, entry: SlideEntry, blank: bool) -> None:
        for source, title in MAP_SOURCES.items():
            with self._noting():
                maps = [own for own in read_tile_maps(folder, entry, source) if len(own.coords)]
                self._add(title, OPACITY, [(own.name, partial(MapLayer, own)) for own in maps])
                if blank:
                    self._corners += [xy for own in maps for xy in (own.coords.min(0), own.coords.max(0) + own.side)]

    def _add_nuclei(self, entry: SlideEntry) -> None:
        if path := nuclei_file(entry):
            self._add("Nuclei", 1, [("", partial(_nuclei_layer, path, self._mpp or _USUAL_MPP))])

    def _add_areas(self, entry: SlideEntry, bounds: Box | None) -> None:
        for layer in AREAS:
            with self._noting():
                if areas := read_areas(entry, layer, bounds):
                    filled = layer == "artefacts"
                    self._add(layer.title(), OPACITY if filled else 1, [("", partial(AreaLayer, areas, filled=filled))])
                    self._corners += [np.reshape(area.outline.bounds, (2, 2)) for area in areas]

    def _add(self, title: str, opacity: float, choices: list[tuple[str, Callable[[], Layer]]]) -> None:
        """A control of the page, which shows one of its layers at a time."""
        if choices:
            listed = [{"name": name, "layer": index} for index, (name, _) in enumerate(choices, len(self._layers))]
            self._groups.append({"title": title, "opacity": opacity, "choices": listed})
            self._layers += [shared_cache(make) for _, make in choices]

    def _extent(self) -> Box:
        corners = np.vstack(self._corners or [np.zeros(2), np.full(2, TILE)])
        x, y = np.floor(corners.min(0)).astype(int).tolist()
        width, height = (np.ceil(corners.max(0)).astype(int) - (x, y)).clip(1).tolist()
        return x, y, width, height

    @contextlib.contextmanager
    def _noting(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self._notes.append(str(error))


def _nuclei_layer(path: Path, mpp: float) -> Layer:
    from coverslip.viewer.nuclei_layer import NucleiLayer  # Numba and Arrow would delay the first view.

    return NucleiLayer(path, mpp)
