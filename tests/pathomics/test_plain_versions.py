"""Every feature of every family, by name, against its slow and literal version."""

import numpy as np
import pytest
import shapely
from pathomics import plain_graphs, plain_nuclei
from pathomics.plain_nuclei import S6, around, prefixed, statistics, summary
from pathomics.scenes import described, random_rings, tile_of

from coverslip.pathomics import graphs, masks, polygons
from coverslip.pathomics.arrangement import arrangement, arrangement_terms
from coverslip.pathomics.clusters import find_clusters
from coverslip.pathomics.families.diversity import RANGES
from coverslip.pathomics.families.run_length import run_measures
from coverslip.pathomics.statistics import STATISTICS, summarise_groups

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
OWN, SIDE = 240, 260


@pytest.fixture(scope="module")
def rings():
    return random_rings(np.random.default_rng(3), OWN + 15, SIDE)


@pytest.fixture(scope="module")
def tile(rings):
    return tile_of(rings, SIDE, own=OWN, tissue_mm2=0.05)


@pytest.fixture(scope="module")
def attributes(rings, tile):
    return [
        plain_nuclei.attributes(rings[i], mask, red) for i, (mask, red) in enumerate(objects(tile.labels, tile.red))
    ]


def objects(labels, picture):
    for label in np.intersect1d(labels, np.arange(1, OWN + 1)):
        window = around(labels == label)
        yield labels[window] == label, picture[window]


def assert_agree(tile, family, expected, rtol=1e-5, atol=1e-9):
    found, expected = described(tile, [family]), prefixed(family, expected)
    assert found.keys() == expected.keys()
    same = np.isclose(list(found.values()), [expected[name] for name in found], rtol, atol, equal_nan=True)
    assert {name: (found[name], expected[name]) for name, agrees in zip(found, same, strict=True) if not agrees} == {}
    assert np.isfinite(list(found.values())).mean() > 0.4


def test_shape(rings, tile, attributes):
    contours = summary(
        [plain_nuclei.contour_measures(r) for r in rings[:OWN]], ("mean", "sd", "median", "min_over_max")
    )
    assert_agree(tile, "shape", summary(attributes, S6) | contours, rtol=2e-4, atol=0)


def test_nuclear_texture(tile):
    rows = [plain_nuclei.texture(*part) for part in objects(tile.labels, tile.grey)]
    assert_agree(tile, "nuclear_texture", summary(rows, S6, 4))


def test_cytoplasm_texture(tile):
    rings = plain_nuclei.ring_labels(tile.labels)
    np.testing.assert_array_equal(masks.ring_labels(tile.labels), rings)
    rows = [plain_nuclei.texture(*part) for part in objects(rings, tile.grey)]
    assert_agree(tile, "cytoplasm_texture", summary(rows, S6, 4))


def test_cluster_graph(tile, attributes):
    expected = {}
    for link, alpha in list(plain_graphs.ALPHAS.items())[:6]:
        clusters = [[attributes[i] for i in members] for members, _ in plain_graphs.clusters(tile.centres, alpha)]
        expected |= prefixed(link, summary([summary(cluster, S6[:4]) for cluster in clusters], S6, 4))
    assert_agree(tile, "cluster_graph", expected, rtol=2e-4, atol=2e-5)


def test_diversity(tile, attributes):
    expected, undefined = {}, dict.fromkeys(plain_nuclei.haralick(np.eye(2)), np.nan)
    for link, alpha in plain_graphs.ALPHAS.items():
        clusters = [members for members, _ in plain_graphs.clusters(tile.centres, alpha) if len(members) > 2]
        for name, limits in RANGES.items():
            rows = [plain_graphs.diversity([attributes[i][name] for i in members], limits) for members in clusters]
            expected |= prefixed(f"{link}.{name}", summary([undefined, *filter(None, rows)], S6, 4))
    assert_agree(tile, "diversity", expected)


def test_fedeg(rings, tile, attributes):
    nuclei = np.column_stack([tile.centres, [(row["area"], row["intensity"]) for row in attributes]])
    small, large = (plain_graphs.fedeg(nuclei, rings, reach, 0.05) for reach in (25, 50))
    assert_agree(tile, "fedeg", prefixed("25um", small) | prefixed("50um", large))


@pytest.mark.parametrize("corner", [(0, 0), (-40, 3), (2, -70)])
def test_fractal(rings, corner):
    tile = tile_of(rings, SIDE, own=30, corner=corner)
    x, y = (4 * (start + 100) + 2 for start in corner)
    mask = np.pad((tile.labels > 0) & (tile.labels <= 30), 400)[y::4, x::4][:SIDE, :SIDE]
    assert_agree(tile, "fractal", {f"{side}um": plain_graphs.box_dimension(mask, side) for side in (32, 64, 128, 256)})


def test_run_length(tile):
    expected = {}
    for link, alpha in plain_graphs.ALPHAS.items():
        rows = [plain_graphs.run_measures(joined) for _, joined in plain_graphs.clusters(tile.centres, alpha)]
        expected |= prefixed(link, summary(rows, S6, 4))
    assert_agree(tile, "run_length", expected)


def test_run_length_of_clusters_that_take_several_searches():
    centres = np.random.default_rng(0).uniform(0, 190, (400, 2))
    for found, alpha in zip(find_clusters(centres), plain_graphs.ALPHAS.values(), strict=True):
        expected = [
            list(plain_graphs.run_measures(joined).values()) for _, joined in plain_graphs.clusters(centres, alpha)
        ]
        np.testing.assert_allclose(run_measures(found).T, expected)


def test_statistics_of_groups_leave_out_nan():
    rng, offsets = np.random.default_rng(0), np.cumsum([0, 0, 1, 2, 3, 5, 24, 25, 90])
    values = np.where(rng.random((6, offsets[-1])) < 0.3, np.nan, rng.gamma(2, size=(6, offsets[-1])))
    for row, found in zip(values, summarise_groups(values, offsets, list(STATISTICS)), strict=True):
        expected = [list(statistics(group, STATISTICS).values()) for group in np.split(row, offsets[1:-1])]
        np.testing.assert_allclose(found.T, expected, atol=1e-12)


def test_nearest_neighbours():
    points = np.random.default_rng(0).uniform(0, 100, (300, 2)).round() + np.arange(300)[:, None] * (0, 1e-4)
    indices, distances = graphs.nearest(points, 30)
    apart = np.linalg.norm(points[:, None] - points, axis=2)
    np.testing.assert_allclose(distances, np.sort(apart)[:, 1:31])
    np.testing.assert_allclose(distances, np.take_along_axis(apart, indices, axis=1))


def test_overlaps_of_hulls_that_share_points_and_sides():
    rng = np.random.default_rng(0)
    sets = [rng.integers(0, 5, (rng.integers(1, 9), 2)) * 0.7 + 300 for _ in range(60)]
    hulls = polygons.convex_hulls(polygons.Polygons(np.concatenate(sets), np.cumsum([0, *map(len, sets)])))
    pairs = np.argwhere(np.ones((60, 60)))
    exact = shapely.convex_hull([shapely.multipoints(np.rint((points - 300) / 0.7)) for points in sets])
    expected = 0.49 * shapely.area(shapely.intersection(*exact[pairs].T))
    np.testing.assert_allclose(polygons.moments(polygons.overlaps(hulls, pairs)).signed_area, expected, atol=1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_arrangement_of_points_that_repeat_and_share_lines_and_circles(seed):
    points = np.random.default_rng(seed).integers(0, 9, (50, 2)) * 5.0
    expected = prefixed("x", plain_graphs.arrangement(points, 1.0))
    np.testing.assert_allclose(arrangement(points, 1.0), [expected[name] for name, _ in arrangement_terms("x", "")])
