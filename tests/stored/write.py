"""Has the product write a file of each stored format, once for a new version: `python tests/stored/write.py 2`."""

import shutil
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))
from cohorts import make_classes, make_cohort, write_study
from images import tissue, write_aperio

import coverslip

HEADS = '[models]\nheads = ["hotspot", "mean"]\n[training]\nepochs = 2'
COHORT = 'features = { bags = "bags" }\ncovariates = ["age", "site"]'


def write_model(folder, scratch, make, **study):
    """With two patients' inputs, and what the model then predicted for them."""
    make(scratch, 60)
    shutil.copytree(coverslip.run(write_study(scratch, cohort=COHORT, **study)).out / "model", folder / "model")
    (folder / "bags").mkdir()
    for path in sorted(scratch.glob("bags/*"))[:2]:
        shutil.copy(path, folder / "bags")
    (folder / "clinical.csv").write_text("".join((scratch / "clinical.csv").read_text().splitlines(True)[:3]))
    found = coverslip.predict(folder / "model", folder / "bags", table=folder / "clinical.csv")
    found.predictions.to_csv(folder / "expected.csv", index=False)


def write_slide_files(folder, scratch):
    """What `predict` leaves for one slide, less the slide."""
    make_cohort(scratch, 12)
    for index in range(12):
        write_aperio(scratch / "slides" / f"P{index:03}.svs", tissue(index / 12, 160, index))
    results = coverslip.run(write_study(scratch, cohort='slides = "slides"', rest="[validation]\nfolds = 2"))
    coverslip.predict(results.out, scratch / "slides" / "P005.svs", scratch / "new")
    shutil.copytree(scratch / "new", folder, ignore=shutil.ignore_patterns("records", "*.csv", "pathomics*", ".*"))


if __name__ == "__main__":
    out = Path(__file__).with_name(sys.argv[1])
    with tempfile.TemporaryDirectory() as name:
        write_model(out / "survival", Path(name, "survival"), make_cohort, rest=HEADS)
        write_model(out / "classes", Path(name, "classes"), make_classes, outcome='label = "label"')
        write_slide_files(out / "slide", Path(name, "slide"))
