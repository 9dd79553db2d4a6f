"""The default recipe beside the paper's ABMIL on the same folds, on TCGA's HIPT embeddings, over three seeds."""

import tempfile
import time
from pathlib import Path

import pandas as pd
from measuring import figure
from sources import tcga

import coverslip

COHORTS = ("BLCA", "LUAD", "BRCA", "KIRC", "STAD", "COADREAD")
SURVIVAL = 'covariates = ["age", "stage"]\n[outcome]\ntime = "days"\nevent = "vital_status"\nevent_value = "Dead"\n'
VARIANTS = {"default": "", "unguided": "[training]\nguided = false", "abmil": '[models]\nheads = "abmil"'}


def run_study(text):
    """Its cross-validated metrics by model and metric, and its seconds."""
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "study.toml").write_text(f'out = "out"\n{text}')
        began = time.perf_counter()
        metrics = coverslip.run(Path(scratch, "study.toml")).metrics
    return metrics.query("set == 'cv'").set_index(["model", "metric"]), time.perf_counter() - began


def run_tcga(folder, seed, rest):
    cohort = f"table = '{folder}/clinical.csv'\nfeatures = {{ hipt = '{folder}/bags' }}"
    return run_study(f'seed = {seed}\n[cohort]\n{cohort}\npatient = "case_id"\nslide = "slide_id"\n{rest}')


def one_run(variant, cohort, seed):
    metrics, seconds = run_tcga(tcga(cohort), seed, SURVIVAL + VARIANTS[variant])
    return {"variant": variant, "cohort": cohort, "seconds": seconds, **metrics["value"].xs("c_index", level="metric")}


if __name__ == "__main__":
    runs = pd.DataFrame(one_run(own, cohort, seed) for own in VARIANTS for cohort in COHORTS for seed in range(3))
    means = runs.groupby(["variant", "cohort"]).mean()
    default, unguided, abmil = (means.loc[name] for name in VARIANTS)
    for name, rows in {**{own: [own] for own in COHORTS}, "the mean of the six": list(COHORTS)}.items():
        ours, theirs = default.loc[rows].mean(), abmil.loc[rows, "slides"].mean()
        figure(
            f"C-index of `slides`, {name}",
            f"{ours['slides']:.3f}, in {ours['seconds']:.0f} s",
            f"The paper's ABMIL, stopped on an inner split: {theirs:.3f}",
        )
    both, clinical = "slides+clinical", f"`clinical`: {default['clinical'].mean():.3f}"
    figure("The same for `slides+clinical`", f"{default[both].mean():.3f}", clinical)
    figure("Both with `guided = false`", f"{unguided['slides'].mean():.3f} and {unguided[both].mean():.3f}")
