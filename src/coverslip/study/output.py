"""Where a command puts its results."""

import shutil
from pathlib import Path

from coverslip.evaluation import tables
from coverslip.store.contents import CONTENTS, read_contents, write_contents
from coverslip.study.file.sections import Study

VALIDATION = "validation"
_TABLES = ("folds", "comparisons", "predictions", "excluded", "metrics")


def make_way(out: Path) -> None:
    """Move a validation to where it would have gone had a run come first."""
    if not all((out / name).exists() for name in ("metrics.csv", CONTENTS)):
        return
    if f"\n{tables.EXTERNAL}," not in (out / "metrics.csv").read_text(encoding="utf-8", errors="replace")[:200]:
        return
    entries = read_contents(out)
    names = ("report.html", "figures", "maps", "vocabulary", *(f"{own}.csv" for own in _TABLES))
    (out / VALIDATION).mkdir(exist_ok=True)
    write_contents(out / VALIDATION, entries)
    for name in (name for name in names if (out / name).exists()):
        shutil.rmtree(out / VALIDATION / name, ignore_errors=True)  # An older validation's.
        (out / name).replace(out / VALIDATION / name)


def holds_a_study(out: Path) -> bool:
    return (out / "model" / "model.json").exists() or (out / "fits").exists() or (out / "model.json").exists()


def placed_for_validation(study: Study) -> Study:
    """Return the study with the `out` of its validation, which is a subfolder if `out` holds a run."""
    if holds_a_study(study.out):
        return study.model_copy(update={"out": study.out / VALIDATION, "store": study.store or study.out / "store"})
    return study
