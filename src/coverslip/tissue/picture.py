"""A picture of what was kept and why the rest was not."""

import cv2
import numpy as np
from shapely import MultiPolygon

from coverslip.slides import Overview
from coverslip.tissue.masks import rings_on

MAX_SIDE, MIN_SIDE, MIN_WIDTH = 1400, 500, 360
# Okabe and Ito's palette, which people with any common colour blindness can tell apart.
COLOURS = {
    "usable": (0, 158, 115),
    "regions": (0, 0, 0),
    "pen": (240, 228, 66),
    "coverslip_edge": (86, 180, 233),
    "bubble": (0, 114, 178),
    "fold": (213, 94, 0),
    "blur": (230, 159, 0),
}
_ROW, _ENTRY = 22, 180


def draw_decision(
    overview: Overview,
    usable: MultiPolygon,
    artefacts: dict[str, np.ndarray],
    shares: dict[str, float],
    regions: MultiPolygon | None,
) -> np.ndarray:
    """The overview with usable tissue and regions outlined and artefacts painted, above a legend."""
    height, width = overview.scanned.shape
    zoom = np.clip(max(height, width), MIN_SIDE, MAX_SIDE) / max(height, width)
    size = max(1, round(width * zoom)), max(1, round(height * zoom))
    picture = cv2.resize(overview.pixels, size, interpolation=cv2.INTER_AREA)
    legend = {"usable": "usable tissue"}
    for name, mask in artefacts.items():
        if mask.any():
            where = cv2.resize(mask.view(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT).view(bool)
            picture[where] = 0.35 * picture[where] + 0.65 * np.array(COLOURS[name])
            legend[name] = f"{name.replace('_', ' ')} {shares[name]:.1%}"
    if regions is not None:
        cv2.polylines(picture, rings_on(regions, overview, zoom), True, COLOURS["regions"], 4)
        legend["regions"] = "regions"
    cv2.polylines(picture, rings_on(usable, overview, zoom), True, COLOURS["usable"], 2)
    return _with_legend(picture, legend)


def _with_legend(picture: np.ndarray, legend: dict[str, str]) -> np.ndarray:
    height, width = picture.shape[:2]
    columns = max(width, MIN_WIDTH) // _ENTRY
    canvas = np.full((height + _ROW * -(-len(legend) // columns) + 6, max(width, MIN_WIDTH), 3), 255, np.uint8)
    canvas[:height, :width] = picture
    for index, (name, text) in enumerate(legend.items()):
        x, y = 6 + index % columns * _ENTRY, height + 6 + index // columns * _ROW
        cv2.rectangle(canvas, (x, y), (x + 14, y + 14), COLOURS[name], cv2.FILLED)
        cv2.putText(canvas, text, (x + 20, y + 12), cv2.FONT_HERSHEY_SIMPLEX, 0.42, (0, 0, 0), 1, cv2.LINE_AA)
    return canvas
