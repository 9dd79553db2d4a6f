import numpy as np
import pytest
import shapely
from pathomics.scenes import ellipse, nuclei_of, painted, slide_of, stained
from scipy.stats import entropy
from skimage.measure import regionprops
from sklearn.svm import SVC

from coverslip.errors import InputError
from coverslip.nuclei import Nuclei
from coverslip.pathomics import classify_cells, filter_cells
from coverslip.pathomics.cell_filter import measure_cells
from coverslip.pathomics.classifier import CellClassifier, fit_classifier
from coverslip.tissue.stain import Stains

LYMPHOCYTE, EPITHELIAL, STROMAL = range(3)


def test_a_supplied_mask_keeps_what_is_inside_it_but_for_lymphocytes():
    nuclei = nuclei_of([ellipse(x, 50, 3) for x in (10, 20, 30, 50, 120)], 0.5, np.array([0, 1, 2, 1, 1]))
    mask = shapely.MultiPolygon([shapely.box(0, 0, 200, 200) - shapely.box(90, 90, 110, 110)])
    assert filter_cells(nuclei, mpp=0.5, epithelium=mask).centres[:, 0].tolist() == [40, 60]
    assert len(filter_cells(nuclei, mpp=0.5, epithelium=shapely.MultiPolygon())) == 0


@pytest.mark.parametrize("start", [20, 5090])
def test_without_a_mask_the_neighbours_say_where_epithelium_is(start):
    patch = 8 * np.argwhere(np.ones((7, 7))) + start
    nest, stroma = np.full(49, EPITHELIAL), np.full(49, STROMAL)
    nest[[10, 24]], stroma[24] = (LYMPHOCYTE, STROMAL), EPITHELIAL
    nuclei = nuclei_of([ellipse(*centre, 3) for centre in (*patch, *patch + 200)], 0.25, np.r_[nest, stroma])
    np.testing.assert_array_equal(filter_cells(nuclei, mpp=0.25).centres, np.delete(nuclei.centres[:49], 10, axis=0))


def test_no_nuclei_pass_and_untyped_nuclei_are_refused():
    assert len(filter_cells(Nuclei.concatenate([]), mpp=0.25)) == 0
    with pytest.raises(InputError, match="classify_cells"):
        filter_cells(nuclei_of([ellipse(9, 9, 3)], types=-1), mpp=0.25)


def test_the_seven_features_agree_with_scikit_image(tmp_path):
    rings = [ellipse(20, 20, 8, 5, 30, 64), ellipse(45, 40, 9, 4, 100, 64)]
    rgb, stains = stained(rings, 64), Stains(maxima=(1.5, 1.2))
    with slide_of(rgb, tmp_path / "slide.png") as slide:
        found = measure_cells(slide, nuclei_of(rings, slide.mpp), stains=stains)
    for row, region in zip(found, regionprops(painted(rings, 64)), strict=True):
        pixels = stains.normalise(rgb)[tuple(region.coords.T)]
        red, grey = pixels[:, 0], np.rint(pixels @ (0.299, 0.587, 0.114))
        shape = [region.area / 16, region.eccentricity, region.axis_major_length / region.axis_minor_length]
        assert row[:3] == pytest.approx(shape, rel=0.01)
        bits = entropy(np.histogram(red, 10, (0, 255))[0], base=2)
        assert row[3:] == pytest.approx([np.median(red), bits, grey.min(), grey.max()])


def test_a_saved_classifier_predicts_as_a_full_support_vector_machine_does(tmp_path):
    features = np.random.default_rng(0).normal(10, 1, (1500, 7))
    types = np.digitize(np.hypot(features[:, 3] - 10, features[:, 5] - 10), (0.9, 1.5))
    fit_classifier(features[:1000], types[:1000], cost=10).save(tmp_path / "classifier.json")
    classifier, full = (
        CellClassifier.load(tmp_path / "classifier.json"),
        SVC(C=10).fit(features[:1000] - 10, types[:1000]),
    )
    accuracy = np.mean(classifier.predict(features[1000:]) == types[1000:])
    assert accuracy > full.score(features[1000:] - 10, types[1000:]) - 0.1 > 0.7
    assert classifier.predict(np.full((1, 7), np.nan)).tolist() == [-1]
    with pytest.raises(InputError, match="all three types"):
        fit_classifier(features, types % 2)


def test_the_built_in_classifier_types_textbook_cells_and_keeps_known_types(tmp_path):
    rings = [ellipse(15, 15, 2.7, 2.6), ellipse(40, 20, 6, 5), ellipse(30, 50, 7, 1.6, 20), ellipse(55, 55, 2.7, 2.6)]
    labels, rng = painted(rings, 64), np.random.default_rng(0)
    colours = np.array([(225, 175, 205), (60, 35, 100), (140, 100, 165), (125, 85, 150), (60, 35, 100)])
    rgb = (colours[labels] + rng.normal(0, 10, (*labels.shape, 1))).clip(0, 255).astype(np.uint8)
    with slide_of(rgb, tmp_path / "slide.png") as slide:
        nuclei = nuclei_of(rings, slide.mpp, np.array([-1, -1, -1, STROMAL]))
        typed, retyped = (classify_cells(slide, nuclei, stains=Stains(), retype=flag).types for flag in (False, True))
    assert typed.tolist() == [LYMPHOCYTE, EPITHELIAL, STROMAL, STROMAL]
    assert retyped.tolist() == [LYMPHOCYTE, EPITHELIAL, STROMAL, LYMPHOCYTE]
