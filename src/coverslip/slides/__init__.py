"""Pixels at a physical scale. Only this package knows pyramid levels and file formats."""

from coverslip.slides.opening import open_slide, reopen_slide
from coverslip.slides.reader import SidePicture, UnreadableRegion
from coverslip.slides.resize import Filter
from coverslip.slides.slide import Overview, Slide

__all__ = ["Filter", "Overview", "SidePicture", "Slide", "UnreadableRegion", "open_slide", "reopen_slide"]
