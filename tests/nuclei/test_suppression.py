from dataclasses import replace

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from nuclei.drawn import random_stars

from coverslip.nuclei import to_polygons
from coverslip.nuclei.stars import Decoding, decode


def plain_survivors(stars, max_overlap):
    polygons, kept = to_polygons(stars.outlines()), []
    for index in np.argsort(-stars.scores, kind="stable"):
        shared = shapely.area(shapely.intersection(polygons[kept], polygons[index]))
        if not (shared / np.minimum(shapely.area(polygons[kept]), polygons[index].area) > max_overlap).any():
            kept.append(index)
    return kept


@given(st.integers(0, 100), st.sampled_from([1, 30, 120, 100_000]), st.floats(0.01, 0.9), st.integers(0, 1000))
def test_agrees_with_shapely(count, extent, max_overlap, seed):
    stars = random_stars(count, extent, seed)
    assert stars.survivors(max_overlap).tolist() == plain_survivors(stars, max_overlap)


@pytest.mark.parametrize(("max_overlap", "survivors"), [(0.249, 1), (0.251, 2)])
def test_collinear_edges(max_overlap, survivors):
    diamonds = replace(random_stars(2, 1), points=np.array([[0.0, 0], [3, 3]]), rays=np.full((2, 4), 4.0))
    assert len(diamonds.survivors(max_overlap)) == survivors


def test_decoding_finds_one_nucleus_for_a_plateau_and_survives_negative_rays():
    output = np.full((20, 30, 36), -5, np.float32)
    output[4:6, 10:12] = [3] + [6] * 32 + [0, 0, 1]
    output[15, 20, 0] = 2
    stars = decode(output, Decoding(0.5))
    assert stars.points.tolist() == [[21, 9], [41, 31]]
    assert stars.types[0] == 2
    assert shapely.is_valid(to_polygons(stars.outlines())).all()
