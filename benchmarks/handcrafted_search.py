"""The site-of-origin paper's search: its CPU time beside plain SciPy and scikit-learn, and its AUC on pure noise.

`speed` times the learner's whole `fit` on one core, warm: the search, the families, the inner folds and the refit.
Its rows are simulated, or quarters of MoNuSeg's training images, which are correlated as real features are.
`noise` scores 100 patients in 5 outer folds, as a study does.
"""

import tempfile
import time
from pathlib import Path

import numpy as np
from measuring import figure

# isort: split
import plain_handcrafted
from cohorts import splits_of, training_of
from pathomic_cohorts import awkward_table, classes_of, handcrafted, samples_of
from sources import annotated_images

from coverslip.evaluation.cross_validation import cross_validate
from coverslip.learners.handcrafted.search import RECIPES, class_aucs, fit_recipes, repeated_splits
from coverslip.pathomics import describe_slide, dictionary
from coverslip.runtime.hardware import one_blas_thread


def real_table():
    from coverslip.nuclei import import_nuclei
    from coverslip.slides import open_slide
    from coverslip.tissue import Tiles
    from coverslip.tissue.stain import estimate_stains

    tiles, rows = Tiles(np.array([[0, 0], [500, 0], [0, 500], [500, 500]]), 500, np.ones(4, np.float32)), []
    for image, labels in annotated_images():
        with open_slide(image, mpp=0.25) as slide:
            nuclei = import_nuclei(labels, slide)
            rows.append(describe_slide(slide, tiles, nuclei, stains=estimate_stains(slide, tiles)))
    return np.concatenate(rows)


def plain_fold(table, labels, rows, held):
    from sklearn import discriminant_analysis, ensemble, impute, metrics, pipeline, preprocessing

    classifiers = [
        discriminant_analysis.LinearDiscriminantAnalysis(),
        discriminant_analysis.QuadraticDiscriminantAnalysis(reg_param=1e-3),
        ensemble.RandomForestClassifier(50, max_features=None, max_samples=2 / 3),
    ]
    chosen = plain_handcrafted.select(table[rows], labels[rows], 4)
    for label, columns in (pair for own in chosen.values() for pair in enumerate(own)):
        for classifier in classifiers:
            steps = pipeline.make_pipeline(impute.SimpleImputer(), preprocessing.MinMaxScaler(), classifier)
            steps.fit(table[np.ix_(rows, columns)], labels[rows] == label)
            metrics.roc_auc_score(labels[held] == label, steps.predict_proba(table[np.ix_(held, columns)])[:, 1])
    return chosen


def speed(kind, folder, table, per_patient, repeats=100, plain_folds=2):
    rng, patients = np.random.default_rng(0), np.arange(len(table)) // per_patient
    outcome = classes_of(patients % 4)
    training, model = training_of(samples_of(folder, table, patients), outcome), handcrafted(repeats)
    splits = repeated_splits(patients, outcome.labels, repeats, rng)[:plain_folds]
    ours = [list(fit_recipes(table, outcome, rows, RECIPES, rng)) for rows, _ in splits]
    began = time.process_time()
    folds = model.learner.fit(model, training).notes["folds"]
    seconds, began = time.process_time() - began, time.process_time()
    plain = [plain_fold(table, outcome.labels, *split) for split in splits]
    each = (time.process_time() - began) / len(splits)
    same = [
        np.array_equal(columns, expected[recipe.selector][label])
        for found, expected in zip(ours, plain, strict=True)
        for recipe, (chosen, _) in zip(RECIPES[::3], found[::3], strict=True)
        for label, columns in enumerate(chosen)
    ]
    figure(
        f"The handcrafted search: {len(table)} {kind} samples × {table.shape[1]:,} features, {folds} folds",
        f"{seconds:.0f} CPU s; {sum(same)} of {len(same)} top tens as in the plain one",
        f"SciPy and scikit-learn, from {len(splits)} folds: {each * folds:,.0f}",
        faster=each * folds / seconds,
    )


def noise(folder, cohorts=40):
    scored = []
    for seed in range(cohorts):
        table = np.random.default_rng(seed).normal(size=(100, len(dictionary())))
        samples, outcome = samples_of(folder / str(seed), table), classes_of(np.arange(100) % 4)
        splits = splits_of(samples, outcome, seed=seed)
        fitted = cross_validate([handcrafted(1)], samples, outcome, splits, seed=seed)
        folds = [(outcome.take(split.scored), fitted[split.name].columns["pathomics"]) for split in splits]
        scored.append(np.mean([class_aucs(own, outcome.target.chances(columns)) for own, columns in folds]))
    error = np.std(scored, ddof=1) / cohorts**0.5
    figure(f"Its AUC on noise, over {cohorts} cohorts of 100", f"{np.mean(scored):.3f}, SE {error:.3f}", "Chance: 0.5")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, one_blas_thread():
        speed("simulated", Path(scratch, "a"), awkward_table(121, len(dictionary()), np.random.default_rng(0)), 2)
        speed("real", Path(scratch, "b"), real_table(), 4)
        noise(Path(scratch))
