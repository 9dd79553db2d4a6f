"""Telling a photograph of a label from tissue, by what it shows."""

from typing import NamedTuple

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
_CHANCE_SHARE = 0.15  # Brown or blue nuclei look like ink, and fewer than this share of them stand in lines by chance.
_MOST_BY_CHANCE = 20  # So many in lines are print, however much dust or tissue lies beside them.

_FAINT_INK_CONTRAST = 0.78  # Pencil and faded print reflect less than this share of the light that their paper does.
_TEXT_GLYPHS = 10  # A name and a date have more.
_TEXT_SHARE = 2 * _CHANCE_SHARE
_MOST_LETTER_ELONGATION = 3  # All letters but `I` and `l` are stouter, and a needle core is not.
_LETTER_VARIETY = 0.1  # The shares of their boxes that letters fill vary by more than this, relative to their mean.

_GLASS_PROPORTIONS = (2.2, 3.6)  # A glass slide is 75 mm by 25 mm.
_HOLDER_LIGHT = 40
_HOLDER_SHARE = 0.8
_GLASS_LIGHT = 150


class Glyph(NamedTuple):
    """A thin mark on plain paper, which may be a letter or a bar."""

    x: int
    y: int
    width: int
    height: int
    fill: float
    """The share of its box that is ink."""
    is_purple: bool

    @property
    def elongation(self) -> float:
        return max(self.width, self.height) / min(self.width, self.height)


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
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    dark_glyphs = [glyph for glyph in _glyphs(pixels, grey, _INK_CONTRAST) if not glyph.is_purple]
    fewest = _LABEL_GLYPHS if stained_share > _SOME_TISSUE else _LINE_GLYPHS
    by_chance = min(_CHANCE_SHARE * len(dark_glyphs), _MOST_BY_CHANCE)
    if len(_in_lines(dark_glyphs)) >= max(fewest, by_chance):
        return True
    # The negative turns light print on dark paper into dark print on light.
    return any(_is_text(_glyphs(pixels, view, _FAINT_INK_CONTRAST)) for view in (grey, cv2.bitwise_not(grey)))


def _is_text(glyphs: list[Glyph]) -> bool:
    """Tell whether marks of any colour are text, which takes more evidence since tissue has faint and purple marks too.

    Text has many marks in lines and few elsewhere. They differ in shape, as a row of glands or of cores does not.
    """
    letters = [glyph for glyph in _in_lines(glyphs) if glyph.elongation <= _MOST_LETTER_ELONGATION]
    if len(letters) < max(_TEXT_GLYPHS, _TEXT_SHARE * len(glyphs)):
        return False
    fills = np.array([letter.fill for letter in letters])
    return bool(fills.std() > _LETTER_VARIETY * fills.mean())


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


def _glyphs(pixels: np.ndarray, grey: np.ndarray, contrast: float) -> list[Glyph]:
    """Return the thin marks that lie on plain paper, and have less than `contrast` of its light in `grey`."""
    paper = cv2.morphologyEx(grey, cv2.MORPH_CLOSE, np.ones((_WIDEST_STROKE, _WIDEST_STROKE), np.uint8))
    ink = (grey < contrast * paper.astype(np.float32)).view(np.uint8)
    _, marks, boxes, _ = cv2.connectedComponentsWithStats(ink)
    lengths = boxes[:, 2:4].max(axis=1)
    candidates = np.flatnonzero(lengths[1:] >= _SHORTEST_GLYPH) + 1
    if len(candidates) < _LINE_GLYPHS:
        return []
    half_widths = cv2.distanceTransform(ink, cv2.DIST_L2, 3)
    is_bare = cv2.dilate(ink, np.ones((5, 5), np.uint8)) == 0
    glyphs = []
    for mark in candidates[:_MOST_GLYPHS].tolist():
        x, y, width, height = boxes[mark, :4].tolist()
        margin = 4 + min(width, height) // 2
        window = np.s_[max(0, y - margin) : y + height + margin, max(0, x - margin) : x + width + margin]
        is_mark = marks[window] == mark
        if 2 * half_widths[window][is_mark].max() - 1 > _STROKE_SHARE * lengths[mark]:
            continue
        around = grey[window][is_bare[window]]
        if len(around) and around.std() < _PAPER_NOISE * around.mean():
            red, green, blue = pixels[window][is_mark].mean(axis=0)
            fill = is_mark.sum() / (width * height)
            glyphs.append(Glyph(x, y, width, height, fill, is_purple=min(red, blue) - green >= _PURPLE))
    return glyphs


def _in_lines(glyphs: list[Glyph]) -> list[Glyph]:
    """Return the glyphs that stand in lines, across the picture or down it, whichever holds more."""
    turned = [glyph._replace(x=glyph.y, y=glyph.x, width=glyph.height, height=glyph.width) for glyph in glyphs]
    return max(_in_horizontal_lines(glyphs), _in_horizontal_lines(turned), key=len)


def _in_horizontal_lines(glyphs: list[Glyph]) -> list[Glyph]:
    """Return the glyphs that stand side by side with others of their height."""
    glyphs = sorted(glyph for glyph in glyphs if glyph.height >= _SHORTEST_GLYPH)  # From left to right.
    boxes = np.array([(glyph.x, glyph.y, glyph.width, glyph.height) for glyph in glyphs], np.float32).reshape(-1, 4)
    left, top, width, height = boxes.T
    right = left + width
    bottom = top + height
    line_of = np.arange(len(boxes))
    for index in range(len(boxes)):
        size = height[index]
        gap = left[index] - right[:index]
        is_beside = (gap > -0.2 * size) & (gap < size)
        is_level = np.minimum(abs(bottom[:index] - bottom[index]), abs(top[:index] - top[index])) <= 0.15 * size
        is_alike = (height[:index] > 0.65 * size) & (size > 0.65 * height[:index])
        predecessors = np.flatnonzero(is_beside & is_level & is_alike)
        if len(predecessors):
            line_of[index] = line_of[predecessors[-1]]
    line_lengths = np.bincount(line_of)
    return [glyph for glyph, line in zip(glyphs, line_of, strict=True) if line_lengths[line] >= _LINE_GLYPHS]
