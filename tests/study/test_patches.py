import dataclasses

import h5py
import numpy as np
import openslide
import pytest
import shapely
from images import damage_tiles, tissue, write_aperio

from coverslip.learners.densenet.patches import choose_patches, read_patches, share_epithelial, share_outlined
from coverslip.learners.densenet.settings import DenseNetSettings
from coverslip.nuclei import CELL_TYPES, epithelium_mask
from coverslip.slides import UnreadableRegion, open_slide
from coverslip.store.layout import Store
from coverslip.study.extraction.order import Job, Order
from coverslip.study.extraction.steps import process_slide
from coverslip.study.extraction.survey import SlideFile
from coverslip.study.file.sections import PathomicsSection, TilesSection
from coverslip.tissue import read_tissue, tile_grid


def area(*box):
    return shapely.MultiPolygon([shapely.box(*box)])


def job_for(path, cells=None, **settings):
    order = Order(
        store=Store(path.parent / "store"),
        tiles=TilesSection(),
        cells=cells or PathomicsSection(),
        pathomics=bool(cells),
        patches=DenseNetSettings(**settings),
    )
    return Job(order, SlideFile(path, 0.25, fingerprint="a"))


def stored(job):
    process_slide(job)
    with h5py.File(job.features_path("patches")) as file:
        return file["features"][:], file["coords"][:]


@pytest.fixture
def path(tmp_path):
    return write_aperio(tmp_path / "a.svs", tissue(side_um=800), mpp=0.25, objective=40)


def test_the_cache_is_a_bounded_fixed_sample_of_openslides_tissue_pixels(path):
    job = job_for(path, patches=5)
    pixels, coords = stored(job)
    assert (pixels.shape, pixels.dtype) == ((5, 256 * 256 * 3), np.uint8)
    outline = read_tissue(job.tissue_path(".geojson"))
    for own, (x, y) in zip(pixels, coords.tolist(), strict=True):
        expected = openslide.OpenSlide(path).read_region((x, y), 0, (256, 256)).convert("RGB")
        np.testing.assert_allclose(own.reshape(256, 256, 3).astype(int), expected, atol=1)
        assert outline.intersection(shapely.box(x, y, x + 256, y + 256)).area >= 0.8 * 256**2
    assert job.is_done()
    job.features_path("patches").unlink()
    assert not job.is_done()
    np.testing.assert_array_equal(stored(job)[1], coords)


def test_only_settings_that_change_pixels_are_in_the_key(path):
    def folder(*cells, **settings):
        return job_for(path, *cells, **settings).features_path("patches")

    assert folder() == folder(epochs=3, batch=2, learning_rate=0.1) == folder(PathomicsSection())
    assert len({folder(), folder(mpp=0.5), folder(patches=9), folder(PathomicsSection(cell_filter=True))}) == 4


def test_with_the_cell_filter_patches_keep_to_supplied_epithelium(path, monkeypatch):
    outline = path.with_suffix(".geojson")
    outline.write_text(shapely.to_geojson(shapely.box(512, 256, 1280, 1280)))
    job = dataclasses.replace(
        job_for(path, PathomicsSection(cell_filter=True, epithelium=path.parent)), epithelium=outline
    )
    monkeypatch.setattr(Job, "has_nuclei", lambda _: True)
    monkeypatch.setattr(Job, "missing_features", lambda _: ["patches"])
    coords = stored(job)[1]
    assert len(coords) >= 8
    assert ((coords >= (512, 256)) & (coords < 1280)).all()


def test_where_few_patches_are_epithelium_the_best_make_up_the_number():
    tiles = tile_grid(area(0, 0, 1000, 1000), side=64, mpp=0.25)
    assert len(choose_patches(tiles, None, 256)) == 16
    share = share_outlined(tiles, area(256, -300, 640, 1024))
    np.testing.assert_allclose(share.reshape(4, 4), [[0, 1, 0.5, 0]] * 4, atol=1e-9)
    assert sorted(choose_patches(tiles, share, 256).coords[:, 0]) == [256] * 4 + [512] * 4
    assert len(choose_patches(tiles, share_outlined(tiles, shapely.MultiPolygon()), 256)) == 8


def test_the_epithelial_share_is_that_of_one_whole_mask():
    rng, tiles = np.random.default_rng(0), tile_grid(area(15_360, 512, 17_408, 1536), side=64, mpp=0.25)
    centres = rng.uniform((15_000, 0), (18_000, 2000), (3000, 2))
    types = np.where(centres[:, 0] < 16_700, CELL_TYPES.index("epithelial"), CELL_TYPES.index("stromal"))
    nuclei = type("Nuclei", (), {"centres": centres, "types": types})
    mask = epithelium_mask(nuclei, mpp=0.25, origin=(15_360, 512), scale=16, shape=(64, 128))
    expected = mask.reshape(4, 16, 8, 16).mean((1, 3))
    assert expected[:, 0].min() > 0.8 > 0.1 > expected[:, -1].max()
    np.testing.assert_allclose(share_epithelial(tiles, nuclei, 0.25).reshape(4, 8), expected)


def test_a_few_corrupt_patches_are_left_out_and_many_refuse_the_slide(path):
    tiles = tile_grid(area(0, 0, 1536, 1536), side=64, mpp=0.25)
    damage_tiles(path, [0])
    with open_slide(path, None) as slide:
        assert sorted(dict(read_patches(slide, tiles))) == list(range(1, 36))
    damage_tiles(path, range(14))
    with open_slide(path, None) as slide, pytest.raises(UnreadableRegion, match="of its 36 patches are corrupt"):
        dict(read_patches(slide, tiles))
