"""Outlines and cell types."""

from coverslip.nuclei.outlines import CELL_TYPES, Nuclei, paint_labels

__all__ = ["CELL_TYPES", "Nuclei", "paint_labels"]
