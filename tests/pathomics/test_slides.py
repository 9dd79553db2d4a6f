import re
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from pathomics.scenes import ellipse, nuclei_of, random_rings, slide_of, stained, tile_of
from skimage.io import imread
from skimage.measure import regionprops

from coverslip.errors import InputError
from coverslip.nuclei import Nuclei, import_nuclei
from coverslip.pathomics import FAMILIES, describe_slide, describe_tile, dictionary, feature_names
from coverslip.pathomics.patches import PATCH_FAMILIES, describe_patches
from coverslip.pathomics.reading import MAX_CROWD, MAX_NUCLEI, grey_of
from coverslip.slides import UnreadableRegion, open_slide
from coverslip.tissue import Tiles
from coverslip.tissue.stain import Stains

SIDE = 256
# On a grid of 1/64 µm, float32 holds the vertices exactly at either scale.
RINGS = [np.rint(ring * 64) / 64 for ring in random_rings(np.random.default_rng(5), 300, SIDE)]
NAMES = feature_names()


@pytest.fixture(scope="module")
def rgb():
    return stained(RINGS, SIDE)


@pytest.fixture(scope="module")
def slide(rgb, tmp_path_factory):
    with slide_of(rgb, tmp_path_factory.mktemp("slide") / "40x.png") as opened:
        yield opened


def describe(slide, corners, side, nuclei=None, cover=1.0, **options):
    coords = np.rint(np.reshape(corners, (-1, 2)) / slide.mpp).astype(np.int64)
    tiles = Tiles(coords, round(side / slide.mpp), np.full(len(coords), cover, np.float32))
    nuclei = nuclei_of(RINGS, slide.mpp) if nuclei is None else nuclei
    return describe_slide(slide, tiles, nuclei, stains=Stains(), **options)


def test_the_dictionary_names_each_feature_once():
    entries = dictionary()
    assert len({entry.name for entry in entries}) == len({entry.meaning for entry in entries}) == 15_171
    assert all(re.fullmatch(rf"{entry.family}(\.[a-z0-9_]+)+", entry.name) for entry in entries)
    assert list(Counter(entry.family for entry in entries).values()) == [220, 78, 78, 2880, 816, 10920, 4, 168, 7]
    assert entries[0] == ("shape.area.mean", "shape", "Mean over nuclei of nuclear area (µm²)")


def test_listing_the_features_loads_no_heavy_library():
    code = "import sys, coverslip.pathomics as p; p.dictionary(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numba", "sklearn", "pandas", "torch", "cv2"} & set(loaded)


def test_each_nucleus_counts_once_and_whole(slide):
    shares, nuclei = [], nuclei_of([ellipse(128, 128, 6), ellipse(127, 60, 6), ellipse(60, 129, 6)], slide.mpp)
    found = describe(slide, [(0, 0), (128, 0), (0, 128), (128, 128)], 128, nuclei, on_progress=shares.append)
    assert found[:, NAMES.index("density.nuclei")] * 0.128**2 == pytest.approx([1, 0, 1, 1])
    assert found[[0, 2, 3], NAMES.index("shape.diameter.mean")] == pytest.approx(12, rel=0.005)
    assert shares == [0.25, 0.5, 0.75, 1]


@pytest.mark.parametrize("step", [1, 3], ids=["as a block", "one by one"])
def test_patches_are_described_as_tiles_of_their_size_would_be(slide, step):
    corners = np.stack(np.meshgrid(*[np.arange(0, 320, 64)] * 2), -1).reshape(-1, 2)[::-step]
    patches = Tiles(corners * 4, 256, np.ones(len(corners), np.float32))
    found = describe_patches(slide, patches, nuclei_of(RINGS, slide.mpp), stains=Stains())
    np.testing.assert_allclose(found, describe(slide, corners, 64, families=PATCH_FAMILIES), rtol=1e-4, atol=1e-5)
    assert np.isnan(found[(corners >= SIDE).any(1)]).all()


def test_a_tile_is_measured_as_if_the_whole_slide_were_in_view(slide, rgb):
    own = [((ring.mean(axis=0) >= 40) & (ring.mean(axis=0) < 200)).all() for ring in RINGS]
    rings = [RINGS[i] for i in np.argsort(np.logical_not(own), kind="stable")]
    whole = tile_of(rings, SIDE, own=sum(own), grey=grey_of(rgb), red=Stains().red(rgb))
    expected = describe_tile(replace(whole, corner=(40, 40), side=160, tissue_mm2=0.16**2))
    found = describe(slide, (40, 40), 160, nuclei_of(rings, slide.mpp))
    assert found.dtype == np.float32
    np.testing.assert_allclose(found[0], expected, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("mpp", [0.5, SIDE / 1013, SIDE / 1130])
def test_scans_at_other_scales_agree(slide, rgb, tmp_path, mpp):
    with slide_of(rgb, tmp_path / "other.png", mpp) as other:
        (first,), (second,) = describe(slide, (0, 0), SIDE), describe(other, (0, 0), SIDE)
    of_pixels = np.array([bool(re.search("intensity|saliency|texture|fedeg", name)) for name in NAMES])
    np.testing.assert_allclose(first[~of_pixels], second[~of_pixels], rtol=2e-3, atol=2e-3)
    means = [i for i in np.flatnonzero(of_pixels) if re.fullmatch(r"(shape|\w+_texture)\.\w+\.mean", NAMES[i])]
    np.testing.assert_allclose(first[means], second[means], rtol=0.05)
    groups = [NAMES.index(f"fedeg.{reach}um.groups.count") for reach in (25, 50)]
    np.testing.assert_allclose(first[groups], second[groups], rtol=0.05)


def test_a_tile_that_overhangs_a_small_image_counts_only_its_tissue(slide):
    (small,), (large,) = describe(slide, (0, 0), SIDE), describe(slide, (0, 0), 2 * SIDE, cover=0.25)
    other = [not name.startswith("fractal") for name in NAMES]
    assert np.isclose(small[other], large[other], equal_nan=True).all()


def test_an_unreadable_tile_is_a_row_of_nan(slide, monkeypatch):
    def read(x, *box, **options):
        if x > 400:
            raise UnreadableRegion("a corrupt tile")
        return type(slide).read(slide, x, *box, **options)

    monkeypatch.setattr(slide, "read", read)
    assert np.isnan(describe(slide, [(128, 0), (0, 0)], 128)).all(axis=1).tolist() == [True, False]


def test_no_tiles_and_no_nuclei(slide):
    assert describe(slide, [], 128).shape == (0, len(NAMES))
    assert describe(slide, (0, 0), 128, Nuclei.concatenate([]))[0, NAMES.index("density.nuclei")] == 0


def test_shape_and_texture_alone_on_small_patches(slide):
    found, everything = describe(slide, (64, 64), 64, families=FAMILIES[:3]), describe(slide, (64, 64), 64)
    np.testing.assert_array_equal(found, everything[:, :376])


def test_a_range_changes_only_the_diversity_of_its_attribute(slide):
    usual, narrow = (describe(slide, (0, 0), SIDE, ranges=ranges)[0] for ranges in (None, {"area": (10, 50)}))
    changed = np.array(NAMES)[~np.isclose(usual, narrow, equal_nan=True)]
    assert {tuple(name.split(".")[0:3:2]) for name in changed} == {("diversity", "area")}


def specks(count):
    points = np.random.default_rng(0).uniform(0, 2048, (count, 2)).astype(np.float32)
    return Nuclei(points, np.arange(count + 1), points, np.zeros(count, np.int8))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"families": ["shapes"]}, "Choose from: shape,"),
        ({"ranges": {"area": (5, 5)}}, "a lower and a higher"),
        ({"ranges": {"size": (1, 5)}}, "one of: area,"),
        ({"side": 5000}, "too large"),
        ({"nuclei": nuclei_of(RINGS[:1] * (MAX_CROWD + 1)), "side": SIDE}, "too many nuclei"),
        ({"nuclei": specks(MAX_NUCLEI + 1), "side": 512}, "too many nuclei"),
    ],
)
def test_refusals(slide, options, message):
    with pytest.raises(InputError, match=message):
        describe(slide, (0, 0), **{"side": 128} | options)


def test_real_nuclei_agree_with_scikit_image(real_data):
    image = sorted((real_data / "monuseg/train/images").iterdir())[0]
    label_file = real_data / f"monuseg/train/labels/{image.stem}.png"
    with open_slide(image, mpp=0.25) as slide:
        found = describe(slide, (0, 0), 250, import_nuclei(label_file, slide))[0]
        red = Stains().red(slide.read(0, 0, *slide.size, size=slide.size))
    regions = regionprops(imread(label_file), red, spacing=0.25)
    theirs = {"area": "area", "major_axis": "axis_major_length", "eccentricity": "eccentricity"}
    for ours, name in (theirs | {"intensity": "intensity_mean"}).items():
        expected = np.mean([region[name] for region in regions])
        assert found[NAMES.index(f"shape.{ours}.mean")] == pytest.approx(expected, rel=0.02)
