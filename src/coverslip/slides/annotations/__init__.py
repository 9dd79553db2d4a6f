"""Outlines drawn in other tools: QuPath GeoJSON, ASAP XML and ImageScope XML."""

from coverslip.slides.annotations.geojson import read_geojson
from coverslip.slides.annotations.outlines import Outline, valid_area
from coverslip.slides.annotations.regions import REGION_SUFFIXES, read_epithelium, read_regions
from coverslip.slides.annotations.selection import Purpose

__all__ = ["REGION_SUFFIXES", "Outline", "Purpose", "read_epithelium", "read_geojson", "read_regions", "valid_area"]
