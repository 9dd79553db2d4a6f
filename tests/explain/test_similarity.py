import numpy as np
import pytest
import shapely

from coverslip.explain.similarity import chosen_features, named_regions, region_means, similarity
from coverslip.pathomics import feature_names
from coverslip.pathomics.patches import PATCH_FAMILIES
from coverslip.slides.annotations import Outline
from coverslip.store.maps import TileMap

NAMES = feature_names(PATCH_FAMILIES)


def test_each_class_names_the_feature_that_marks_it_but_never_an_orientation():
    patients = np.repeat(np.arange(6), 40)
    labels, patches = patients % 3, np.random.default_rng(0).normal(size=(240, len(NAMES))).astype(np.float32)
    marks = ["shape.area.sd", "shape.hu_2.mean", "nuclear_texture.energy.mean"]
    for label, name in [*enumerate(marks), (0, "shape.orientation.mean")]:
        patches[labels == label, NAMES.index(name)] += 3
    chosen = [NAMES[column] for column in chosen_features(patches, labels, patients)]
    assert len(set(chosen)) == 10
    assert set(marks) <= set(chosen)
    assert "shape.orientation.mean" not in chosen
    assert chosen_features(patches[:160], labels[:160], patients[:160]) is None


def test_similarity_is_one_over_one_plus_the_distance_in_sds():
    patches = np.array([[1, 5, 9], [3, 25, 0], [np.nan, 35, 0], [np.nan, np.nan, 0]])
    found = similarity(patches, np.array([1, 5, 0]), np.array([1 / 2, 1 / 20, 0]))
    np.testing.assert_allclose(found, [1, 1 / 2, 1 / 2.5, np.nan])


def test_regions_are_named_as_drawn_and_averaged_by_patch_centres():
    names = [("Tumor",), ("Tumor",), ("Tumor: Poor", "Tumor", "Poor", "left"), ()]
    regions = named_regions([Outline(shapely.box(10 * at, 0, 10 * at + 8, 8), own) for at, own in enumerate(names)])
    assert list(regions) == ["Tumor", "Tumor: Poor: left", "Outline 4"]
    tile_map = TileMap("", np.c_[np.arange(5) * 10, np.zeros(5)], 10, np.array([1, 2, 7, np.nan, 9]))
    counts, means = region_means(tile_map, list(regions.values()))
    assert counts.tolist() == [2, 1, 0, 1]
    assert means.tolist() == pytest.approx([1.5, 7, np.nan, 9], nan_ok=True)
