"""What TCGA's barcodes and tables say of a patient without being asked."""

from collections.abc import Sequence

from coverslip.cohort.clinical import Clinical
from coverslip.cohort.matching import TCGA_PATIENT, Match
from coverslip.cohort.values import Column

TCGA_SITE = "TCGA site"
"""The value of `hospital` that names no column, and means the tissue source site in the barcode."""
REDACTION_COLUMN = "Redaction"
REDACTED = "TCGA has redacted their data"


def tissue_source_sites(samples: Sequence[Sequence[Match]]) -> Column:
    """Return each sample's site, from its patient's id or else from the name of one of that patient's slides."""
    sites: dict[str, str] = {}
    for slides in samples:
        for slide in slides:
            barcode = TCGA_PATIENT.match(slide.patient) or TCGA_PATIENT.match(slide.key)
            if barcode:
                sites.setdefault(slide.patient, barcode["site"].upper())
    cells = [sites.get(slides[0].patient) for slides in samples]
    return Column(TCGA_SITE, cells, [f"the barcode of {slides[0].name}" for slides in samples])


def redacted_patients(clinical: Clinical) -> set[str]:
    """Return the patients whom TCGA-CDR marks as withdrawn from the project."""
    if not clinical.has(REDACTION_COLUMN):
        return set()
    return clinical.saying(REDACTION_COLUMN, {"redacted"})
