"""The unit of work that describes one slide's 64 µm patches."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from coverslip import pathomics
from coverslip.errors import InputError
from coverslip.learners.learner import PATHOMICS
from coverslip.pathomics.patches import PATCH_FAMILIES, PATCH_SIDE, describe_patches
from coverslip.runtime.progress import report_progress
from coverslip.slides import reopen_slide
from coverslip.slides.annotations import read_epithelium
from coverslip.store import versions
from coverslip.store.features import write_features
from coverslip.store.keys import digest
from coverslip.study.cells import nuclei_of
from coverslip.study.extraction.order import Job
from coverslip.tissue import read_tissue, tile_grid
from coverslip.tissue.stain import estimate_stains


@dataclass(frozen=True)
class SlidePatches:
    job: Job
    most: int | None
    """A random sample of so many, or all."""
    seed: int

    @property
    def key(self) -> str:
        settings = self.job.order.feature_settings[PATHOMICS]
        return digest(versions.PAIR_PATCHES, settings, self.job.source(PATHOMICS), self.most, self.most and self.seed)


def write_patches(unit: SlidePatches, path: Path) -> None:
    """A feature file of the patches that hold enough nuclei."""
    job = unit.job
    with reopen_slide(job.file.path, job.file.mpp) as slide:
        tissue = read_tissue(job.tissue_path(".geojson"))
        # The stains come from the whole slide, so that a patch has the same values in a sample of any size.
        stains = estimate_stains(slide, tile_grid(tissue, side=pathomics.TILE_SIDE, mpp=slide.mpp))
        patches = tile_grid(tissue, side=PATCH_SIDE, mpp=slide.mpp)
        patches = patches.take(np.sort(np.random.default_rng(unit.seed).permutation(len(patches))[: unit.most]))
        nuclei = nuclei_of(job.nuclei_path, patches, slide.mpp)
        if job.order.cells.cell_filter:
            epithelium = job.epithelium and read_epithelium(job.epithelium, slide.bounds)
            nuclei = pathomics.filter_cells(nuclei, mpp=slide.mpp, epithelium=epithelium)
        features = describe_patches(slide, patches, nuclei, stains=stains, on_progress=report_progress)
    filled = np.isfinite(features).any(1)
    if not filled.any():
        raise InputError(f"none of its {PATCH_SIDE:g} µm patches holds four nuclei. Compare it by an encoder.")
    write_features(
        path,
        features[filled],
        patches.coords[filled],
        about={"name": PATHOMICS, "settings": json.dumps({"side": PATCH_SIDE})},
        geometry={"patch_size_level0": patches.side},
        names=pathomics.feature_names(PATCH_FAMILIES),
    )
