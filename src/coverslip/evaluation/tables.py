"""The results as tables."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from coverslip.cohort.samples import Samples
from coverslip.cohort.values import Column, canonical, try_numbers
from coverslip.evaluation.predictor import BOTH, PAPER_FUSION, SLIDES
from coverslip.evaluation.scoring import Scored
from coverslip.learners.learner import CLINICAL, DENSENET, PATHOMICS
from coverslip.outcomes.outcome import Arrays

CV, HOLDOUT, EXTERNAL = "cv", "holdout", "external"
_MAX_LEVELS = 12


def metrics_table(sets: Mapping[str, Scored]) -> pd.DataFrame:
    rows = [
        (name, model, metric, *estimate, len(scored.distinct.samples))
        for name, scored in sets.items()
        for model in headline_first(scored.columns)
        for metric, estimate in scored.estimates(model).items()
    ]
    return pd.DataFrame(rows, columns=["set", "model", "metric", "value", "low", "high", "n"])


def folds_table(scored: Scored) -> pd.DataFrame:
    rows = [
        (fold, model, metric, value, len(inside))
        for model in headline_first(scored.columns)
        for metric, values in scored.by_fold(model).items()
        for (fold, inside), value in zip(scored.fold_rows.items(), values.tolist(), strict=True)
    ]
    return pd.DataFrame(rows, columns=["fold", "model", "metric", "value", "n"])


def comparisons_table(sets: Mapping[str, Scored]) -> pd.DataFrame:
    """There is one primary comparison. Every other model is set against the headline, for exploration."""
    rows = []
    for name, scored in sets.items():
        pairs = [(BOTH, CLINICAL)] * (BOTH in scored.columns)
        pairs += [(model, SLIDES) for model in headline_first(scored.columns) if model != SLIDES]
        if PAPER_FUSION in scored.columns:
            pairs += [(PATHOMICS, DENSENET), (PAPER_FUSION, PATHOMICS), (PAPER_FUSION, DENSENET)]
        for pair in pairs:
            for place, (metric, estimate) in enumerate(scored.differences(*pair).items()):
                primary = (name, pair, place) == (next(iter(sets)), (BOTH, CLINICAL), 0)
                rows.append((name, *pair, metric, *estimate, "primary" if primary else "exploratory"))
    return pd.DataFrame(rows, columns=["set", "model", "reference", "metric", "difference", "low", "high", "role"])


def predictions_table(
    samples: Samples, columns: Mapping[str, Arrays], per_slide: bool, fold: np.ndarray | None = None
) -> pd.DataFrame:
    ids = {"patient": samples.patients} | ({"slide": samples.ids} if per_slide else {})
    ids |= {} if fold is None else {"fold": fold}
    parts = [pd.DataFrame(ids | {"model": model} | columns[model]) for model in headline_first(columns)]
    return pd.concat(parts, ignore_index=True)


def headline_first(models: Collection[str]) -> list[str]:
    first = [name for name in (SLIDES, BOTH, CLINICAL) if name in models]
    return first + [name for name in models if name not in first]


def subgroups(column: Column) -> dict[str, np.ndarray]:
    """A name and a mask for each value. A number with many values is split at its median."""
    cells = np.array([canonical(cell) if cell else "" for cell in column.cells])
    spelled = {canonical(cell): cell for cell in reversed(column.cells) if cell}
    numbers, others = try_numbers(column)
    if len(spelled) > _MAX_LEVELS and not others:
        median = np.nanmedian(numbers)
        return {f"{column.name}<={median:g}": numbers <= median, f"{column.name}>{median:g}": numbers > median}
    return {f"{column.name}={spelled[level]}": cells == level for level in sorted(spelled)}
