"""Answers from geometry, from hand calculation and from scikit-image."""

import numpy as np
import pytest
from pathomics.plain_nuclei import levels
from pathomics.scenes import described, ellipse, painted, random_rings, tile_of
from scipy import stats
from skimage.feature import graycomatrix, graycoprops
from skimage.measure import regionprops

from coverslip.pathomics.arrangement import arrangement, arrangement_terms
from coverslip.pathomics.attributes import ATTRIBUTES, attributes
from coverslip.pathomics.clusters import LINK_DISTANCES, Clusters, find_clusters
from coverslip.pathomics.contours import CONTOUR_MEASURES, contour_measures
from coverslip.pathomics.families.diversity import bins_of, cluster_diversity
from coverslip.pathomics.families.fractal import box_dimensions
from coverslip.pathomics.families.run_length import run_measures
from coverslip.pathomics.grouping import group_types
from coverslip.pathomics.haralick import MEASURES, haralick, texture
from coverslip.pathomics.masks import masks_of, ring_labels
from coverslip.pathomics.statistics import S6, summarise

approx = pytest.approx


def named(terms, values):
    return dict(zip((term.name for term in terms), values, strict=True))


def assert_has(found, tolerance=1e-6, **expected):
    assert {name: found[name] for name in expected} == approx(expected, rel=tolerance, abs=tolerance, nan_ok=True)


def measured(ring, **changes):
    tile = tile_of([ring], **changes)
    return named(ATTRIBUTES, attributes(tile)[:, 0]) | named(CONTOUR_MEASURES, contour_measures(tile)[:, 0])


def test_disc():
    found = measured(ellipse(30, 30, 5, vertices=2048))
    assert_has(found, 1e-4, area=25 * np.pi, major_axis=10, minor_axis=10, diameter=10, perimeter=10 * np.pi)
    assert_has(found, 1e-4, eccentricity=0, orientation=np.nan, solidity=1, circularity=1, elliptical_deviation=0)
    assert_has(found, 1e-4, area_ratio=1, radius_ratio=1, radius_sd=0, radius_variance=0, smoothness=0)
    assert_has(found, 1e-4, compactness=4 * np.pi, hu_1=1 / (2 * np.pi), hu_2=0, hu_7=0)
    assert [value for name, value in found.items() if name.startswith("fourier")] == approx([0] * 10, abs=1e-9)


@pytest.mark.parametrize("degrees", [-60, 0, 30, 90])
def test_ellipse(degrees):
    found = measured(ellipse(30, 30, 8, 4, degrees, vertices=2048))
    assert_has(found, 1e-4, area_ratio=0.5, major_axis=16, minor_axis=8, eccentricity=0.75**0.5, orientation=degrees)
    assert_has(found, 1e-4, elliptical_deviation=0)


def test_shape_of_an_l():
    found = measured(np.array([(0, 0), (8, 0), (8, 4), (4, 4), (4, 8), (0, 8)]) + 20.0)
    assert_has(found, area=48, perimeter=32, solidity=48 / 56)


def test_contour_measures_ignore_position_rotation_direction_and_first_vertex():
    (ring,) = random_rings(np.random.default_rng(0), 1, 10)
    moved = np.roll(ring @ [[0.6, 0.8], [-0.8, 0.6]], 5, axis=0)[::-1] + 30
    np.testing.assert_allclose(*(contour_measures(tile_of([r])) for r in (ring, moved)), rtol=1e-7)


def test_a_flat_dark_nucleus_on_a_flat_ground():
    ring = ellipse(30, 30, 5)
    found = measured(ring, red=np.where(painted([ring], 64), 60, 200).astype(np.uint8))
    assert_has(found, intensity=60, intensity_sd=0, inner_intensity=60, outer_intensity=200, saliency=-140)


def test_shape_agrees_with_scikit_image_to_within_its_pixels():
    for ring in random_rings(np.random.default_rng(1), 6, 1):
        ring = 3 * ring + 30
        found, (region,) = measured(ring), regionprops(painted([ring], 64), spacing=0.25)
        assert_has(found, 0.005, area=region.area, eccentricity=region.eccentricity)
        assert_has(found, 0.001, hu_1=regionprops(painted([ring], 64))[0].moments_hu[0])
        assert_has(found, 0.005, major_axis=region.axis_major_length, minor_axis=region.axis_minor_length)
        assert_has(found, 0.03, solidity=region.solidity, diameter=region.equivalent_diameter_area)
        assert found["orientation"] % 180 == approx(np.degrees(region.orientation) + 90, abs=0.5)


def test_texture_agrees_with_scikit_image():
    tile = tile_of([ellipse(30, 30, 9, 5)])
    found, mask = named(MEASURES, texture(masks_of(tile.labels, 1), tile.grey)[:, 0]), tile.labels > 0
    matrix = graycomatrix(np.where(mask, levels(mask, tile.grey), 8), [1], [0], levels=9, symmetric=True)[:8, :8]
    theirs = {"difference_mean": "dissimilarity", "energy": "ASM", "level_mean": "mean"}
    theirs |= {name: name for name in ("contrast", "homogeneity", "correlation", "entropy")}
    assert_has(found, **{ours: graycoprops(matrix, name).item() for ours, name in theirs.items()})


@pytest.mark.parametrize("count", [1, 100_000])
def test_haralick_of_stripes(count):
    counts = np.zeros((1, 8, 8), int)
    counts[0, 0, 7] = counts[0, 7, 0] = count
    found = named(MEASURES, haralick(counts)[:, 0])
    assert_has(found, contrast=49, homogeneity=0.02, entropy=np.log(2), energy=0.5, correlation=-1)
    assert_has(found, information_1=-1, information_2=0.75**0.5)


def test_a_flat_object_has_no_correlation():
    found = named(MEASURES, texture(masks_of(np.ones((4, 4), np.int32), 1), np.full((4, 4), 9, np.uint8))[:, 0])
    assert_has(found, contrast=0, energy=1, entropy=0, correlation=np.nan, information_1=np.nan)


def test_touching_rings_stay_apart():
    labels = np.zeros((41, 60), np.int32)
    labels[20, 15], labels[20, 26] = 2, 1
    assert ring_labels(labels)[20, 4:38].tolist() == [0] + [2] * 10 + [0] + [2] * 5 + [1] * 5 + [0] + [1] * 10 + [0]


def test_statistics_agree_with_scipy():
    x = np.random.default_rng(0).gamma(2, size=50)
    expected = [x.mean(), np.median(x), stats.tstd(x), np.ptp(x), stats.kurtosis(x, fisher=False), stats.skew(x)]
    assert summarise(x, S6) == approx(expected)
    assert summarise(np.full(7, 0.1), S6) == approx([0.1, 0.1, 0, 0, np.nan, np.nan], nan_ok=True)


def test_link_distances():
    assert np.array(LINK_DISTANCES) * 4 == approx([69.1, 55.9, 46.2, 38.8, 33.1, 28.6, 25.0], abs=0.05)
    assert [len(found.members) for found in find_clusters(np.array([[0, 0], [6.25, 0]]))] == [2] * 6 + [0]


def test_cluster_graph_of_four_unequal_pairs():
    square = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) / 2
    rings = [square * side + (x + dx, y) for x in (10, 50) for y in (10, 50) for side, dx in ((2, 0), (4, 5))]
    found = described(tile_of(rings), ["cluster_graph"])
    means = [found[f"cluster_graph.7um.area.{inside}.mean"] for inside in ("mean", "median", "sd", "range")]
    assert means == approx([10, 10, 72**0.5, 12])
    assert np.isnan(list(described(tile_of(rings[:6]), ["cluster_graph"]).values())).all()


def test_diversity_of_three_bins_and_of_two():
    found = cluster_diversity(np.array([[0, 1, 2], [0, 1, 1]]), Clusters(np.arange(3), np.array([0, 3]), None))
    assert_has(named(MEASURES, found[0, :, 0]), contrast=4 / 3, energy=1 / 9, correlation=0)
    assert np.isnan(found[1]).all()


def test_the_upper_limit_falls_in_the_sixth_bin():
    values = np.tile([-5, 0, 1, 5.9, 6, 99], (20, 1))
    assert bins_of(values, {"area": (0, 6)})[0].tolist() == [0, 0, 1, 5, 5, 5]


def fedeg_of(rings):
    found = described(tile_of(rings, 200, red=np.full((800, 800), 90, np.uint8)), ["fedeg"])
    return (
        found["fedeg.25um.overlaps.count"],
        found["fedeg.25um.overlaps.per_group"],
        found["fedeg.25um.large_group_share"],
    )


def test_distant_blobs_are_groups_that_do_not_overlap():
    assert fedeg_of([ellipse(*centre, 2) for x in (30, 160) for centre in ellipse(x, 50, 6, vertices=6)]) == (0, 0, 1)


def test_interleaved_nuclei_of_two_sizes_are_two_groups_that_overlap():
    centres = ellipse(50, 50, 11, vertices=12)
    assert fedeg_of([ellipse(*centre, (1.5, 2.5)[i % 2]) for i, centre in enumerate(centres)]) == (1, 0.5, 1)


def test_group_types_are_ordered_by_area():
    modes = np.column_stack([np.zeros((6, 2)), [90, 10, 50, 11, 91, 12], np.full(6, 100)])
    assert group_types(modes).tolist() == [2, 0, 1, 0, 2, 0]


def arranged(points):
    with np.errstate(all="ignore"):
        values = arrangement(np.ascontiguousarray(points, float), 0.5)
    return {name[2:].replace(".", "_"): value for name, value in named(arrangement_terms("x", ""), values).items()}


def test_arrangement_of_a_square_grid():
    found = arranged(10 * np.argwhere(np.ones((6, 6))))
    assert_has(found, count=36, density=72, voronoi_total=1600, voronoi_area_mean=100, voronoi_area_disorder=0)
    assert_has(found, voronoi_side_mean=10, voronoi_chord_min_over_max=0.5**0.5, delaunay_area_mean=50)
    assert_has(found, tree_edge_mean=10, within_7p5um_mean=0, within_10um_mean=120 / 36)


def test_arrangement_of_a_line_and_of_too_few_points():
    assert_has(
        arranged(np.arange(9)[:, None] * (3, 4)), tree_edge_mean=5, voronoi_total=np.nan, delaunay_area_sd=np.nan
    )
    assert np.isnan(list(arranged(ellipse(0, 0, 9, vertices=8)).values())).all()


@pytest.mark.parametrize(("where", "dimension"), [(np.s_[:], 2), (np.s_[77], 1), (np.s_[5, 9], 0), (np.s_[:0], np.nan)])
def test_fractal_dimension(where, dimension):
    mask = np.zeros((512, 512), bool)
    mask[where] = True
    assert box_dimensions(mask) == approx([dimension] * 4, nan_ok=True)


def test_a_small_tile_has_only_the_first_fractal_dimension():
    assert box_dimensions(np.ones((64, 64), bool)) == approx([2, np.nan, np.nan, np.nan], nan_ok=True)


@pytest.mark.parametrize("n", [2, 5, 64, 65, 200])
def test_run_length_of_a_chain(n):
    chain = find_clusters(np.arange(n)[:, None] * (3.0, 4.0))[-1]
    assert run_measures(chain)[:, 0] == approx([1 / n**2, n**2, 1, 1 / n])


def test_run_length_of_a_triangle():
    assert run_measures(find_clusters(ellipse(9, 9, 2, vertices=3))[0])[:, 0] == approx([0.25, 4, 3, 1])


def test_densities_are_per_area_of_tissue():
    rings = [ellipse(10 * i, 30, 3) for i in range(1, 5)]
    found = described(tile_of(rings, types=np.array([0, 1, 1, 1]), tissue_mm2=0.002), ["density"])
    assert list(found.values()) == [2000, 500, 1500, 0, 0.25, 0.75, 0]
    untyped = described(tile_of(rings, types=np.full(4, -1), tissue_mm2=0.002), ["density"])
    assert list(untyped.values()) == approx([2000] + [np.nan] * 6, nan_ok=True)
