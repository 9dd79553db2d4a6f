"""The survival paper's Tables 3 and 4: the headline metric of each feature set and head, as fold mean ± SD."""

from collections.abc import Mapping

import pandas as pd


def headline_metric(folds: pd.DataFrame) -> str:
    """Return the name of the metric that answers the study, which leads its `folds.csv`."""
    return folds["metric"].iloc[0]


def paper_table(folds: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """One column per cohort, from its `folds.csv`. The average is over the cohorts' means, with their pooled SD."""
    values = {
        name: table[table["metric"] == headline_metric(table)].groupby("model", sort=False)["value"]
        for name, table in folds.items()
    }
    means, variances = (
        pd.concat({name: own.agg(how) for name, own in values.items()}, axis=1) for how in ("mean", "var")
    )
    sd_between_runs = means.std(axis=1, skipna=False)
    if len(folds) > 1:
        means["average"], variances["average"] = means.mean(axis=1, skipna=False), variances.mean(axis=1, skipna=False)
    cells = means.map("{:.3f}".format) + (variances**0.5).map(" ± {:.3f}".format).where(variances.notna(), "")
    table = cells.where(means.notna(), "")
    if len(folds) > 1:
        table["sd_between_runs"] = sd_between_runs.map("{:.3f}".format).where(sd_between_runs.notna(), "")
    names = [str(model).rpartition("/") for model in table.index]
    table.insert(0, "head", [head if features else "" for features, _, head in names])
    table.insert(0, "features", [features or head for features, _, head in names])
    return table.reset_index(drop=True)
