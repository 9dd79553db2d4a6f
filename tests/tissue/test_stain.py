import numpy as np
import pytest
import tifffile
from shapely import MultiPolygon, box

from coverslip.slides import open_slide
from coverslip.tissue import tile_grid
from coverslip.tissue.stain import estimate_stains, stains_of

TARGET = np.array([[0.5626, 0.7201, 0.4062], [0.2159, 0.8012, 0.5581]])
OTHER_LAB = np.array([[0.65, 0.70, 0.29], [0.30, 0.83, 0.47]])


def stained_with(vectors, strength=1.0, side=200):
    rng = np.random.default_rng(0)
    amounts = rng.uniform(0.3, 1.6, (side, side, 2)) * (rng.random((side, side, 2)) < 0.7)
    return (240 * np.exp(-strength * amounts @ vectors) - 1).round().astype(np.uint8)


def slow_normalise(stains, rgb):
    density = -np.log((rgb.reshape(-1, 3) + 1.0) / 240)
    amounts = np.linalg.lstsq(np.array([stains.haematoxylin, stains.eosin]).T, density.T, rcond=None)[0].T
    return (240 * np.exp(-(amounts * (1.9705, 1.0308) / stains.maxima) @ TARGET)).clip(0, 255).reshape(rgb.shape)


def test_known_stains_are_recovered():
    stains = stains_of(stained_with(OTHER_LAB))
    assert np.array([stains.haematoxylin, stains.eosin]) == pytest.approx(OTHER_LAB, abs=0.02)


def test_two_labs_agree_once_normalised():
    images = stained_with(OTHER_LAB, 0.8), stained_with(TARGET, 1.2)
    first, second = (stains_of(image).normalise(image).astype(int) for image in images)
    assert np.abs(first - second).mean() < 3 < np.abs(images[0].astype(int) - images[1]).mean() / 5


@pytest.mark.parametrize("shape", [(300, 200), (2, 5, 7), (1, 1), (2, 2), (1, 3), (0, 4), (1, 16_385)])
def test_the_fast_path_equals_the_definition(shape):
    stains, rgb = stains_of(stained_with(OTHER_LAB)), np.random.default_rng(1).integers(0, 256, (*shape, 3), np.uint8)
    expected = slow_normalise(stains, rgb)
    np.testing.assert_allclose(stains.normalise(rgb), expected, atol=0.51)
    np.testing.assert_allclose(stains.red(rgb), expected[..., 0], atol=0.51)


@pytest.mark.parametrize(
    "rgb",
    [np.full((99, 99, 3), 244, np.uint8), np.full((99, 99, 3), (150, 80, 160), np.uint8), stained_with(TARGET[[0, 0]])],
    ids=["blank", "flat", "one stain"],
)
def test_a_degenerate_slide_is_logged_and_left_alone(rgb, caplog):
    stains = stains_of(rgb)
    assert stains.fallback in caplog.text
    assert np.array_equal(stains.normalise(rgb), rgb)
    assert np.array_equal(stains.red(rgb), rgb[..., 0])


def test_a_slide_smaller_than_its_tile_gives_one_answer(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", stained_with(OTHER_LAB, side=400))
    with open_slide(tmp_path / "a.tif", mpp=0.5) as slide:
        tiles = tile_grid(MultiPolygon([box(0, 0, 400, 400)]), side=512, mpp=0.5)
        stains = estimate_stains(slide, tiles)
        assert estimate_stains(slide, tiles.take(slice(0))).fallback
        assert stains == estimate_stains(slide, tiles)
    assert stains.eosin == pytest.approx(OTHER_LAB[1], abs=0.02)
