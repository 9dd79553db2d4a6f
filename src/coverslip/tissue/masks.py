"""Boolean masks over an overview, and their outlines in level-0 pixels."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
import shapely
from shapely import MultiPolygon, Polygon

from coverslip.slides import Overview
from coverslip.slides.annotations import valid_area


def disc(radius: float) -> np.ndarray:
    """A round kernel, at least 3 pixels across."""
    side = 2 * max(1, round(radius)) + 1
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))


def dilate(mask: np.ndarray, radius: float) -> np.ndarray:
    """Grow by `radius` pixels."""
    return cv2.dilate(mask.view(np.uint8), disc(radius)).view(bool) if mask.any() else mask


def close(mask: np.ndarray, radius: float) -> np.ndarray:
    """Bridge gaps narrower than twice `radius`."""
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_CLOSE, disc(radius)).view(bool)


def thick_parts(mask: np.ndarray, radius: float) -> np.ndarray:
    """The parts that are wider than twice `radius`."""
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, disc(radius)).view(bool) if mask.any() else mask


def pieces(mask: np.ndarray, connectivity: int = 8) -> tuple[np.ndarray, np.ndarray]:
    """Labels of the connected pieces, and each label's (x, y, width, height, area). Label 0 is the background."""
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=connectivity)
    return labels, boxes


def border(image: np.ndarray) -> tuple[np.ndarray, ...]:
    """The pixels along each of the four sides."""
    return image[0], image[-1], image[:, 0], image[:, -1]


def large_pieces(mask: np.ndarray, min_area: float) -> np.ndarray:
    """The pieces of at least `min_area` pixels."""
    if not mask.any():
        return mask
    labels, boxes = pieces(mask)
    return (boxes[:, 4] >= min_area).take(labels) & mask


def seeded_pieces(mask: np.ndarray, seeds: np.ndarray, min_share: float = 0, min_area: float = 0) -> np.ndarray:
    """The pieces, of at least `min_area` pixels, of which more than `min_share` is seeds."""
    if not seeds.any():
        return seeds
    labels, boxes = pieces(mask)
    seeded = np.bincount(labels[seeds], minlength=len(boxes)) > min_share * boxes[:, 4]
    return (seeded & (boxes[:, 4] >= min_area)).take(labels) & mask


def fill_holes(mask: np.ndarray, max_area: float) -> np.ndarray:
    """Fill the gaps of under `max_area` pixels that do not reach the border."""
    if not mask.any():
        return mask
    labels, boxes = pieces(~mask, connectivity=4)
    small = boxes[:, 4] < max_area
    small[np.concatenate(border(labels))] = False
    return small.take(labels) | mask


def beside(mask: np.ndarray, other: np.ndarray, min_share: float) -> np.ndarray:
    """The pieces of which more than `min_share` of the outline is within 3 pixels of `other`."""
    if not mask.any():
        return mask
    labels, boxes = pieces(mask)
    outline = mask & dilate(~mask, 1)
    near, whole = (np.bincount(labels[part], minlength=len(boxes)) for part in (outline & dilate(other, 3), outline))
    return (near > min_share * whole)[labels]


def outer_contours(mask: np.ndarray) -> list[tuple[np.ndarray, list[np.ndarray]]]:
    """Each piece's outer contour with the contours of its holes, as N×2 pixel positions."""
    contours, links = cv2.findContours(mask.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return []
    parents = links[0, :, 3]
    holes: dict[int, list[np.ndarray]] = {int(index): [] for index in np.flatnonzero(parents < 0)}
    for index in np.flatnonzero(parents >= 0).tolist():
        holes[parents[index]].append(contours[index].reshape(-1, 2))
    return [(contours[index].reshape(-1, 2), inner) for index, inner in holes.items()]


def trace(mask: np.ndarray, overview: Overview) -> MultiPolygon:
    """The mask's outline in level-0 pixels, true to within one of its pixels."""
    # Contours join pixel centres. On a mask of twice the size, they round to the original pixels' edges.
    doubled = cv2.resize(mask.view(np.uint8), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    polygons = [
        Polygon((outer + 1) // 2, [(hole + 1) // 2 for hole in holes]) for outer, holes in outer_contours(doubled)
    ]
    return to_level_0(shapely.simplify(valid_area(polygons), 0 if mask.all() else 0.75), overview)


def to_level_0(area: MultiPolygon, overview: Overview) -> MultiPolygon:
    """From overview pixels to level-0 pixels."""
    return valid_area(shapely.transform(area, lambda xy: xy * overview.scale + (overview.x, overview.y)))


def rings_on(area: MultiPolygon, overview: Overview, zoom: float = 1) -> list[np.ndarray]:
    """A level-0 area's outlines and holes in the pixels of the overview, enlarged by `zoom`, for OpenCV to draw."""
    rings = map(shapely.get_coordinates, shapely.get_rings(shapely.get_parts(area)))
    return [((ring - (overview.x, overview.y)) * zoom / overview.scale).round().astype(np.int32) for ring in rings]


def paint(area: MultiPolygon, overview: Overview) -> np.ndarray:
    """A level-0 area as a mask."""
    return cv2.fillPoly(np.zeros(overview.scanned.shape, np.uint8), rings_on(area, overview), 1).view(bool)


def local_mean(values: np.ndarray, mask: np.ndarray, window: float) -> np.ndarray:
    """The mean of uint8 `values` over the masked pixels of a square window; 0 where it has none."""
    size = (round(window) | 1,) * 2
    total = cv2.boxFilter(values * mask, cv2.CV_32F, size, normalize=False)
    return total / cv2.boxFilter(mask.view(np.uint8), cv2.CV_32F, size, normalize=False).clip(1)


def each_piece(
    mask: np.ndarray, min_length: float, margin: int = 0
) -> Iterator[tuple[tuple[slice, slice], np.ndarray]]:
    """A window around each piece that spans `min_length` pixels or more, and the piece within it."""
    if not mask.any():
        return
    labels, boxes = pieces(mask)
    for label in np.flatnonzero(np.hypot(boxes[1:, 2], boxes[1:, 3]) >= min_length) + 1:
        window = window_around(boxes[label, :4].tolist(), margin)
        yield window, labels[window] == label


def window_around(box: Sequence[int], margin: int) -> tuple[slice, slice]:
    """The rows and columns of an (x, y, width, height) box and its margin."""
    x, y, width, height = box
    return np.s_[max(0, y - margin) : y + height + margin, max(0, x - margin) : x + width + margin]
