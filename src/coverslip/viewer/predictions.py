"""The headline model's predictions, as the page lists them."""

import csv
import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from coverslip.errors import InputError
from coverslip.store.contents import SlideEntry
from coverslip.store.table_writer import FORMULA_STARTS

HEADLINE = "slides"
_IDS = ("patient", "slide", "model")

Prediction = dict[str, str | float | bool]
BySample = dict[tuple[str, str], Prediction]
"""The key is a patient and a slide. The slide is empty where the prediction is the patient's."""
Rows = Iterable[dict[str, str]]


def read_predictions(folder: Path, entries: Sequence[SlideEntry]) -> list[Prediction]:
    """Return one for each slide: its own, or else its patient's, or else a note or nothing.

    `predictions.csv` has each sample once, from the model that also made its heat map.
    """
    predictions = _read(folder / "predictions.csv", _headline_predictions)
    never_scored = _read(folder / "never_scored.csv", _never_scored_notes)
    by_sample = never_scored | predictions
    return [by_sample.get((entry.patient, entry.name)) or by_sample.get((entry.patient, ""), {}) for entry in entries]


def _read(path: Path, parse: Callable[[Rows], BySample]) -> BySample:
    if not path.exists():
        return {}
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            return parse(csv.DictReader(file))
    except (KeyError, ValueError, TypeError, AttributeError, csv.Error) as error:
        raise InputError(f"{path} is not as Coverslip wrote it ({error!r}). Make it again, or move it away.") from error


def _headline_predictions(rows: Rows) -> BySample:
    return {_sample(row): _prediction(row) for row in rows if row["model"] == HEADLINE}


def _never_scored_notes(rows: Rows) -> BySample:
    return {_sample(row): {"note": "never scored, and used only in training"} for row in rows}


def _sample(row: dict[str, str]) -> tuple[str, str]:
    return _text(row["patient"]), _text(row.get("slide", ""))


def _prediction(row: dict[str, str]) -> Prediction:
    found: Prediction = {}
    for column, cell in row.items():
        if column in _IDS or not cell:
            continue
        if column == "unfamiliar":
            found[column] = cell.lower() in ("true", "1")
        elif column != "risk" and not column.startswith(("survival_", "p_")):
            found[column] = _text(cell)
        elif math.isfinite(float(cell)):
            found[column] = float(cell)
    return found


def _text(cell: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running it."""
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(FORMULA_STARTS) else cell
