"""The headline model's predictions, as the page lists them."""

import csv
import math
from collections.abc import Sequence
from pathlib import Path

from coverslip.errors import InputError
from coverslip.store.contents import SlideEntry
from coverslip.store.table_writer import FORMULA_STARTS

HEADLINE = "slides"
_IDS = ("patient", "slide", "model")

Prediction = dict[str, str | float | bool]


def read_predictions(folder: Path, entries: Sequence[SlideEntry]) -> list[Prediction]:
    """One for each slide: its own, or else its patient's, or else an empty one."""
    path = folder / "predictions.csv"
    if not path.exists():
        return [{} for _ in entries]
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            found = {
                (_text(row["patient"]), _text(row.get("slide", ""))): _prediction(row)
                for row in csv.DictReader(file)
                if row["model"] == HEADLINE
            }
    except (KeyError, ValueError, TypeError, AttributeError, csv.Error) as error:
        raise InputError(f"{path} is not as Coverslip wrote it ({error!r}). Make it again, or move it away.") from error
    return [found.get((entry.patient, entry.name)) or found.get((entry.patient, ""), {}) for entry in entries]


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
