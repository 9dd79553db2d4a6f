"""Several cohorts' runs in one table."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from coverslip.errors import InputError
from coverslip.report.grid import paper_table
from coverslip.store.table_writer import write_csv


def compare(runs: Iterable[Path | str], out: Path | str | None = None) -> pd.DataFrame:
    """Each model's headline metric as fold mean ± SD, with a column per run and their average. `out` is a CSV file."""
    folders = [Path(run).resolve() for run in runs]
    names = [folder.name for folder in folders]
    if missing := [folder for folder in folders if not (folder / "folds.csv").is_file()]:
        raise InputError(f"{missing[0]} has no folds.csv. Name the `out` folders of finished runs.")
    labels = names if len(set(names)) == len(names) else map(str, folders)
    table = paper_table(
        {label: pd.read_csv(folder / "folds.csv") for label, folder in zip(labels, folders, strict=True)}
    )
    if out:
        write_csv(Path(out), list(table.columns), table.to_dict("records"))
    return table
