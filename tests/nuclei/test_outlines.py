import numpy as np
import pytest
import shapely
from nuclei.drawn import random_stars

from coverslip.nuclei import Nuclei, epithelium_mask, paint_labels, to_polygons
from coverslip.nuclei.polygons import from_polygons
from coverslip.nuclei.scoring import Matches, match_centres, match_outlines


@pytest.mark.parametrize(("origin", "scale"), [((0, 0), 1), ((20.3, -7.9), 0.37), ((150_000, 90_000), 2.1)])
def test_painting_agrees_with_shapely(origin, scale):
    nuclei = random_stars(60, 100).placed(np.subtract(origin, 10.123), 1).outlines()
    x, y = np.meshgrid(origin[0] + (np.arange(70) + 0.5) * scale, origin[1] + (np.arange(50) + 0.5) * scale)
    inside = shapely.contains_xy(to_polygons(nuclei)[:, None, None], x, y)
    distances = np.hypot(x - nuclei.centres[:, 0, None, None], y - nuclei.centres[:, 1, None, None])
    expected = np.where(inside.any(axis=0), np.where(inside, distances, np.inf).argmin(axis=0) + 1, 0)
    assert (inside.sum(axis=0) > 1).any()
    np.testing.assert_array_equal(paint_labels(nuclei, origin=origin, scale=scale, shape=(50, 70)), expected)


def test_centres_are_centroids():
    nuclei = random_stars(50, 100).outlines()
    expected = shapely.get_coordinates(shapely.centroid(to_polygons(nuclei)))
    np.testing.assert_allclose(nuclei.centres, expected, atol=1e-4)


def test_take_and_concatenate_keep_rings_of_any_length():
    polygons = np.array([shapely.Point(10 * k, 0).buffer(3, quad_segs=k) for k in range(1, 5)])
    nuclei = from_polygons(polygons, np.array([0, 1, 2, -1], np.int8))
    joined = Nuclei.concatenate([nuclei.take([3, 0]), nuclei.take([]), nuclei.take(nuclei.types == 2)])
    assert shapely.equals_exact(to_polygons(joined), polygons[[3, 0, 2]], 1e-5).all()
    assert joined.types.tolist() == [-1, 0, 2]
    assert not paint_labels(Nuclei.concatenate([]), origin=(0, 0), scale=1, shape=(4, 4)).any()


@pytest.mark.parametrize("mpp", [0.25, 0.5])
def test_epithelium_follows_the_majority_and_ignores_lymphocytes(mpp):
    x, y = (axis.ravel() for axis in np.meshgrid(np.arange(5, 200, 10.0), np.arange(5, 100, 10.0)))
    types = np.where(x < 100, 1, 2).astype(np.int8)
    types[(x == 45) & (y == 45)], types[(x == 25) & (y == 65)], types[(x == 155) & (y == 45)] = 0, 2, 1
    nuclei = from_polygons(shapely.buffer(shapely.points(x / mpp, y / mpp), 3 / mpp), types)
    mask = epithelium_mask(nuclei, mpp=mpp, origin=(10 / mpp, 0), scale=1 / mpp, shape=(150, 190))
    assert mask[:100, :85].all()
    assert not mask[:, 95:].any()
    assert not mask[125:].any()


def test_outline_scores_of_a_worked_case():
    annotated = np.array([[1, 1, 1, 1, 0, 5, 5, 0, 7, 0]])
    found = np.array([[2, 2, 2, 0, 0, 1, 0, 0, 0, 0]])  # IoU 3/4, exactly 1/2, and a miss
    matches = match_outlines(annotated, found)
    assert matches == Matches(3, 2, 1, 0.75)
    assert (matches.f1, matches.panoptic_quality) == (0.4, 0.3)


def test_centres_pair_one_to_one():
    annotated = np.array([[0.0, 0], [4, 0], [50, 0]])
    assert match_centres(annotated, np.array([[1.0, 0], [-2.5, 0], [50, 0], [51, 0]]), 3) == Matches(3, 4, 3)
    assert match_centres(annotated, np.empty((0, 2)), 3).f1 == 0
