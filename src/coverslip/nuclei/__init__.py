"""Outlines and cell types. Training is in `coverslip.nuclei.training`, which imports PyTorch."""

from coverslip.nuclei.epithelium import epithelium_mask
from coverslip.nuclei.importing import NUCLEI_SUFFIXES, import_nuclei
from coverslip.nuclei.loading import BUILT_IN, load_model
from coverslip.nuclei.model import NucleiModel
from coverslip.nuclei.outlines import CELL_TYPES, Nuclei, paint_labels
from coverslip.nuclei.parquet import read_nuclei, read_nuclei_metadata, write_nuclei
from coverslip.nuclei.polygons import to_polygons
from coverslip.nuclei.segmentation import segment_slide

__all__ = [
    "BUILT_IN",
    "CELL_TYPES",
    "NUCLEI_SUFFIXES",
    "Nuclei",
    "NucleiModel",
    "epithelium_mask",
    "import_nuclei",
    "load_model",
    "paint_labels",
    "read_nuclei",
    "read_nuclei_metadata",
    "segment_slide",
    "to_polygons",
    "write_nuclei",
]
