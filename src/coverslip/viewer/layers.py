"""Overlays. Each paints a tile as indices into its colours, where 0 is clear, and says what they mean."""

from collections.abc import Sequence
from typing import Any, Protocol

import cv2
import numpy as np
import shapely

from coverslip.explain.painting import Frame, colour_scale, paint_squares
from coverslip.store.maps import TileMap
from coverslip.viewer.sources import Area

LINE_WIDTH = 3
SUBPIXEL_BITS = 4
_RAMP_STOPS = 17


class Layer(Protocol):
    colours: np.ndarray
    """RGB, for the indices from 1 up."""
    legend: dict[str, Any]

    def paint(self, frame: Frame) -> np.ndarray: ...


def fixed_point(points: np.ndarray, frame: Frame) -> np.ndarray:
    """Level-0 points as OpenCV draws them with `shift=SUBPIXEL_BITS`."""
    return (frame.place(points) * 2**SUBPIXEL_BITS).round().astype(np.int32)


class AreaLayer:
    def __init__(self, areas: Sequence[Area], *, filled: bool) -> None:
        self._areas, self._filled = areas, filled
        self.colours = np.array([area.colour for area in areas], np.uint8)
        classes = [{"name": area.name, "colour": area.colour} for area in areas]
        self.legend = {"classes": classes, "outline": not filled}

    def paint(self, frame: Frame) -> np.ndarray:
        indices = np.zeros((frame.height, frame.width), np.uint8)
        for index, area in enumerate(self._areas, 1):
            # The margin keeps the cut edges out of sight.
            near = shapely.clip_by_rect(area.outline, *frame.box(2 * LINE_WIDTH * frame.scale))
            rings = shapely.get_rings(shapely.get_parts(near))
            points = [fixed_point(shapely.get_coordinates(ring), frame) for ring in rings]
            if self._filled:
                cv2.fillPoly(indices, points, index, shift=SUBPIXEL_BITS)
            else:
                cv2.polylines(indices, points, True, index, LINE_WIDTH, shift=SUBPIXEL_BITS)
        return indices


class MapLayer:
    def __init__(self, tile_map: TileMap) -> None:
        scale = colour_scale(tile_map)
        self._map, self._shades, self.colours = tile_map, scale.shades(tile_map.values), scale.colours
        stops = np.linspace(0, len(scale.colours) - 1, _RAMP_STOPS).round().astype(int)
        ticks = [scale.low, 0, scale.high] if tile_map.signed else [scale.low, scale.high]
        self.legend = {"ramp": scale.colours[stops].tolist(), "ticks": [f"{tick:.3g}" for tick in ticks]}

    def paint(self, frame: Frame) -> np.ndarray:
        return paint_squares(self._map.coords, self._map.side, self._shades, frame)
