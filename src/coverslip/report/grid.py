"""The survival paper's Tables 3 and 4: the headline metric of each feature set and head, as fold mean ± SD."""

from collections.abc import Mapping

import pandas as pd


def paper_table(folds: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """One column per cohort, from its `folds.csv`. The average is over the cohorts' means, with their pooled SD."""
    values = {
        name: own[own["metric"] == own["metric"].iloc[0]].groupby("model", sort=False)["value"]
        for name, own in folds.items()
    }
    means, variances = (
        pd.concat({name: own.agg(how) for name, own in values.items()}, axis=1) for how in ("mean", "var")
    )
    if len(folds) > 1:
        means["average"], variances["average"] = means.mean(axis=1, skipna=False), variances.mean(axis=1, skipna=False)
    cells = means.map("{:.3f}".format) + (variances**0.5).map(" ± {:.3f}".format).where(variances.notna(), "")
    table = cells.where(means.notna(), "")
    names = [str(model).rpartition("/") for model in table.index]
    table.insert(0, "head", [head if features else "" for features, _, head in names])
    table.insert(0, "features", [features or head for features, _, head in names])
    return table.reset_index(drop=True)
