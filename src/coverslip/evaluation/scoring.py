"""Metrics with intervals, from predictions that were made fold by fold."""

import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from coverslip.cohort.folds import Split
from coverslip.cohort.samples import Samples
from coverslip.evaluation import overlap
from coverslip.evaluation.cross_validation import Fitted
from coverslip.outcomes.arithmetic import Z_95
from coverslip.outcomes.outcome import Arrays, Outcome

RESAMPLES = 1000
SHARED_TRAINING = 1.2
"""Widens intervals over folds. Each patient trains the models that score the others, which resampling cannot see."""
_TOSS_VARIANCE = 0.25
"""The variance of one toss of a fair coin."""


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


class Scored:
    """Samples with each model's out-of-sample predictions. Metrics of rank are averaged over folds.

    There is a row for each sample in each fold that scores it, so a sample has several rows if the folds are repeated
    draws. The metrics and intervals here allow for that. Whatever else counts samples must use `distinct`.
    """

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

    @cached_property
    def is_first(self) -> np.ndarray:
        """A mask of the rows in which a sample is scored for the first time."""
        return overlap.first_scorings(self.samples.patients, self.folds)

    @property
    def has_repeats(self) -> bool:
        """Whether any sample is scored in more than one fold."""
        return not self.is_first.all()

    @cached_property
    def distinct(self) -> "Scored":
        """Each sample once, with its predictions from the first fold that scores it."""
        return self.take(np.flatnonzero(self.is_first)) if self.has_repeats else self

    def estimates(self, model: str) -> dict[str, Estimate]:
        found, folds = {}, self.by_fold(model)
        for metric, values in self._combined(model).items():
            estimate = self._estimate(values, folds[metric], self._effective_n.get(metric))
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
        return len(self.distinct.samples) / len(set(self.samples.patients))

    @cached_property
    def _weights(self) -> list[np.ndarray]:
        """For each fold: a row of ones, then the resamples of patients, then any of hospitals."""
        rng = np.random.default_rng(self.seed)
        if np.triu(self._group_correlations, 1).any():
            # Folds that overlap are resampled jointly: a patient who is drawn twice counts twice in each of them.
            weights = _bootstrap_weights(self.samples, np.arange(len(self.samples)), rng)
            return [weights[:, rows] for rows in self.fold_rows.values()]
        return [_bootstrap_weights(self.samples, rows, rng) for rows in self.fold_rows.values()]

    @cached_property
    def _group_correlations(self) -> np.ndarray:
        """How far each two folds score the same patients, or the same hospitals where those are held out."""
        return overlap.fold_correlations(self.samples.groups, list(self.fold_rows.values()))

    @cached_property
    def _has_lone_hospital(self) -> bool:
        """Resampling within such a fold cannot show how hospitals differ. The spread between folds can."""
        groups, patients = self.samples.groups, self.samples.patients
        return any(len(set(groups[rows])) == 1 < len(set(patients[rows])) for rows in self.fold_rows.values())

    @cached_property
    def _effective_n(self) -> dict[str, float]:
        """For each metric that is a share, the number of coin tosses whose share would vary as much."""
        # A patient's slides count as one case, unless their labels differ.
        cases = np.char.add(self.samples.patients.astype(str), np.char.add("/", self.outcome.strata.astype(str)))
        case_rows = [rows[np.unique(cases[rows], return_index=True)[1]] for rows in self.fold_rows.values()]
        fold_variances = [self.outcome.chance_variances(rows) for rows in case_rows]
        correlations = overlap.fold_correlations(cases, case_rows)
        pooled_variances = self.outcome.chance_variances(np.unique(cases, return_index=True)[1])
        effective_n = {}
        for metric, pooled_variance in pooled_variances.items():
            if self.outcome.target.is_pooled(metric):
                variance = pooled_variance
            else:
                variance = overlap.variance_of_mean(np.array([fold[metric] for fold in fold_variances]), correlations)
            if not np.isnan(variance):
                effective_n[metric] = _TOSS_VARIANCE / variance
        return effective_n

    def _combined(self, model: str) -> Arrays:
        """Each metric over all folds, for each row of `_weights`."""
        if model not in self._overall:
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # An undefined metric is NaN.
                found = {metric: np.nanmean(values, 0) for metric, values in self._resampled(model).items()}
            if len(self.fold_rows) > 1 and (pooled := list(filter(self.outcome.target.is_pooled, found))):
                whole = self._pooled_metrics(model)
                found |= {metric: whole[metric] for metric in pooled}
            self._overall[model] = found
        return self._overall[model]

    def _pooled_metrics(self, model: str) -> Arrays:
        """Return each metric over all folds at once. A sample's rows share its weight, so that it counts once."""
        fold_rows = list(self.fold_rows.values())
        rows = np.concatenate(fold_rows)
        times_scored = overlap.times_scored(self.samples.patients, fold_rows)
        return self.outcome.metrics(self.columns[model], rows, np.hstack(self._weights) / times_scored[rows])

    def _fold_metrics(self, model: str, rows: np.ndarray, weights: np.ndarray) -> Arrays:
        """Return each metric on the `rows` of one fold, for each row of `weights`."""
        if not self.has_repeats:
            return self.outcome.metrics(self.columns[model], rows, weights)
        # An outcome takes its pattern of censoring and its horizons from all the rows that it holds. So it is given
        # each sample once: this fold's rows, followed by the first rows of everyone else.
        in_fold = np.isin(self.samples.patients, self.samples.patients[rows])
        cohort_rows = np.concatenate([rows, np.flatnonzero(self.is_first & ~in_fold)])
        columns = {name: column[cohort_rows] for name, column in self.columns[model].items()}
        return self.outcome.take(cohort_rows).metrics(columns, np.arange(len(rows)), weights)

    def _resampled(self, model: str) -> Arrays:
        """Each metric as folds × rows of `_weights`."""
        if model not in self._metrics:
            pairs = zip(self.fold_rows.values(), self._weights, strict=True)
            folds = [self._fold_metrics(model, rows, weights) for rows, weights in pairs]
            self._metrics[model] = {metric: np.array([fold[metric] for fold in folds]) for metric in folds[0]}
        return self._metrics[model]

    def _estimate(self, means: np.ndarray, folds: np.ndarray, effective_n: float | None = None) -> Estimate:
        """Resampling few hospitals, or few events, can vary too little. So the widest of the intervals holds."""
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # An undefined metric is NaN.
            low, high = np.nanquantile(means[1:].reshape(-1, RESAMPLES), [0.025, 0.975], axis=1)
            ends = [means[0], *low, *high, *(wilson(means[0], effective_n) if effective_n else ())]
            if self._has_lone_hospital:
                margin = overlap.student_margin(folds, self._group_correlations)
                ends += [means[0] - margin, means[0] + margin]
            limits = np.array([np.nanmin(ends), np.nanmax(ends)])
        widening = SHARED_TRAINING if len(self.fold_rows) > 1 else 1
        return Estimate(float(means[0]), *(means[0] + widening * (limits - means[0])).tolist())


def wilson(share: float, tosses: float) -> tuple[float, float]:
    pull = Z_95**2 / tosses
    middle, half = share + pull / 2, np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return (middle - half) / (1 + pull), (middle + half) / (1 + pull)


def _bootstrap_weights(samples: Samples, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return resamples × `rows`: a row of ones, then the resamples of patients, then any of hospitals."""
    weights = [np.ones((1, len(rows))), _resample(samples.patients[rows], rng)]
    if len(set(samples.groups)) < len(set(samples.patients)):
        weights.append(_resample(samples.groups[rows], rng))
    return np.vstack(weights)


def _resample(units: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """How often each sample is drawn. Drawing one unit fewer keeps the variance right when units are few."""
    names, unit = np.unique(units, return_inverse=True)
    return rng.multinomial(max(1, len(names) - 1), np.full(len(names), 1 / len(names)), RESAMPLES)[:, unit]
