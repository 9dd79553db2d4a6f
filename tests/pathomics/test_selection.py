import numpy as np
import pytest
from scipy.stats import gaussian_kde, zscore
from sklearn.decomposition import PCA

from coverslip.pathomics import representative_tiles, slide_vector

pytestmark = pytest.mark.filterwarnings("error")


def features(tiles, width=60):
    rng = np.random.default_rng(0)
    values = rng.gamma(2, size=(tiles, 4)) * (4, 3, 2, 1) @ rng.normal(size=(4, width)) + rng.normal(
        size=(tiles, width)
    )
    return (values * 10 ** rng.uniform(-25, 25, width)).astype(np.float32)


@pytest.mark.parametrize(("tiles", "kept"), [(0, 0), (1, 1), (9, 9), (10, 4), (19, 8), (20, 6), (49, 15), (50, 10)])
def test_the_share_kept_depends_on_the_number_of_tiles(tiles, kept):
    assert len(representative_tiles(features(tiles))) == kept


@pytest.mark.parametrize(("tiles", "width", "kept"), [(30, 60, 9), (300, 60, 60), (100, 900, 20), (100, 5, 20)])
def test_agrees_with_scikit_learn_and_scipy(tiles, width, kept):
    values = features(tiles, width)
    scores = PCA(2, svd_solver="full").fit_transform(zscore(values.astype(float))).T
    expected = np.sort(np.argsort(-gaussian_kde(scores)(scores))[:kept])
    unusable = np.ones((tiles, 3), np.float32)
    unusable[0, 1], unusable[1, 2] = np.nan, np.inf
    np.testing.assert_array_equal(representative_tiles(np.hstack([values, unusable])), expected)


def test_unreadable_and_nearly_empty_tiles_take_no_part():
    values, blank = features(100), np.full((5, 60), np.nan, np.float32)
    blank[:3, :4] = 0
    np.testing.assert_array_equal(representative_tiles(np.vstack([blank, values])), representative_tiles(values) + 5)


def test_tiles_that_differ_in_one_direction_or_not_at_all():
    line = np.linspace(-1, 1, 100, dtype=np.float32)[:, None] ** 3 * np.ones(50, np.float32)
    assert representative_tiles(line).tolist() == list(range(40, 60))
    assert len(representative_tiles(np.ones((60, 50), np.float32))) == 60


def test_the_slide_vector_is_a_mean_over_the_tiles_that_define_each_feature():
    values = np.array([[1, np.nan, np.nan], [3, 5, np.nan]], np.float32)
    np.testing.assert_array_equal(slide_vector(values, representative=False), [2, 5, np.nan])
    assert np.isnan(slide_vector(values[:0], representative=True)).all()
    values = abs(features(600))
    np.testing.assert_allclose(slide_vector(values, representative=False), values.mean(axis=0), rtol=1e-5)
    chosen = values[representative_tiles(values)]
    np.testing.assert_allclose(slide_vector(values, representative=True), chosen.mean(axis=0), rtol=1e-5)
