"""Folders of simulated slides with their clinical tables, as a user would hold them."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from coverslip.runtime import map_threads
from coverslip.simulation.cohorts import simulate_survival
from coverslip.simulation.morphology import HIGH_GRADE, LOW_GRADE, SMALL_CELL, SPINDLED, STROMA, Morphology
from coverslip.simulation.slides import Region, Specimen, simulate_specimen, write_outlines, write_slide
from coverslip.store.table_writer import write_csv

SEEDING, BYSTANDER = "Seeding clone", "Other clone"
_MPP = 0.5
_ORIGINS = {"breast": HIGH_GRADE, "colon": SPINDLED, "lung": SMALL_CELL}


def simulate_survival_cohort(folder: Path, patients: int, seed: int = 0) -> None:
    """Write `slides/`, `clinical.csv` and `planted/`.

    Risk rises with `planted_grade`, the share of the tissue that is one high-grade region. `planted/` has its outline.
    """
    rng = np.random.default_rng(seed)
    grade, age = rng.uniform(0, 1, patients), rng.normal(63, 9, patients).round()
    days, died = simulate_survival(5 * (grade - 0.5) + 0.05 * (age - 63), rng)
    sex = rng.choice(["female", "male"], patients)

    def patient(index: int) -> dict[str, Any]:
        name, region = f"SIM-{index + 1:03}", Region("High grade", HIGH_GRADE, grade[index])
        _write(folder, name, simulate_specimen([region], np.random.default_rng([seed, index]), mpp=_MPP))
        return {
            "case_id": name,
            "age": age[index],
            "sex": sex[index],
            "days": days[index],
            "vital_status": "Dead" if died[index] else "Alive",
            "planted_grade": grade[index].round(3),
        }

    rows = list(map_threads(patient, range(patients)))
    write_csv(folder / "clinical.csv", list(rows[0]), rows)


def simulate_origin_cohort(folder: Path, patients: int, seed: int = 0) -> None:
    """The same for three sites of origin. A third of the patients have a metastasis alone, and are to be held out.

    Each primary has two subclones, which `planted/` outlines. The metastasis is made of the seeding one.
    """
    names, paired = list(_ORIGINS), patients - patients // 3

    def patient(index: int) -> list[dict[str, Any]]:
        rng, origin, case = np.random.default_rng([seed, index]), names[index % len(names)], f"SIM-{index + 1:03}"
        seeding = _varied(_halfway(_ORIGINS[origin], LOW_GRADE), rng)
        other = _halfway(seeding, STROMA)
        specimens = {"metastasis": simulate_specimen([Region(SEEDING, seeding, 0.8)], rng, side_um=360, mpp=_MPP)}
        if index < paired:
            clones = [Region(SEEDING, seeding, 0.35), Region(BYSTANDER, other, 0.35)]
            specimens["primary"] = simulate_specimen(clones, rng, side_um=520, mpp=_MPP)
        for site, specimen in specimens.items():
            _write(folder, f"{case}-{site}", specimen)
        shared = {"origin": origin, "set": "paired" if index < paired else "unpaired"}
        return [{"case_id": case, "slide_id": f"{case}-{site}", "site": site} | shared for site in specimens]

    rows = [row for own in map_threads(patient, range(patients)) for row in own]
    write_csv(folder / "clinical.csv", list(rows[0]), rows)


def _varied(look: Morphology, rng: np.random.Generator) -> Morphology:
    """One patient's version of it."""
    radius, elongation, darkness = rng.lognormal(0, (0.14, 0.2, 0.08))
    return dataclasses.replace(
        look,
        radius=look.radius * radius,
        elongation=max(1, look.elongation * elongation),
        darkness=min(210, look.darkness * darkness),
    )


def _halfway(first: Morphology, second: Morphology) -> Morphology:
    return Morphology(**{name: (value + vars(second)[name]) / 2 for name, value in vars(first).items()})


def _write(folder: Path, name: str, specimen: Specimen) -> None:
    write_slide(folder / "slides" / f"{name}.tiff", specimen.pixels, _MPP)
    write_outlines(folder / "planted" / f"{name}.geojson", specimen.outlines)
