"""Pictures of a pair: the map with its regions, and the closest patches."""

import contextlib
from collections.abc import Mapping

import cv2
import numpy as np
import shapely
from shapely import MultiPolygon

from coverslip.explain.painting import Frame, picture
from coverslip.slides import Slide, UnreadableRegion
from coverslip.store.maps import TileMap

_LONGEST, _PATCH, _GAP, _ACROSS = 1000, 160, 4, 8
_WHITE, _BLACK = (255, 255, 255), (0, 0, 0)


def map_picture(slide: Slide, tile_map: TileMap, regions: Mapping[int, MultiPolygon]) -> np.ndarray:
    """The map over the slide, with each region outlined and numbered."""
    pixels = picture(slide, tile_map, longest=_LONGEST)
    frame = Frame(*slide.bounds[:2], max(slide.bounds[2:]) / _LONGEST, *pixels.shape[1::-1])

    def placed(geometry: shapely.Geometry) -> np.ndarray:
        return frame.place(shapely.get_coordinates(geometry)).round().astype(np.int32)

    rings = [placed(ring) for ring in shapely.get_rings(shapely.get_parts(list(regions.values())))] if regions else []
    for colour, width in ((_WHITE, 4), (_BLACK, 2)):
        cv2.polylines(pixels, rings, True, colour, width, cv2.LINE_AA)
    for number, region in regions.items():
        x, y = placed(region.representative_point())[0].tolist()
        (width, height), _ = cv2.getTextSize(str(number), cv2.FONT_HERSHEY_SIMPLEX, 0.8, 2)
        cv2.circle(pixels, (x, y), 20, _WHITE, -1, cv2.LINE_AA)
        corner = x - width // 2, y + height // 2
        cv2.putText(pixels, str(number), corner, cv2.FONT_HERSHEY_SIMPLEX, 0.8, _BLACK, 2, cv2.LINE_AA)
    return pixels


def patch_sheet(slide: Slide, coords: np.ndarray, side: float) -> np.ndarray:
    """The patches in rows. One that cannot be read is left white."""
    step, across = _PATCH + _GAP, min(_ACROSS, len(coords))
    sheet = np.full((-(-len(coords) // across) * step - _GAP, across * step - _GAP, 3), 255, np.uint8)
    for index, (x, y) in enumerate(coords.tolist()):
        top, left = (step * own for own in divmod(index, across))
        with contextlib.suppress(UnreadableRegion):
            sheet[top : top + _PATCH, left : left + _PATCH] = slide.read(x, y, side, side, size=(_PATCH, _PATCH))
    return sheet
