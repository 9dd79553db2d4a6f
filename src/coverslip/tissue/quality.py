"""Quality control in the manner of HistoQC: a mask for each kind of artefact."""

from collections.abc import Iterator

import cv2
import numpy as np

from coverslip.slides import Overview, Slide
from coverslip.tissue.density import density_of, surroundings_of
from coverslip.tissue.focus import find_blur, fine_detail, shows_cells
from coverslip.tissue.glass import Section
from coverslip.tissue.masks import dilate, seeded_pieces, window_around
from coverslip.tissue.pen import find_black, find_pen
from coverslip.tissue.shadows import MIN_EDGE_UM, crossing, find_bubbles, find_edges, find_folds, grey_marks

ARTEFACTS = ("pen", "coverslip_edge", "bubble", "fold", "blur")
MARGIN_UM = 32


def find_artefacts(slide: Slide, overview: Overview, section: Section, tissue: np.ndarray) -> dict[str, np.ndarray]:
    """The part of `tissue` that each artefact spoils. No pixel counts twice."""
    masks = {name: np.zeros_like(tissue) for name in ARTEFACTS}
    if not tissue.any():
        return masks
    # A biopsy's scan is mostly glass, of which only the nearest is needed, to follow lines out of the tissue.
    window = window_around(cv2.boundingRect(tissue.view(np.uint8)), round(MIN_EDGE_UM / section.mpp))
    detail = fine_detail(slide, overview, tissue)[window] if shows_cells(slide) else None
    for name, mask in _artefacts(section.crop(window), tissue[window].copy(), detail):
        masks[name][window] |= mask
    return masks


def _artefacts(section: Section, tissue: np.ndarray, detail: np.ndarray | None) -> Iterator[tuple[str, np.ndarray]]:
    mpp = section.mpp
    density, around = density_of(section), surroundings_of(section)
    marks, black = grey_marks(density, around), find_black(density, tissue, mpp)
    folds = find_folds(density, around, mpp)
    black_folds = seeded_pieces(black, folds & black, min_share=0.5)
    # Where two explanations fit, the more specific comes first.
    found = [
        ("coverslip_edge", crossing(black)),
        ("pen", find_pen(density, tissue, black, detail, mpp)),
        ("pen", black & ~black_folds),
        ("fold", folds | black_folds),
        ("bubble", find_bubbles(marks, mpp)),
        ("coverslip_edge", find_edges(marks, density, mpp)),
    ]
    for name, mask in found:
        spoiled = dilate(mask, max(2, MARGIN_UM / mpp)) & tissue
        tissue = tissue & ~spoiled
        yield name, spoiled
    if detail is not None:
        yield "blur", find_blur(section, tissue, detail)
