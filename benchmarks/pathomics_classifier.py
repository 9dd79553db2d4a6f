"""Fits the built-in seven-feature cell classifier on BRCA-M2C's training split, and scores it.

COVERSLIP_DATA=... python benchmarks/pathomics_classifier.py [--save] [--test]

Outlines come from the built-in nuclei model, and each takes the type of an annotated centre within 3 µm, one to one.
The kernel's width and the cost are chosen by five folds of patients. No patient of a test split is used for either.
"""

import argparse
import itertools
import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from nuclei_data import write_tables
from scipy.spatial import KDTree
from shapely import MultiPolygon, box
from sklearn.metrics import f1_score
from sklearn.model_selection import GroupKFold

from coverslip.nuclei import CELL_TYPES, load_model, segment_slide
from coverslip.nuclei.scoring import MATCH_RADIUS_UM
from coverslip.pathomics.cell_filter import measure_cells
from coverslip.pathomics.classifier import BUILT_IN, built_in_classifier, fit_classifier
from coverslip.slides import open_slide
from coverslip.tissue import tile_grid
from coverslip.tissue.stain import estimate_stains

SETTINGS = [{"gamma": gamma, "cost": cost} for gamma, cost in itertools.product((0.03, 0.1, 0.3), (0.1, 1))]


def typed_cells(images, folder):
    """Features, annotated types and patients, where a nucleus and an annotated centre are each other's nearest."""
    model, parts = load_model(), []
    for row in images[images.set == "brca_m2c"].itertuples():
        points = pd.read_csv(folder / row.points)
        with open_slide(row.image, mpp=row.mpp) as slide:
            tissue = MultiPolygon([box(0, 0, *slide.size)])
            nuclei = segment_slide(slide, tissue, model)
            stains = estimate_stains(slide, tile_grid(tissue, side=128, mpp=slide.mpp))
            features = measure_cells(slide, nuclei, stains=stains)
        distance, nucleus = KDTree(nuclei.centres).query(points[["x", "y"]])
        mutual = KDTree(points[["x", "y"]]).query(nuclei.centres)[1][nucleus] == points.index
        paired = mutual & (distance * row.mpp <= MATCH_RADIUS_UM)
        types = points.type[paired].map(CELL_TYPES.index).to_numpy(int)
        parts.append((features[nucleus[paired]], types, np.full(len(types), row.case_id)))
    return [np.concatenate(part) for part in zip(*parts, strict=True)]


def f1_by_type(annotated, predicted):
    scores = pd.Series(f1_score(annotated, predicted, labels=range(3), average=None), CELL_TYPES)
    return {**scores, "mean": scores.mean()}


def cross_validate(features, types, patients, setting):
    predicted = np.empty_like(types)
    for fitted, held_out in GroupKFold(5).split(features, groups=patients):
        predicted[held_out] = fit_classifier(features[fitted], types[fitted], **setting).predict(features[held_out])
    return setting | f1_by_type(types, predicted)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--save", action="store_true", help="fit, and replace the built-in classifier")
    parser.add_argument("--test", action="store_true", help="score the built-in classifier on the test split")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        train, test = write_tables(Path(os.environ["COVERSLIP_DATA"]), Path(scratch))
        if options.save or not options.test:
            features, types, patients = typed_cells(train[train.split == "train"], Path(scratch))
            folds = pd.DataFrame([cross_validate(features, types, patients, setting) for setting in SETTINGS])
            print(f"{len(types):,} nuclei of {len(set(patients))} patients; F1 across folds\n{folds.round(3)}")
        if options.save:
            fit_classifier(features, types, **SETTINGS[folds["mean"].idxmax()]).save(BUILT_IN)
        if options.test:
            features, types, patients = typed_cells(test, Path(scratch))
            scores = pd.Series(f1_by_type(types, built_in_classifier().predict(features)))
            print(f"{len(types):,} nuclei of {len(set(patients))} test patients; F1\n{scores.round(3).to_string()}")
