"""Quality control in the manner of HistoQC: a mask for each kind of artefact."""

import numpy as np

from coverslip.slides import Overview, Slide
from coverslip.tissue.density import density_of, surroundings_of
from coverslip.tissue.focus import find_blur, fine_detail, shows_cells
from coverslip.tissue.glass import Section
from coverslip.tissue.masks import dilate
from coverslip.tissue.pen import find_black, find_pen
from coverslip.tissue.shadows import find_bubbles, find_edges, find_folds, grey_marks

ARTEFACTS = ("pen", "coverslip_edge", "bubble", "fold", "blur")
MARGIN_UM = 32


def find_artefacts(slide: Slide, overview: Overview, section: Section, tissue: np.ndarray) -> dict[str, np.ndarray]:
    """The part of `tissue` that each artefact spoils. No pixel counts twice."""
    mpp = section.mpp
    density, around = density_of(section), surroundings_of(section)
    detail = fine_detail(slide, overview, tissue) if shows_cells(slide) else None
    marks, black = grey_marks(density, around), find_black(density, tissue, mpp)
    found = {
        "bubble": find_bubbles(marks, mpp),
        "fold": find_folds(density, around, mpp),
        "pen": find_pen(density, tissue, detail, mpp) | black,
        "coverslip_edge": find_edges(marks, density, mpp),
    }
    left, masks = tissue.copy(), {}
    for name, mask in found.items():
        masks[name] = dilate(mask, max(2, MARGIN_UM / mpp)) & left
        left &= ~masks[name]
    masks["blur"] = np.zeros_like(left) if detail is None else find_blur(section, left, detail)
    return {name: masks[name] for name in ARTEFACTS}
