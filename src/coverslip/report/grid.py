"""The survival paper's Tables 3 and 4: the c-index of each feature set and head, as fold mean ± SD."""

from collections.abc import Mapping

import pandas as pd


def paper_table(folds: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """One column per cohort, from its `folds.csv`. The average is over the cohorts' means, with their pooled SD."""
    stacked = pd.concat({cohort: own[own["metric"] == "c_index"] for cohort, own in folds.items()}, names=["cohort"])
    summary = stacked.groupby(["model", "cohort"], sort=False)["value"].agg(["mean", "var"])
    means, variances = (summary[name].unstack(sort=False)[list(folds)] for name in ("mean", "var"))
    if len(folds) > 1:
        means["average"], variances["average"] = means.mean(axis=1, skipna=False), variances.mean(axis=1, skipna=False)
    cells = means.map("{:.3f}".format) + " ± " + (variances**0.5).map("{:.3f}".format)
    table = cells.where(means.notna(), "").rename_axis(columns=None)
    names = [str(model).rpartition("/") for model in table.index]
    table.insert(0, "head", [head if features else "" for features, _, head in names])
    table.insert(0, "features", [features or head for features, _, head in names])
    return table.reset_index(drop=True)
