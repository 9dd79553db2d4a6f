"""Telling a photograph of a label from tissue, by what it shows."""

import cv2
import numpy as np

PREVIEW_SIDE = 1600
"""The longest side at which a picture is judged. Print stays legible at this size, even in a macro picture."""

_STAIN_SIDE = 256
_STAIN_CHROMA = 7
_STAIN_TEXTURE = 6
_OFF_PINK = 0.15  # Stain may leave green this share of its chroma above red or blue, and coloured paper leaves more.
_MOSTLY_TISSUE = 0.4  # No macro picture has so much, and a field of tissue may carry a caption.
_SOME_TISSUE = 0.005

_INK_CONTRAST = 0.6  # Ink reflects less than this share of the light that its paper does.
_PURPLE = 15  # Haematoxylin absorbs this much more green than red or blue, and black or blue ink does not.
_WIDEST_STROKE = 25
_SHORTEST_GLYPH = 6
_STROKE_SHARE = 0.45  # A nucleus or a speck is about as thick as it is long. A letter or a bar is not.
_PAPER_NOISE = 0.1
_LINE_GLYPHS = 3
_LABEL_GLYPHS = 8  # A scale bar's caption has fewer.
_MOST_GLYPHS = 1500

_GLASS_PROPORTIONS = (2.2, 3.6)  # A glass slide is 75 mm by 25 mm.
_HOLDER_LIGHT = 40
_HOLDER_SHARE = 0.8
_GLASS_LIGHT = 150


def shows_tissue(pixels: np.ndarray) -> bool:
    """Tell whether any sizeable part of an RGB picture has both the colour and the texture of a stain."""
    return _stained_share(pixels) > _SOME_TISSUE


def shows_label(pixels: np.ndarray) -> bool:
    """Tell whether an RGB picture shows writing or a barcode on plain paper, or a whole glass slide in its holder."""
    stained_share = _stained_share(pixels)
    if stained_share > _MOSTLY_TISSUE:
        return False
    if _shows_holder(pixels):
        return True
    boxes = _glyph_boxes(pixels)
    turned_boxes = boxes[:, [1, 0, 3, 2]]
    glyphs = max(_glyphs_in_lines(boxes), _glyphs_in_lines(turned_boxes))
    return glyphs >= (_LABEL_GLYPHS if stained_share > _SOME_TISSUE else _LINE_GLYPHS)


def _shows_holder(pixels: np.ndarray) -> bool:
    """Tell whether a picture has the shape of a glass slide, and one end in the dark, as an unlit label leaves it."""
    light = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    if light.shape[0] > light.shape[1]:
        light = light.T
    if not _GLASS_PROPORTIONS[0] <= light.shape[1] / light.shape[0] <= _GLASS_PROPORTIONS[1]:
        return False
    parts = np.array_split(light, 7, axis=1)
    if not parts[-1].size or np.median(parts[3]) < _GLASS_LIGHT:
        return False
    for end in (parts[0], parts[-1]):
        dark = end[end < _HOLDER_LIGHT]
        # A camera's darkness is uneven, and the black with which a converter fills what was not scanned is not.
        if dark.size > _HOLDER_SHARE * end.size and np.percentile(dark, 90) > dark.min():
            return True
    return False


def _stained_share(pixels: np.ndarray) -> float:
    step = max(1, max(pixels.shape) // _STAIN_SIDE)
    size = max(1, pixels.shape[1] // step), max(1, pixels.shape[0] // step)
    red, green, blue = cv2.split(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))
    chroma = cv2.max(cv2.max(red, green), blue) - cv2.min(cv2.min(red, green), blue)
    texture = cv2.morphologyEx(cv2.blur(green, (3, 3)), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    is_pink = cv2.subtract(green, cv2.min(red, blue)) <= _OFF_PINK * chroma
    stained = is_pink & (chroma >= _STAIN_CHROMA) & (texture > _STAIN_TEXTURE)
    # Print gives texture to the pink paper around it.
    is_dark = red < _INK_CONTRAST * cv2.dilate(red, np.ones((5, 5), np.uint8))
    is_ink = is_dark & (cv2.subtract(cv2.min(red, blue), green) < _PURPLE)
    stained &= cv2.dilate(is_ink.view(np.uint8), np.ones((7, 7), np.uint8)) == 0
    solid = cv2.medianBlur(stained.view(np.uint8), 5)
    return float(cv2.morphologyEx(solid, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8)).mean())


def _glyph_boxes(pixels: np.ndarray) -> np.ndarray:
    """Return the (x, y, width, height) of each thin, dark mark that lies on plain paper."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    paper = cv2.morphologyEx(grey, cv2.MORPH_CLOSE, np.ones((_WIDEST_STROKE, _WIDEST_STROKE), np.uint8))
    ink = (grey < _INK_CONTRAST * paper.astype(np.float32)).view(np.uint8)
    _, marks, boxes, _ = cv2.connectedComponentsWithStats(ink)
    half_widths = cv2.distanceTransform(ink, cv2.DIST_L2, 3)
    is_bare = cv2.dilate(ink, np.ones((5, 5), np.uint8)) == 0
    lengths = boxes[:, 2:4].max(axis=1)
    candidates = np.flatnonzero(lengths[1:] >= _SHORTEST_GLYPH) + 1
    glyphs = []
    for mark in candidates[:_MOST_GLYPHS].tolist():
        x, y, width, height = boxes[mark, :4].tolist()
        margin = 4 + min(width, height) // 2
        window = np.s_[max(0, y - margin) : y + height + margin, max(0, x - margin) : x + width + margin]
        is_mark = marks[window] == mark
        if 2 * half_widths[window][is_mark].max() - 1 > _STROKE_SHARE * lengths[mark]:
            continue
        red, green, blue = pixels[window][is_mark].mean(axis=0)
        around = grey[window][is_bare[window]]
        if min(red, blue) - green < _PURPLE and len(around) and around.std() < _PAPER_NOISE * around.mean():
            glyphs.append((x, y, width, height))
    return np.array(glyphs, np.float32).reshape(-1, 4)


def _glyphs_in_lines(boxes: np.ndarray) -> int:
    """Count the glyphs that stand side by side with others of their height, in horizontal lines."""
    boxes = boxes[boxes[:, 3] >= _SHORTEST_GLYPH]
    boxes = boxes[np.argsort(boxes[:, 0])]
    left, top, width, height = boxes.T
    right = left + width
    bottom = top + height
    line_of = np.arange(len(boxes))
    for glyph in range(len(boxes)):
        size = height[glyph]
        gap = left[glyph] - right[:glyph]
        is_beside = (gap > -0.2 * size) & (gap < size)
        is_level = np.minimum(abs(bottom[:glyph] - bottom[glyph]), abs(top[:glyph] - top[glyph])) <= 0.15 * size
        is_alike = (height[:glyph] > 0.65 * size) & (size > 0.65 * height[:glyph])
        predecessors = np.flatnonzero(is_beside & is_level & is_alike)
        if len(predecessors):
            line_of[glyph] = line_of[predecessors[-1]]
    line_lengths = np.bincount(line_of)
    return int(line_lengths[line_lengths >= _LINE_GLYPHS].sum())
