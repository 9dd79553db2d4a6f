"""Site of origin: the default recipe on TCGA's HIPT embeddings over three seeds, and the preset on MoNuSeg's pixels."""

import numpy as np
from measuring import figure
from sources import data, tcga
from survival_accuracy import run_study, run_tcga

SITES = {
    "breast, colon, stomach and pancreas": ("BRCA", "COADREAD", "STAD", "PAAD"),
    "the paper's four sites, with oesophagus for stomach": ("BRCA", "COADREAD", "ESCA", "PAAD"),
}
ORGANS = f"""preset = "origin-paper"
[cohort]
table = '{data("monuseg/index.csv")}'
slides = '{data("monuseg")}'
slide_pattern = "*.jpg"
patient = "case_id"
slide = "slide_id"
mpp = "mpp"
[outcome]
label = "organ"
classes = ["breast", "kidney", "lung", "prostate"]
"""


def over_seeds(cohorts, folds):
    runs = [run_tcga(tcga(*cohorts), seed, f'{folds}\n[outcome]\nlabel = "origin"') for seed in range(3)]
    return sum(metrics.loc["slides", "value"] for metrics, _ in runs) / 3, np.mean([seconds for _, seconds in runs])


if __name__ == "__main__":
    for name, cohorts in SITES.items():
        held, seconds = over_seeds(cohorts, 'hospital = "hospital"')
        found = f"{held['balanced_accuracy']:.3f} (AUC {held['auc']:.3f}), in {seconds:.0f} s"
        figure(f"Balanced accuracy with hospitals held out: {name}", found, "Chance: 0.25")
        mixed = over_seeds(cohorts, "")[0]
        found = f"{mixed['coverage']:.1%}, with {mixed['set_size']:.1f} classes a set"
        figure("Coverage of its 90% sets, with random folds", found, f"Hospitals held out: {held['coverage']:.1%}")
    metrics, seconds = run_study(ORGANS)
    aucs = metrics.xs("auc", level="metric")
    found = (f"`{name}` {row.value:.2f} ({row.low:.2f} to {row.high:.2f})" for name, row in aucs.iterrows())
    what = f"AUC of the origin preset on {aucs['n'].iloc[0]} MoNuSeg images of four organs"
    figure(what, f"{', '.join(found)}, in {seconds:.0f} s", "Chance: 0.5")
