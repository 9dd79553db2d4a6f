"""Refusing the pictures that come with a slide. A label or a macro picture may show a patient's name."""

from pathlib import Path

import numpy as np

from coverslip.slides.print_detection import PREVIEW_SIDE, shows_label, shows_tissue
from coverslip.slides.reader import Reader, SidePicture, UnreadableRegion
from coverslip.slides.scale import header_scale
from coverslip.slides.side_names import kind_named_by, mention_in
from coverslip.slides.slide import Slide

# A scanner's own format holds a slide, whatever the file is called.
_PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".btf", ".tf8")


def refuse_if_named_so(path: Path, reader: Reader) -> None:
    """Raise `SidePicture` if the name of a file or its folder says that it is one, and it is not evidently a slide."""
    mention = mention_in(path.stem)
    folder_kind = kind_named_by(path.absolute().parent.name)
    if mention and mention.is_plain:
        kind = mention.kind
        reason = f"its name says that it is a {kind} picture. If it is a slide, rename it."
    elif folder_kind:
        kind = folder_kind
        reason = f"its folder's name says that it is a {kind} picture. If it is a slide, rename the folder."
    else:
        if mention:
            _refuse_unless_tissue(path, reader, mention.kind)
        return
    is_scan = reader.is_tiled and (not reader.is_small or header_scale(reader) is not None)
    if path.suffix.lower() in _PICTURE_SUFFIXES and not is_scan:
        raise SidePicture(reason)
    _refuse_unless_tissue(path, reader, kind)


def _refuse_unless_tissue(path: Path, reader: Reader, kind: str) -> None:
    if not reader.is_small or not reader.is_picture_or_tiff:
        return
    preview = _preview(Slide(path, reader, 1.0, "stated"))  # No scale is settled yet, and a preview needs none.
    if preview is not None and (shows_label(preview) or not shows_tissue(preview)):
        raise SidePicture(f"its name and what it shows suggest a {kind} picture. If it is a slide, rename it.")


def refuse_if_printed(slide: Slide) -> None:
    """Raise `SidePicture` if a small image without a pyramid shows a label, whatever its name."""
    if slide.has_pyramid or not slide.is_small:
        return
    preview = _preview(slide)
    if preview is not None and shows_label(preview):
        raise SidePicture(
            "it looks like a label or macro picture, which may identify the patient. "
            "If it is a slide, crop it to its tissue."
        )


def named_after(slide: Slide) -> str | None:
    """Return the name of the slide whose side picture this would be, if only its tiles and scale say otherwise."""
    mention = mention_in(slide.path.stem)
    is_doubtful = slide.is_small and not slide.has_pyramid and slide.path.suffix.lower() in _PICTURE_SUFFIXES
    return mention.subject if mention and mention.is_plain and is_doubtful else None


def _preview(slide: Slide) -> np.ndarray | None:
    width, height = slide.size
    shrink = max(1.0, max(width, height) / PREVIEW_SIDE)
    size = max(1, round(width / shrink)), max(1, round(height / shrink))
    try:
        return slide.read(0, 0, width, height, size=size, filter="box")
    except UnreadableRegion:
        return None  # Corrupt tiles are counted, and reported, where the slide is used.
