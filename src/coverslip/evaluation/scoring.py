"""Metrics with intervals, from predictions that were made fold by fold."""

import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy

from coverslip.cohort.folds import Split
from coverslip.cohort.samples import Samples
from coverslip.evaluation.cross_validation import Fitted
from coverslip.outcomes.arithmetic import Z_95
from coverslip.outcomes.outcome import Arrays, Outcome

RESAMPLES = 1000
SHARED_TRAINING = 1.2
"""Widens intervals over folds. Each patient trains the models that score the others, which resampling cannot see."""


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


class Scored:
    """Samples with each model's out-of-sample predictions. Metrics of rank are averaged over folds."""

    def __init__(
        self, samples: Samples, outcome: Outcome, folds: np.ndarray, columns: dict[str, Arrays], seed: int
    ) -> None:
        self.samples, self.outcome, self.folds, self.columns, self.seed = samples, outcome, folds, columns, seed
        self.fold_rows = {str(name): np.flatnonzero(folds == name) for name in dict.fromkeys(folds)}
        self._metrics: dict[str, Arrays] = {}
        self._overall: dict[str, Arrays] = {}

    @classmethod
    def gather(
        cls,
        samples: Samples,
        outcome: Outcome,
        splits: Sequence[Split],
        fitted: Mapping[str, Fitted],
        seed: int,
    ) -> "Scored":
        rows = np.concatenate([split.scored for split in splits])
        folds = np.repeat([split.name for split in splits], [len(split.scored) for split in splits])
        parts = [fitted[split.name].columns for split in splits]
        columns = {
            model: {name: np.concatenate([part[model][name] for part in parts]) for name in own}
            for model, own in parts[0].items()
        }
        return cls(samples.take(rows), outcome.take(rows), folds, columns, seed)

    def take(self, rows: np.ndarray) -> "Scored":
        columns = {model: {name: column[rows] for name, column in own.items()} for model, own in self.columns.items()}
        return Scored(self.samples.take(rows), self.outcome.take(rows), self.folds[rows], columns, self.seed)

    def estimates(self, model: str) -> dict[str, Estimate]:
        found, folds = {}, self.by_fold(model)
        for metric, values in self._combined(model).items():
            estimate = self._estimate(values, folds[metric], self._worth.get(metric))
            found[metric] = Estimate(*np.clip(estimate, 0, np.nanmax(values, initial=1)).tolist())
        return found

    def differences(self, model: str, reference: str) -> dict[str, Estimate]:
        """Paired: both models meet the same resamples."""
        other, folds, other_folds = self._combined(reference), self.by_fold(model), self.by_fold(reference)
        return {
            metric: self._estimate(values - other[metric], folds[metric] - other_folds[metric])
            for metric, values in self._combined(model).items()
        }

    def by_fold(self, model: str) -> Arrays:
        return {metric: values[:, 0] for metric, values in self._resampled(model).items()}

    @cached_property
    def slides_each(self) -> float:
        """Samples per patient."""
        return len(self.samples) / len(set(self.samples.patients))

    @cached_property
    def _weights(self) -> list[np.ndarray]:
        """For each fold: a row of ones, then the resamples of patients, then any of hospitals."""
        rng, samples = np.random.default_rng(self.seed), self.samples
        by_hospital = len(set(samples.groups)) < len(set(samples.patients))
        units = [samples.patients, samples.groups] if by_hospital else [samples.patients]
        return [
            np.vstack([np.ones(len(rows)), *(_resample(own[rows], rng) for own in units)])
            for rows in self.fold_rows.values()
        ]

    @cached_property
    def _has_lone_hospital(self) -> bool:
        """Resampling within such a fold cannot show how hospitals differ. The spread between folds can."""
        groups, patients = self.samples.groups, self.samples.patients
        return any(len(set(groups[rows])) == 1 < len(set(patients[rows])) for rows in self.fold_rows.values())

    @cached_property
    def _worth(self) -> dict[str, float]:
        """For each metric that is a share, the number of coin tosses whose share would vary as much."""
        cases = np.char.add(self.samples.patients.astype(str), np.char.add("/", self.outcome.strata.astype(str)))
        once = [rows[np.unique(cases[rows], return_index=True)[1]] for rows in self.fold_rows.values()]
        folds, whole = (
            [self.outcome.chance_variances(rows) for rows in once],
            self.outcome.chance_variances(np.concatenate(once)),
        )
        parts = {metric: [whole] if self.outcome.target.is_pooled(metric) else folds for metric in whole}
        known = {metric: [part[metric] for part in own if not np.isnan(part[metric])] for metric, own in parts.items()}
        return {metric: len(own) ** 2 / (4 * sum(own)) for metric, own in known.items() if own}

    def _combined(self, model: str) -> Arrays:
        """Each metric over all folds, for each row of `_weights`."""
        if model not in self._overall:
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # An undefined metric is NaN.
                found = {metric: np.nanmean(values, 0) for metric, values in self._resampled(model).items()}
            if len(self.fold_rows) > 1 and (pooled := list(filter(self.outcome.target.is_pooled, found))):
                rows = np.concatenate(list(self.fold_rows.values()))
                whole = self.outcome.metrics(self.columns[model], rows, np.hstack(self._weights))
                found |= {metric: whole[metric] for metric in pooled}
            self._overall[model] = found
        return self._overall[model]

    def _resampled(self, model: str) -> Arrays:
        """Each metric as folds × rows of `_weights`."""
        if model not in self._metrics:
            pairs = zip(self.fold_rows.values(), self._weights, strict=True)
            folds = [self.outcome.metrics(self.columns[model], rows, weights) for rows, weights in pairs]
            self._metrics[model] = {metric: np.array([fold[metric] for fold in folds]) for metric in folds[0]}
        return self._metrics[model]

    def _estimate(self, means: np.ndarray, folds: np.ndarray, worth: float | None = None) -> Estimate:
        """Resampling few hospitals, or few events, can vary too little. So the widest of the intervals holds."""
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # An undefined metric is NaN.
            low, high = np.nanquantile(means[1:].reshape(-1, RESAMPLES), [0.025, 0.975], axis=1)
            ends = [means[0], *low, *high, *(wilson(means[0], worth) if worth else ())]
            if self._has_lone_hospital and (count := np.isfinite(folds).sum()) > 1:
                margin = scipy.special.stdtrit(count - 1, 0.975) * np.nanstd(folds, ddof=1) / count**0.5
                ends += [means[0] - margin, means[0] + margin]
            limits = np.array([np.nanmin(ends), np.nanmax(ends)])
        widening = SHARED_TRAINING if len(self.fold_rows) > 1 else 1
        return Estimate(float(means[0]), *(means[0] + widening * (limits - means[0])).tolist())


def wilson(share: float, tosses: float) -> tuple[float, float]:
    pull = Z_95**2 / tosses
    middle, half = share + pull / 2, np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return (middle - half) / (1 + pull), (middle + half) / (1 + pull)


def _resample(units: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """How often each sample is drawn. Drawing one unit fewer keeps the variance right when units are few."""
    names, unit = np.unique(units, return_inverse=True)
    return rng.multinomial(max(1, len(names) - 1), np.full(len(names), 1 / len(names)), RESAMPLES)[:, unit]
