import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from viewer.results import MARKER, SIDE, centre_of, marker_map

from coverslip.explain.painting import Frame, colour_scale, paint_squares, picture
from coverslip.slides import open_slide
from coverslip.store.maps import TileMap


@given(st.integers(0, 1000), st.floats(0.3, 9))
def test_a_pixel_has_the_mean_of_the_squares_over_its_centre(seed, scale):
    rng = np.random.default_rng(seed)
    coords, side, shades = rng.integers(-40, 200, (25, 2)), rng.uniform(10, 60), rng.integers(0, 256, 25, np.uint8)
    frame = Frame(*rng.uniform(-20, 20, 2), scale, 31, 23)
    centres = np.stack(np.meshgrid(np.arange(31), np.arange(23)), axis=-1)[:, :, None] + 0.5
    offsets = frame[:2] + centres * scale - coords
    over = ((offsets >= 0) & (offsets < side)).all(axis=-1) & (shades > 0)
    expected = (over * shades).sum(axis=-1) / over.sum(axis=-1).clip(1)
    np.testing.assert_allclose(paint_squares(coords, side, shades, frame), expected, atol=0.5)


def test_a_square_smaller_than_a_pixel_is_still_seen():
    painted = paint_squares(np.array([(310, 520)]), 5, np.array([7], np.uint8), Frame(0, 0, 100, 8, 8))
    assert np.argwhere(painted).tolist() == [[5, 3]]


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("values", [[], [np.nan], [0, 0], [1e30] * 2, [-np.inf, 1, np.inf], [0] * 999 + [1e-30]])
def test_any_values_have_a_scale_that_keeps_their_order(values, signed):
    values = np.array(values, np.float32)
    scale = colour_scale(TileMap("", np.zeros((len(values), 2)), 1, values, signed))
    shades = scale.shades(values).astype(int)
    assert scale.low < scale.high
    assert ((shades == 0) == np.isnan(values)).all()
    assert (np.diff(shades) >= 0).all()
    assert len(set(shades)) >= min(2, len(set(values.tolist())))


def test_zero_is_neutral_in_a_signed_map():
    values = np.array([-1, 0, 50.0])
    scale = colour_scale(TileMap("", np.zeros((3, 2)), 1, values, signed=True))
    below, zero, above = scale.colours[scale.shades(values) - 1].astype(int)
    assert (below[2] > below[0], np.ptp(zero), above[0] > above[2]) == (True, 0, True)


def test_the_marker_and_its_square_coincide_in_the_picture(results, corner):
    with open_slide(results / "whole.svs") as slide:
        pixels, scale = picture(slide, marker_map(), longest=700).astype(int), slide.bounds[2] / 700
    assert pixels.shape[1] == 700
    expected = (MARKER + SIDE / 2 - corner) / scale
    assert centre_of(pixels[..., 0] - pixels[..., 2] > 40) == pytest.approx(expected, abs=1)
    assert centre_of(pixels[..., 0] < 140) == pytest.approx(expected, abs=1)
