"""Studies of many small slides."""

import sys

import numpy as np

from coverslip.simulation.cohorts import simulate_survival
from coverslip.simulation.slides import simulate_tissue, write_slide
from coverslip.store.table_writer import write_csv

COVERSLIP = [sys.executable, "-m", "coverslip"]
STUDY = """out = "out"
[cohort]
table = "clinical.csv"
slides = "slides"
patient = "case"
[outcome]
time = "days"
event = "status"
event_value = "Dead"
[models]
encoders = ["resnet50"]
pathomics = false
"""
_GRADES = 8


def write_small_study(folder, slides, side_um):
    """Each slide is one of a few pictures, with bytes of its own at the end so that it is no other's copy."""
    rng = np.random.default_rng(0)
    for grade in range(_GRADES):
        write_slide(folder / f"{grade}.tiff", simulate_tissue(grade / _GRADES, rng, side_um=side_um), 0.5)
    grades = np.arange(slides) % _GRADES
    (folder / "slides").mkdir()
    for index, grade in enumerate(grades):
        (folder / "slides" / f"P{index}.tiff").write_bytes((folder / f"{grade}.tiff").read_bytes() + b"%d" % index)
    times, events = simulate_survival(2 * grades / _GRADES - 1, rng)
    rows = [
        {"case": f"P{index}", "days": float(time), "status": "Dead" if event else "Alive"}
        for index, (time, event) in enumerate(zip(times, events, strict=True))
    ]
    write_csv(folder / "clinical.csv", list(rows[0]), rows)
    (folder / "study.toml").write_text(STUDY)
    return folder / "study.toml"
