"""Two small simulated studies, run by the ordinary pipeline."""

import logging
from dataclasses import dataclass
from pathlib import Path

from coverslip.errors import InputError
from coverslip.simulation.studies import simulate_origin_cohort, simulate_survival_cohort
from coverslip.store.atomic import write_text
from coverslip.store.ownership import open_ledger
from coverslip.study.results import Results
from coverslip.study.run import run
from coverslip.study.similarity.similar import Similar, similar

logger = logging.getLogger(__name__)

_SIMULATED = "These slides and patients are simulated."
_SURVIVAL = f"""out = "results"
note = "{_SIMULATED} Nuclear grade and age were planted as the causes of their outcomes."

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
_ORIGIN = f"""out = "results"
note = "{_SIMULATED} Each origin has its own nuclei, and one subclone of each primary seeded its metastasis."

[cohort]
table = "clinical.csv"
slides = "slides"
patient = "case_id"
slide = "slide_id"
unit = "slide"

[outcome]
label = "origin"

[validation]
folds = 3
holdout = {{ column = "set", value = "unpaired" }}

[pairs]
column = "site"
regions = "planted"
"""


@dataclass(frozen=True, eq=False, repr=False)
class Demo:
    survival: Results
    origin: Results
    similar: Similar
    """Where each primary of the origin study resembles its metastasis."""

    def __repr__(self) -> str:
        parts = {"Survival": self.survival, "Site of origin": self.origin, "Primaries and metastases": self.similar}
        return "\n\n".join([_SIMULATED, *(f"{title}\n{found}" for title, found in parts.items())])


def demo(out: Path | str = "coverslip-demo", *, patients: int = 60) -> Demo:
    """Simulate a survival study of `patients` and a site-of-origin study of half as many, and run both.

    `out` is a new folder, or an earlier demo's.
    """
    out = Path(out)
    survival, origin = out / "study.toml", out / "origin" / "study.toml"
    is_ours = survival.is_file() and _SIMULATED in survival.read_text(encoding="utf-8", errors="replace")
    if out.exists() and not is_ours and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} holds other files, which the demo could overwrite. Name a new folder with --out.")
    with open_ledger(out).reporting_moves():
        for study, text in {survival: _SURVIVAL, origin: _ORIGIN}.items():
            if not study.exists():
                write_text(study, text)
        logger.info("Simulating patients and their slides in %s.", out)
        simulate_survival_cohort(survival.parent, patients)
        simulate_origin_cohort(origin.parent, patients // 2)
    return Demo(run(survival), run(origin), similar(origin))
