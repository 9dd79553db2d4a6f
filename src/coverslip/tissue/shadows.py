"""Artefacts that darken the section without a colour of their own: coverslip edges, bubbles and folds."""

import cv2
import numpy as np

from coverslip.tissue.density import Density
from coverslip.tissue.masks import border, close, dilate, each_piece, outer_contours, pieces, thick_parts

MIN_EDGE_UM, MIN_LINE_PIXELS = 1_500, 100
BUBBLE_UM, MAX_RIM_UM = (250, 6_000), 120
MIN_FOLD_UM, MIN_FOLD_WIDTH_UM = 400, 24


def grey_marks(density: Density, around: Density) -> np.ndarray:
    """Pixels that are grey, or that are darker than their surroundings by the same amount in every colour."""
    added = Density(*(here - near for here, near in zip(density, around, strict=True)))
    least, least_added = density.least, added.least
    grey = (least > 0.2) & (least > 0.75 * density.most)
    return grey | ((least_added > 0.12) & (least_added > 0.68 * added.most) & (density.blue > 0.68 * density.green))


def find_edges(marks: np.ndarray, density: Density, mpp: float) -> np.ndarray:
    """Long grey lines that are straight, or that run over bare glass as pigment in tissue does not."""
    edges = np.zeros_like(marks)
    for window, piece in each_piece(close(marks, 1), MIN_EDGE_UM / mpp, margin=4):
        sides = dilate(piece, 3) & ~piece
        on_glass = sides.any() and (density.most[window][sides] - density.least[window][sides] < 0.05).mean() > 0.3
        width, length = sorted(cv2.minAreaRect(cv2.findNonZero(piece.view(np.uint8)))[1])
        if on_glass or length > 12 * width:
            edges[window] |= piece
    return edges | _broken_lines(marks, mpp)


def _broken_lines(marks: np.ndarray, mpp: float) -> np.ndarray:
    """Straight lines through marks, since a fine edge shows only here and there over tissue."""
    thin, lines = marks & ~thick_parts(marks, 3), np.zeros(marks.shape, np.uint8)
    length = max(MIN_LINE_PIXELS, round(MIN_EDGE_UM / mpp))
    found = cv2.HoughLinesP(thin.view(np.uint8), 1, np.pi / 360, length // 2, None, length, length // 8)
    for start, end in [] if found is None else found.reshape(-1, 2, 2):
        x, y = np.linspace(start, end, length).round().astype(int).T
        across = np.array([[-4], [4]]) * ((end - start)[::-1] * (1, -1) / np.hypot(*(end - start)))
        sides = [
            marks[(y + dy).clip(0, marks.shape[0] - 1), (x + dx).clip(0, marks.shape[1] - 1)]
            for dx, dy in across.astype(int)
        ]
        # Scattered pigment lines up by chance, but is as dense beside the line as on it.
        if marks[y, x].mean() > 0.35 + np.mean(sides):
            cv2.line(lines, start.tolist(), end.tolist(), 1)
    return lines.view(bool)


def crossing(black: np.ndarray) -> np.ndarray:
    """Black marks that run from one side of the scan to another: a coverslip's edge, where a stroke of pen ends."""
    if not black.any():
        return black
    labels, _ = pieces(black)
    reached = np.concatenate([np.unique(side) for side in border(labels)])
    return (np.bincount(reached, minlength=labels.max() + 1) >= 2)[labels] & black


def find_bubbles(marks: np.ndarray, mpp: float) -> np.ndarray:
    """Round areas inside a thin grey rim, with the rim. A ring of pen is broader, and what it circles is wanted."""
    bubbles = np.zeros(marks.shape, np.uint8)
    rims = close(marks, 1)
    smallest, largest = (np.pi * (diameter / 2 / mpp) ** 2 for diameter in BUBBLE_UM)
    for outer, holes in outer_contours(rims):
        for hole in holes:
            area = cv2.contourArea(hole)
            if not (smallest <= area <= largest and _is_round(hole, area)):
                continue
            rim = np.median([cv2.pointPolygonTest(outer, point, True) for point in hole[::4].astype(float).tolist()])
            if rim * mpp <= MAX_RIM_UM:
                cv2.fillPoly(bubbles, [hole], 1)
                cv2.polylines(bubbles, [hole], True, 1, 2 * round(rim) + 1)
    return bubbles.view(bool)


def find_folds(density: Density, around: Density, mpp: float) -> np.ndarray:
    """Dark bands of the surrounding tissue's own colour, at twice its density or more.

    Epithelium and lymphoid tissue are dark bands too, but they add haematoxylin alone.
    """
    folds = np.zeros(density.green.shape, bool)
    doubled = (density.green > 1.2) & (around.green > 0.4) & (density.green > 1.7 * around.green)
    doubled &= density.blue > 1.7 * around.blue
    for window, piece in each_piece(thick_parts(close(doubled, 1), MIN_FOLD_WIDTH_UM / 2 / mpp), MIN_FOLD_UM / mpp):
        here, near = (np.array([plane[window][piece].mean() for plane in planes]) for planes in (density, around))
        gains = here / (near + 0.01)
        slender = np.hypot(*piece.shape) ** 2 > 5 * piece.sum()
        if slender and here.min() < 0.75 * here.max() and gains.max() < 1.25 * gains.min():
            folds[window] |= piece
    return folds


def _is_round(contour: np.ndarray, area: float) -> bool:
    hull = cv2.convexHull(contour)
    return area > 0.88 * cv2.contourArea(hull) and 4 * np.pi * area > 0.82 * cv2.arcLength(hull, True) ** 2
