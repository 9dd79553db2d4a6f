"""The site-of-origin paper's search: its CPU time beside plain SciPy and scikit-learn, and its AUC on pure noise.

python benchmarks/handcrafted_search.py speed [--samples 121] [--repeats 100] [--plain-folds 3]
COVERSLIP_DATA=... python benchmarks/handcrafted_search.py speed --real
python benchmarks/handcrafted_search.py noise [--cohorts 20]

`speed` times the learner's whole `fit` on one core, warm: the search, the families, the inner folds and the refit.
`--real` takes its rows from quarters of MoNuSeg's training images, which are correlated as real features are.
`noise` scores 100 patients in 5 outer folds, as a study does.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import plain_handcrafted
from cohorts import splits_of, training_of
from pathomic_cohorts import awkward_table, classes_of, handcrafted, samples_of
from pathomics_speed import annotated_images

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


def speed(folder, table, per_patient, repeats, plain_folds):
    rng, patients = np.random.default_rng(0), np.arange(len(table)) // per_patient
    outcome = classes_of(patients % 4)
    training, model = training_of(samples_of(folder, table, patients), outcome), handcrafted(repeats)
    splits = repeated_splits(patients, outcome.labels, repeats, rng)[:plain_folds]
    ours = [list(fit_recipes(table, outcome, rows, RECIPES, rng)) for rows, _ in splits]
    began = time.process_time()
    folds = model.learner.fit(model, training).notes["folds"]
    print(f"{table.shape[0]} slides × {table.shape[1]} features, {folds} folds: {time.process_time() - began:.1f} s")
    began = time.process_time()
    plain = [plain_fold(table, outcome.labels, *split) for split in splits]
    each = (time.process_time() - began) / len(splits)
    print(f"Plain search alone, timed on {len(splits)} folds: {each:.1f} s a fold, so about {each * folds:.0f} s")
    same = [
        np.array_equal(columns, expected[recipe.selector][label])
        for found, expected in zip(ours, plain, strict=True)
        for recipe, (chosen, _) in zip(RECIPES[::3], found[::3], strict=True)
        for label, columns in enumerate(chosen)
    ]
    print(f"Top tens that equal the plain version's: {sum(same)} of {len(same)}")


def noise(folder, cohorts, repeats):
    scored, searched = [], []
    for seed in range(cohorts):
        table = np.random.default_rng(seed).normal(size=(100, len(dictionary())))
        samples, outcome = samples_of(folder / str(seed), table), classes_of(np.arange(100) % 4)
        splits = splits_of(samples, outcome, seed=seed)
        fitted = cross_validate([handcrafted(repeats)], samples, outcome, splits, seed=seed)
        folds = [(outcome.take(split.scored), fitted[split.name]["pathomics"]) for split in splits]
        scored.append(np.mean([class_aucs(own, outcome.target.chances(fold.columns)) for own, fold in folds]))
        searched += [max(np.mean(row["aucs"]) for row in fold.fit.notes["recipes"]) for _, fold in folds]
    print(f"AUC of {cohorts} cohorts: {np.mean(scored):.3f}, SE {np.std(scored, ddof=1) / cohorts**0.5:.3f}")
    print(f"The best recipe's AUC within the search, which is never a result: {np.mean(searched):.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["speed", "noise"])
    parser.add_argument("--samples", type=int, default=121)
    parser.add_argument("--real", action="store_true")
    parser.add_argument("--repeats", type=int, help="100 for speed, 1 for noise")
    parser.add_argument("--plain-folds", type=int, default=3)
    parser.add_argument("--cohorts", type=int, default=20)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, one_blas_thread():
        if given.what == "noise":
            noise(Path(scratch), given.cohorts, given.repeats or 1)
        elif given.real:
            speed(Path(scratch), real_table(), 4, given.repeats or 100, given.plain_folds)
        else:
            simulated = awkward_table(given.samples, len(dictionary()), np.random.default_rng(0))
            speed(Path(scratch), simulated, 2, given.repeats or 100, given.plain_folds)
