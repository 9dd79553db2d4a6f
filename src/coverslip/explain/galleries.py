"""Pictures for a report: maps over slides, and the tiles that count most and least."""

from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from coverslip.explain.painting import Frame, colour_scale, paint_squares, picture
from coverslip.slides import reopen_slide
from coverslip.store.contents import SlideEntry
from coverslip.store.maps import TileMap

Pictures = list[tuple[str, bytes]]
"""Captions and JPEG files."""

_MAP_PIXELS, _TILE_PIXELS, _TILES = 480, 192, 8


def jpeg(pixels: np.ndarray, longest: int | None = None) -> bytes:
    """From RGB, reduced if need be."""
    if longest and (scale := longest / max(pixels.shape)) < 1:
        size = [max(1, round(side * scale)) for side in pixels.shape[1::-1]]
        pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", pixels[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()


def reduced(path: Path) -> bytes:
    """A stored picture at a report's size."""
    pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR_RGB)
    assert pixels is not None
    return jpeg(pixels, _MAP_PIXELS)


def guided_path(maps: Path, place: int) -> Path:
    """The picture of Guided Grad-CAM that goes with one of a file's maps."""
    return maps.with_name(f"{maps.stem}.guided-{place + 1}.jpg")


def map_picture(entry: SlideEntry, tile_map: TileMap) -> bytes:
    """Over the slide, or on white where a study has only its features."""
    if entry.path:
        with reopen_slide(entry.path, entry.mpp) as slide:
            return jpeg(picture(slide, tile_map, longest=_MAP_PIXELS))
    corner, extent = tile_map.coords.min(0), np.ptp(tile_map.coords, axis=0) + tile_map.side
    step, scale = extent.max() / _MAP_PIXELS, colour_scale(tile_map)
    frame = Frame(corner[0], corner[1], step, *np.ceil(extent / step).astype(int))
    shades = paint_squares(tile_map.coords, tile_map.side, scale.shades(tile_map.values), frame)
    return jpeg(np.vstack([np.full(3, 255, np.uint8), scale.colours])[shades])


def extreme_tiles(maps: Iterable[tuple[SlideEntry, TileMap]], sign: int) -> Pictures:
    """The tiles with the highest values, or with -1 the lowest, and at most one from a patient."""
    best: dict[str, tuple[float, SlideEntry, TileMap, int]] = {}
    for entry, tile_map in maps:
        tile = int(np.argmax(sign * tile_map.values))
        if entry.path and (value := sign * tile_map.values[tile]) > best.get(entry.patient, (-np.inf,))[0]:
            best[entry.patient] = value, entry, tile_map, tile
    pictures = []
    for _, entry, tile_map, tile in sorted(best.values(), key=lambda own: -own[0])[:_TILES]:
        assert entry.path
        with reopen_slide(entry.path, entry.mpp) as slide:
            x, y = tile_map.coords[tile].tolist()
            pixels = slide.read(x, y, tile_map.side, tile_map.side, size=(_TILE_PIXELS, _TILE_PIXELS))
        pictures.append((entry.name, jpeg(pixels)))
    return pictures
