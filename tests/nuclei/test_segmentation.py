import os
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
import shapely
from nuclei.drawn import rectangle, stained_discs
from PIL import Image
from scipy.spatial import KDTree

from coverslip.errors import InputError
from coverslip.nuclei import load_model, paint_labels, segment_slide, segmentation, to_polygons
from coverslip.nuclei.scoring import match_centres, match_outlines
from coverslip.slides import UnreadableRegion, open_slide

SIDE = 1000


@pytest.fixture(scope="module")
def discs(tmp_path_factory):
    pixels, labels, centres = stained_discs(SIDE)
    path = tmp_path_factory.mktemp("discs") / "discs.png"
    Image.fromarray(pixels).save(path, compress_level=1)
    with open_slide(path, mpp=0.5) as slide:
        yield slide, labels, centres


@pytest.fixture
def unsteady_model(monkeypatch):
    """Finds every disc in small blocks, but at another cell in each block, as a network may near a seam."""

    def run(images):
        random = np.random.default_rng(int(images.sum()))
        depth = cv2.distanceTransform((images[0, 1::2, 1::2, 1] < 110).astype(np.uint8), cv2.DIST_L2, 5)
        output = np.full((1, *depth.shape, 36), 8, np.float32)
        output[0, ..., 0] = np.where(depth > 2.7, 1 + random.random(depth.shape), -9)
        return output

    monkeypatch.setattr(segmentation, "load_network", lambda network: run)
    model = load_model()
    return replace(model, network=replace(model.network, size=(128, 128)))


@pytest.mark.parametrize("shift", [0, 13, 37])
def test_no_nucleus_is_lost_or_doubled_at_a_seam(discs, unsteady_model, shift):
    slide, _, centres = discs
    progress = []
    nuclei = segment_slide(slide, rectangle(-shift, -2 * shift, SIDE, SIDE), unsteady_model, progress.append)
    assert match_centres(centres, nuclei.centres, 7).f1 == 1
    assert progress == sorted(progress)
    assert progress[-1] == 1


def test_only_centres_in_the_tissue_count(discs, unsteady_model):
    slide, _, centres = discs
    ring = shapely.Point(400, 400).buffer(300).difference(shapely.Point(400, 400).buffer(150))
    tissue = shapely.MultiPolygon([ring, shapely.box(850, 850, 950, 950)])
    nuclei = segment_slide(slide, tissue, unsteady_model)
    assert shapely.contains_xy(tissue, nuclei.centres).all()
    well_inside = centres[shapely.contains_xy(tissue.buffer(-7), centres)]
    assert match_centres(well_inside, nuclei.centres, 7).paired == len(well_inside)
    assert len(segment_slide(slide, shapely.MultiPolygon(), unsteady_model)) == 0
    assert len(segment_slide(slide, rectangle(0, 0, 3, 3), unsteady_model)) == 0


def test_a_few_unreadable_blocks_are_skipped_and_many_are_refused(discs, unsteady_model, monkeypatch, caplog):
    slide, _, centres = discs
    read, corrupt = slide.read, shapely.Point(440, 440)

    def failing(x, y, width, height, **options):
        if shapely.box(x, y, x + width, y + height).intersects(corrupt):
            raise UnreadableRegion("bad tile")
        return read(x, y, width, height, **options)

    monkeypatch.setattr(slide, "read", failing)
    nuclei = segment_slide(slide, rectangle(0, 0, SIDE, SIDE), unsteady_model)
    assert len(centres) - 10 < len(nuclei) < len(centres)
    assert "discs.png at (400, 400): bad tile" in caplog.text
    corrupt = shapely.Point(440, 440).buffer(150)
    with pytest.raises(InputError, match=r"Over 5% of the tissue in discs\.png"):
        segment_slide(slide, rectangle(0, 0, SIDE, SIDE), unsteady_model)


def test_the_built_in_model_outlines_discs_wherever_the_grid_lies(discs):
    slide, labels, _ = discs
    first, shifted = (segment_slide(slide, rectangle(s, s, SIDE, SIDE), load_model()) for s in (0, -333))
    for nuclei in (first, shifted):
        matches = match_outlines(labels, paint_labels(nuclei, origin=(0, 0), scale=1, shape=labels.shape))
        assert matches.f1 > 0.995
        assert matches.panoptic_quality > 0.8
        assert shapely.is_valid(to_polygons(nuclei)).all()
    assert np.percentile(KDTree(first.centres).query(shifted.centres)[0], 99) < 1


def test_outlines_are_in_level_0_pixels_at_any_scale(tmp_path):
    pixels, _, centres = stained_discs(700, mpp=0.2431)
    Image.fromarray(pixels).save(tmp_path / "fine.png")
    with open_slide(tmp_path / "fine.png", mpp=0.2431) as slide:
        nuclei = segment_slide(slide, rectangle(0, 0, 700, 700), load_model())
    distances, nearest = KDTree(centres).query(nuclei.centres)
    assert len(nuclei) == len(centres)
    assert distances.max() < 3
    assert np.abs((nuclei.centres - centres[nearest]).mean(axis=0)).max() * 0.2431 < 0.25


def test_a_warm_run_imports_neither_torch_nor_pandas(discs, tmp_path):
    slide = discs[0]
    segment_slide(slide, rectangle(0, 0, 99, 99), load_model())
    script = """
import sys, shapely
from coverslip.nuclei import load_model, read_nuclei, segment_slide, write_nuclei
from coverslip.slides import open_slide
nuclei = segment_slide(open_slide(sys.argv[1], 0.5), shapely.MultiPolygon([shapely.box(0, 0, 99, 99)]), load_model())
write_nuclei(sys.argv[2], nuclei)
print(len(read_nuclei(sys.argv[2])) > 0, {"torch", "pandas"} & set(sys.modules))
"""
    command = [sys.executable, "-c", script, slide.path, tmp_path / "nuclei.parquet"]
    assert subprocess.check_output(command, text=True, env=os.environ | {"COVERSLIP_DEVICE": "cpu"}) == "True set()\n"
