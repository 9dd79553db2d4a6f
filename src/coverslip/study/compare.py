"""Several runs in one table: other cohorts, or other seeds."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from coverslip.errors import InputError
from coverslip.report.grid import headline_metric, paper_table
from coverslip.store.ownership import open_ledger, require_replaceable
from coverslip.store.results_folder import require_finished
from coverslip.store.table_writer import write_csv

_OWN_COLUMNS = ("features", "head", "metric", "average", "sd_between_runs", "cells")
_CELLS = "mean ± SD between folds"


def compare(runs: Iterable[Path | str], out: Path | str | None = None) -> pd.DataFrame:
    """Return each model's headline metric in each run, as its mean ± SD between folds.

    Runs are averaged only with those of the same metric. `sd_between_runs` is the SD of their means, which for copies
    of one study is the spread over seeds.

    Args:
        runs: The `out` folders of finished runs.
        out: A CSV file to write the table to.

    Raises:
        InputError: A run is missing or unfinished, or `out` is a file of the user's.
    """
    folders = list(dict.fromkeys(Path(run).resolve() for run in runs))
    folds = dict(zip(_labels(folders), map(_read_folds, folders), strict=True))
    metrics = dict.fromkeys(map(headline_metric, folds.values()))
    table = pd.concat([_table_of(metric, folds) for metric in metrics], ignore_index=True)
    columns = ["features", "head", *folds, "average", "sd_between_runs", "metric", "cells"]
    table = table[[column for column in columns if column in table]].fillna("")
    if out:
        require_replaceable(Path(out), b"features,head,")
        with open_ledger(Path(out).parent).reporting_moves():
            write_csv(Path(out), list(table.columns), table.to_dict("records"))
    return table


def _labels(folders: list[Path]) -> list[str]:
    """Name each run by its folder, or by its whole path where that would be ambiguous."""
    names = [folder.name for folder in folders]
    is_clear = len({*names, *_OWN_COLUMNS}) == len(names) + len(_OWN_COLUMNS)
    return names if is_clear else [str(folder) for folder in folders]


def _read_folds(folder: Path) -> pd.DataFrame:
    require_finished(folder)
    try:
        return pd.read_csv(folder / "folds.csv", usecols=["model", "metric", "value"], dtype={"value": float})
    except (OSError, ValueError) as error:
        raise InputError(
            f"{folder} has no folds.csv as `coverslip run` writes it. Name the `out` folders of finished runs."
        ) from error


def _table_of(metric: str, folds: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    runs = {label: table for label, table in folds.items() if headline_metric(table) == metric}
    return paper_table(runs).assign(metric=metric, cells=_CELLS)
