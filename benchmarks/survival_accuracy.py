"""The default recipe beside the paper's ABMIL on the same folds, on TCGA cohorts of HIPT embeddings.

Each cohort is a folder with `bags/` and `clinical.csv` (case_id, slide_id, age, stage, days, vital_status).
"""

import argparse
import tempfile
import time
from pathlib import Path

import pandas as pd

import coverslip

STUDY = """out = "out"
seed = {seed}
[cohort]
table = '{folder}/clinical.csv'
features = {{ hipt = '{folder}/bags' }}
patient = "case_id"
slide = "slide_id"
covariates = ["age", "stage"]
[outcome]
time = "days"
event = "vital_status"
event_value = "Dead"
"""
VARIANTS = {"default": "", "unguided": "[training]\nguided = false", "abmil": '[models]\nheads = "abmil"'}


def one_run(folder, seed, variant):
    with tempfile.TemporaryDirectory() as scratch:
        study = Path(scratch, "study.toml")
        study.write_text(STUDY.format(folder=folder.absolute(), seed=seed) + VARIANTS[variant])
        began = time.perf_counter()
        metrics = coverslip.run(study).metrics.query("metric == 'c_index'").set_index("model")["value"]
    found = {**metrics[["slides", "slides+clinical", "clinical"]], "seconds": time.perf_counter() - began}
    print(variant, folder.name, seed, *(f"{value:.4f}" for value in found.values()), flush=True)
    return {"variant": variant, "cohort": folder.name} | found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohorts", type=Path, nargs="+")
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    given = parser.parse_args()
    runs = pd.DataFrame(
        one_run(folder, seed, own) for own in given.variants for seed in range(3) for folder in given.cohorts
    )
    table = runs.groupby(["variant", "cohort"], sort=False).mean().stack().unstack("cohort")
    print(table.assign(mean=table.mean(axis=1)).round(4).to_string())
