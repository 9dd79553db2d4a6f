"""Pixels at a physical scale. Only this package knows pyramid levels and file formats."""

from coverslip.slides.opening import open_slide
from coverslip.slides.reader import UnreadableRegion
from coverslip.slides.resize import Filter
from coverslip.slides.slide import Overview, Slide

__all__ = ["Filter", "Overview", "Slide", "UnreadableRegion", "open_slide"]
