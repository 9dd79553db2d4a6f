"""Tiles that segmentation errors and other tools produce."""

import numpy as np
import pytest
from pathomics.scenes import described, ellipse, random_rings, tile_of

from coverslip.pathomics import describe_tile

pytestmark = pytest.mark.filterwarnings("error")
rng = np.random.default_rng(0)
NO_AREA = [
    np.array(ring, float) for ring in ([(5, 5)], [(9, 9), (12, 12)], [(20, 20), (22, 22), (24, 24)], [(7, 7)] * 5)
]
CASES = {
    "one": [ellipse(30, 30, 4, 3)],
    "crowded": random_rings(rng, 900, 64),
    "smaller than a pixel": [ellipse(*centre, 0.05) for centre in rng.uniform(0, 64, (40, 2))],
    "one pixel": [ellipse(*centre + 0.125, 0.1) for centre in rng.integers(0, 64, (40, 2))],
    "identical": [ellipse(30, 30, 4, 3)] * 70,
    "nested": [ellipse(30 + r / 100, 30, r) for r in range(1, 25)],
    "on the edge": [ellipse(x, y, 5, 3) for x in (-1, 0.2, 32, 63.9) for y in (0, 64, 70)],
    "larger than the picture": [ellipse(30, 30, 300), ellipse(10, 10, 3)],
    "collinear": [ellipse(3 + 2 * i, 3 + 2 * i, 1 + (i % 7) / 2) for i in range(30)],
    "on a circle": [ellipse(*centre, 1 + i / 9) for i, centre in enumerate(ellipse(32, 32, 28, vertices=30))],
    "on a grid": [ellipse(*6 * centre + 3, rng.uniform(1, 4)) for centre in np.argwhere(np.ones((10, 10)))],
    "self-crossing": [rng.uniform(0, 9, (12, 2)) + centre for centre in rng.uniform(0, 55, (60, 2))],
    "repeated vertices": [ring.repeat(2, axis=0) for ring in random_rings(rng, 30, 64)],
    "no area": [*NO_AREA, ellipse(40, 40, 3)],
}


@pytest.mark.parametrize("name", CASES)
def test_hard_tiles_are_counted_and_measured(name):
    found = described(tile_of(CASES[name]))
    assert not np.isinf(list(found.values())).any()
    assert found["density.nuclei"] == pytest.approx(len(CASES[name]) / 0.064**2)
    assert found["shape.area.mean"] > 0


def test_an_empty_tile_has_densities_of_zero_and_nothing_else():
    defined = {name: value for name, value in described(tile_of([])).items() if not np.isnan(value)}
    assert defined == {f"density.{name}": 0 for name in ("nuclei", "lymphocyte", "epithelial", "stromal")}


def test_outlines_with_no_area_leave_the_shape_features_alone():
    rings = [ellipse(40, 40, 3, 2), ellipse(50, 50, 4, 3)]
    alone, among = (described(tile_of(given), ["shape"]) for given in (rings, rings + NO_AREA))
    names = [name for name in alone if "intensity" not in name and "saliency" not in name]
    np.testing.assert_array_equal([alone[name] for name in names], [among[name] for name in names])


def test_a_nucleus_with_no_cytoplasm_is_left_out_of_the_cytoplasms_texture():
    rings = [ellipse(x, 30, 4) for x in range(8, 60, 12)]
    tile = tile_of(rings)
    labels = tile.labels.copy()
    labels[118:122, 30:34] = 6  # wholly within the first
    crowded = tile_of([*rings, ellipse(8, 30, 0.5)], labels=labels, grey=tile.grey)
    expected = describe_tile(tile, ["cytoplasm_texture"])
    assert np.isfinite(expected).all()
    np.testing.assert_array_equal(describe_tile(crowded, ["cytoplasm_texture"]), expected)


def test_three_nuclei_are_too_few_for_texture_and_graphs():
    families = ["nuclear_texture", "cytoplasm_texture", "cluster_graph", "fedeg", "diversity", "run_length"]
    assert np.isnan(describe_tile(tile_of([ellipse(x, 30, 2) for x in (20, 25, 30)]), families)).all()
