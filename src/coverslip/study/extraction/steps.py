"""The work on one slide. Each step is skipped if the store already holds its result."""

from typing import TYPE_CHECKING

import cv2
import numpy as np
from shapely import MultiPolygon

from coverslip.encoders.embed import embed_tiles
from coverslip.errors import InputError
from coverslip.learners.densenet.patches import choose_patches, read_patches, share_epithelial, share_outlined
from coverslip.learners.densenet.settings import PATCH_PIXELS
from coverslip.learners.learner import PATCHES, PATHOMICS
from coverslip.runtime import load_network
from coverslip.runtime.progress import report_progress
from coverslip.slides import Slide, reopen_slide
from coverslip.slides.annotations import read_epithelium, read_regions
from coverslip.store.atomic import replacing, storing, write_json
from coverslip.store.ledger import is_reusable, withdraw
from coverslip.study.extraction.order import SCREENED, Job
from coverslip.study.extraction.storing import store_features
from coverslip.tissue import Tiles, clam_grid, find_tissue, read_tissue, tile_grid
from coverslip.tissue.stain import estimate_stains

if TYPE_CHECKING:
    from coverslip.nuclei import Nuclei

MAX_TILES = 2_000_000


def process_slide(job: Job) -> None:
    cv2.setNumThreads(1)  # Each thread of this worker has its own block of the slide.
    order = job.order
    with reopen_slide(job.file.path, job.file.mpp) as slide:
        tissue, missing = _tissue(job, slide), job.missing_features()
        if tissue.is_empty:
            return
        if any(encoder.entry.name in missing for encoder in order.encoders):
            _embeddings(job, slide, tissue, missing)
        if PATHOMICS in missing or (order.needs_nuclei and not job.has_nuclei()):
            nuclei = _nuclei(job, slide, tissue)
            if PATHOMICS in missing:
                _pathomics(job, slide, tissue, nuclei)
        if PATCHES in missing:
            _patches(job, slide, tissue)


def _tissue(job: Job, slide: Slide) -> MultiPolygon:
    if job.tissue_measures() is not None and is_reusable(job.tissue_path(".geojson")):
        return read_tissue(job.tissue_path(".geojson"))
    tiles = job.order.tiles
    regions = job.regions and read_regions(job.regions, classes=job.order.region_classes, bounds=slide.bounds)
    found = find_tissue(
        slide,
        rule=tiles.tissue,
        quality_control=tiles.quality_control,
        fat_and_holes=tiles.fat_and_holes,
        supplied_mask=job.mask,
        regions=regions,
    )
    measures = {"tissue_mm2": found.area_mm2} | {f"share_{name}": share for name, share in found.artefacts.items()}
    with storing():
        # It vouches for the other two, so it goes first and comes last, unless another run has just written it.
        if job.tissue_measures() is None:
            withdraw(job.tissue_path(".json"))
        with replacing(job.tissue_path(".geojson")) as draft:
            found.write(draft)
        with replacing(job.tissue_path(".jpg")) as draft:
            draft.write_bytes(
                cv2.imencode(".jpg", found.picture[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()
            )
        record = {"source": job.source("tissue"), "measures": measures, SCREENED: True}
        write_json(job.tissue_path(".json"), record)
    return found.usable


def _embeddings(job: Job, slide: Slide, tissue: MultiPolygon, missing: list[str]) -> None:
    settings, side = job.order.tiles, job.order.tiles.mpp * job.order.tiles.size
    if settings.tissue == "clam":
        tiles = clam_grid(tissue, side=side, mpp=slide.mpp)
    else:
        tiles = tile_grid(tissue, side=side, mpp=slide.mpp, min_cover=settings.min_cover)
    if not 0 < len(tiles) <= MAX_TILES:
        raise InputError(f"its tissue gives {len(tiles):,} tiles of {side:g} µm, and a slide needs 1 to {MAX_TILES:,}.")
    encoders = [encoder for encoder in job.order.encoders if encoder.entry.name in missing]
    recolour = estimate_stains(slide, tiles).normalise if settings.normalise_stain else None
    share = 0.5 if PATHOMICS in missing else 1.0
    matrices, readable = embed_tiles(
        slide, tiles, encoders, recolour=recolour, on_progress=lambda done: report_progress(share * done)
    )
    for encoder, matrix in zip(encoders, matrices, strict=True):
        runner = load_network(encoder.network)
        about = {"device": runner.device, "precision": runner.precision}
        store_features(job, slide, encoder.entry.name, matrix, tiles, readable, about, settings.size)


def _nuclei(job: Job, slide: Slide, tissue: MultiPolygon) -> "Nuclei":
    import shapely

    from coverslip import nuclei as cells
    from coverslip.pathomics import classify_cells

    if job.has_nuclei():
        return cells.read_nuclei(job.nuclei_path)
    if model := job.order.nuclei_model:
        found = cells.segment_slide(slide, tissue, model, lambda done: report_progress(0.5 + done / 4))
    else:
        assert job.nuclei
        found = cells.import_nuclei(job.nuclei, slide)
        shapely.prepare(tissue)
        found = found.take(shapely.intersects_xy(tissue, *found.centres.T))
    retype = job.order.cells.cell_types == "classifier"
    if retype or (found.types < 0).any():
        found = classify_cells(
            slide, found, stains=estimate_stains(slide, _pathomic_tiles(slide, tissue)), retype=retype
        )
    with storing(), replacing(job.nuclei_path) as draft:
        cells.write_nuclei(draft, found, {"source": job.source("nuclei"), "mpp": str(slide.mpp)})
    return found


def _pathomic_tiles(slide: Slide, tissue: MultiPolygon) -> Tiles:
    from coverslip.pathomics import TILE_SIDE

    return tile_grid(tissue, side=TILE_SIDE, mpp=slide.mpp)


def _pathomics(job: Job, slide: Slide, tissue: MultiPolygon, nuclei: "Nuclei") -> None:
    from coverslip import pathomics

    if job.order.cells.cell_filter:
        epithelium = job.epithelium and read_epithelium(job.epithelium, slide.bounds)
        nuclei = pathomics.filter_cells(nuclei, mpp=slide.mpp, epithelium=epithelium)
    tiles = _pathomic_tiles(slide, tissue)
    stains = estimate_stains(slide, tiles)
    matrix = pathomics.describe_slide(
        slide, tiles, nuclei, stains=stains, on_progress=lambda done: report_progress(0.75 + done / 4)
    )
    readable = np.isfinite(matrix).any(1)
    if not readable.any():
        raise InputError("none of its tiles could be read for pathomics. Copy or scan it again.")
    store_features(job, slide, PATHOMICS, matrix, tiles, readable, {}, tiles.side, pathomics.feature_names())


def _patches(job: Job, slide: Slide, tissue: MultiPolygon) -> None:
    settings, epithelium = job.order.patches, None
    assert settings
    tiles = tile_grid(tissue, side=settings.side, mpp=slide.mpp)
    if job.order.filters_cells and job.epithelium:
        epithelium = share_outlined(tiles, read_epithelium(job.epithelium, slide.bounds))
    elif job.order.filters_cells:
        epithelium = share_epithelial(tiles, _nuclei(job, slide, tissue), slide.mpp)
    tiles = choose_patches(tiles, epithelium, settings.patches)
    matrix, readable = np.zeros((len(tiles), 3 * PATCH_PIXELS**2), np.uint8), np.zeros(len(tiles), bool)
    for index, pixels in read_patches(slide, tiles):
        matrix[index], readable[index] = pixels.ravel(), True
    store_features(job, slide, PATCHES, matrix, tiles, readable, {}, PATCH_PIXELS)
