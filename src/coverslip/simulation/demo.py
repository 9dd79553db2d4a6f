"""A small simulated study, run by the ordinary pipeline."""

import logging
from pathlib import Path

import numpy as np

from coverslip.errors import InputError
from coverslip.runtime import map_threads
from coverslip.simulation.cohorts import simulate_survival
from coverslip.simulation.morphology import HIGH_GRADE
from coverslip.simulation.slides import Region, simulate_specimen, write_outlines, write_slide
from coverslip.store.atomic import write_text
from coverslip.store.table_writer import write_csv
from coverslip.study.results import Results
from coverslip.study.run import run

logger = logging.getLogger(__name__)

_MPP = 0.5
_NOTE = "These slides and patients are simulated. Nuclear grade and age were planted as the causes of their outcomes."
_STUDY = f"""out = "results"
note = "{_NOTE}"

[cohort]
table = "clinical.csv"
slides = "slides"
patient = "case_id"
covariates = ["age", "sex"]

[outcome]
time = "days"
time_unit = "days"
event = "vital_status"
event_value = "Dead"
"""


def demo(out: Path | str = "coverslip-demo", *, patients: int = 60) -> Results:
    """Simulate a cohort whose slides predict survival, and run a study on it. `out` is new, or an earlier demo's."""
    out = Path(out)
    study = out / "study.toml"
    is_ours = study.is_file() and _NOTE in study.read_text(encoding="utf-8", errors="replace")
    if out.exists() and not is_ours and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} holds other files, which the demo could overwrite. Name a new folder with --out.")
    if not is_ours:
        write_text(study, _STUDY)
    logger.info("Simulating %d patients and their slides in %s.", patients, out)
    simulate_cohort(out, patients)
    return run(study)


def simulate_cohort(folder: Path, patients: int, seed: int = 0) -> None:
    """Write `slides/`, `clinical.csv` and `planted/`.

    Risk rises with `planted_grade`, the share of the tissue that is one high-grade region. `planted/` has its outline.
    """
    rng = np.random.default_rng(seed)
    grade, age = rng.uniform(0, 1, patients), rng.normal(63, 9, patients).round()
    days, died = simulate_survival(5 * (grade - 0.5) + 0.05 * (age - 63), rng)
    ids = [f"SIM-{number:03}" for number in range(1, patients + 1)]
    columns = {
        "case_id": ids,
        "age": age,
        "sex": rng.choice(["female", "male"], patients),
        "days": days,
        "vital_status": np.where(died, "Dead", "Alive"),
        "planted_grade": grade.round(3),
    }
    write_csv(
        folder / "clinical.csv",
        list(columns),
        (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)),
    )

    def draw(index: int) -> None:
        region = Region("High grade", HIGH_GRADE, grade[index])
        specimen = simulate_specimen([region], np.random.default_rng([seed, index]), mpp=_MPP)
        write_slide(folder / "slides" / f"{ids[index]}.tiff", specimen.pixels, _MPP)
        write_outlines(folder / "planted" / f"{ids[index]}.geojson", specimen.outlines)

    list(map_threads(draw, range(patients)))
