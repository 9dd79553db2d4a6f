"""Classes as an outcome."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from coverslip.outcomes.arithmetic import ratio
from coverslip.outcomes.classes import metrics
from coverslip.outcomes.classes.likelihood import CrossEntropy, log_softmax, profile_loss
from coverslip.outcomes.linear import fit_weights
from coverslip.outcomes.outcome import Arrays

SET_SEPARATOR = "|"
_LEAST_SLOPE = 1e-3  # Scores that tell nothing still keep their order, so that their AUC is their own.


@dataclass(frozen=True)
class ClassTarget:
    classes: tuple[str, ...]
    coverage: float = 0.9
    kind = "classes"
    headline = "auc"

    @property
    def width(self) -> int:
        return len(self.classes)

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.classes

    def is_pooled(self, metric: str) -> bool:
        return not metric.startswith(("auc", "auprc"))

    def bag_scores(self, outputs: np.ndarray) -> np.ndarray:
        return log_softmax(outputs.astype(float))

    def contrast(self, scores: np.ndarray) -> np.ndarray:
        return scores - scores.mean(-1, keepdims=True)

    def columns(self, scores: np.ndarray, calibration: Arrays) -> Arrays:
        """`predicted` is the class whose chance most exceeds its frequency, which gives rare classes their due."""
        chances = _chances(scores, calibration)
        best = (chances / calibration["frequencies"]).argmax(1)
        inside = (chances >= calibration["least"]) | (np.arange(self.width) == best[:, None])
        names = np.array(self.classes)
        return {
            "predicted": names[best],
            **{f"p_{name}": own for name, own in zip(self.classes, chances.T, strict=True)},
            "set": np.array([SET_SEPARATOR.join(names[row]) for row in inside], str),
        }

    def log_odds(self, columns: Mapping[str, np.ndarray], calibration: Arrays) -> np.ndarray:
        return np.log(self.chances(columns).clip(1e-30))

    def chances(self, columns: Mapping[str, np.ndarray]) -> np.ndarray:
        """Samples × classes."""
        return np.column_stack([columns[f"p_{name}"] for name in self.classes])


def _chances(scores: np.ndarray, calibration: Arrays) -> np.ndarray:
    return np.exp(log_softmax(calibration["slope"] * scores + calibration["intercepts"]))


@dataclass(frozen=True, eq=False)
class Classes:
    labels: np.ndarray
    """Indices into the target's classes."""
    target: ClassTarget

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: np.ndarray) -> "Classes":
        return Classes(self.labels[rows], self.target)

    @property
    def strata(self) -> np.ndarray:
        return self.labels

    @property
    def values(self) -> Arrays:
        return {"label": self.labels}

    @cached_property
    def truth(self) -> np.ndarray:
        return self.labels[:, None] == np.arange(self.target.width)

    def tally(self, patients: np.ndarray) -> dict[str, int]:
        return {name: len(set(patients[own])) for name, own in zip(self.target.classes, self.truth.T, strict=True)}

    def loss(self, scores: np.ndarray) -> tuple[float, np.ndarray]:
        return profile_loss(scores, self.truth)[:2]

    def bag_loss(self) -> CrossEntropy:
        return CrossEntropy(self.truth)

    def quality(self, scores: np.ndarray) -> float:
        once, pairs = np.ones((1, len(self))), zip(self.truth.T, log_softmax(scores).T, strict=True)
        return float(metrics.macro([metrics.auc(*metrics.ranked_counts(*pair, once)) for pair in pairs])[0])

    def chance_variances(self, rows: np.ndarray) -> dict[str, float]:
        own = self.truth[rows].sum(0)
        others, quarter = len(rows) - own, np.full(len(own), 0.25)
        by_class = {"auc": ratio(np.full(len(own), (len(rows) + 1) / 12), own * others)}
        by_class |= dict.fromkeys(("sensitivity", "coverage", "auprc"), ratio(quarter, own))
        by_class["specificity"] = ratio(quarter, others)
        found = dict.fromkeys(("accuracy", "coverage", *(f"top_{k}_accuracy" for k in self._tops)), 0.25 / len(rows))
        present = np.count_nonzero(own)
        # The classes' AUCs are not independent: those of two classes are one number.
        found["auc"] = np.nansum(by_class["auc"]) / present / (present - 1) if present > 1 else np.nan
        found["balanced_accuracy"] = np.nansum(by_class["sensitivity"]) / present**2
        return found | self._named(by_class)

    def calibrate(self, scores: np.ndarray, held_out: np.ndarray) -> Arrays:
        """A temperature and intercepts, then each class's conformal threshold, all from held-out scores."""
        scores, outcome = scores[held_out], self.take(held_out)
        scale = self.target.contrast(scores - scores.mean(0)).std() or 1.0
        slope = max(_LEAST_SLOPE, fit_weights(outcome.loss, scores[None] / scale, spread=3.0)[0][0]) / scale
        found = {"slope": np.array([slope]), "intercepts": profile_loss(slope * scores, outcome.truth)[2]}
        frequencies = self.truth.sum(0).clip(0.5) / len(self)
        found["intercepts"] += np.log(frequencies / _chances(scores, found).mean(0))  # A few held out may lack a class.
        chances = _chances(scores, found)
        least = [
            np.r_[0, np.sort(own[members])][int((members.sum() + 1) * (1 - self.target.coverage) + 1e-9)]
            for own, members in zip(chances.T, outcome.truth.T, strict=True)
        ]
        return found | {"frequencies": frequencies, "least": np.array(least)}

    def metrics(self, columns: Mapping[str, np.ndarray], rows: np.ndarray, weights: np.ndarray) -> Arrays:
        names, truth, chances = np.array(self.target.classes), self.truth[rows], self.target.chances(columns)[rows]
        called, everyone = columns["predicted"][rows, None] == names, np.ones(len(rows))
        inside = np.array([[name in own.split(SET_SEPARATOR) for name in names] for own in columns["set"][rows]])
        counts = [metrics.ranked_counts(*pair, weights) for pair in zip(truth.T, chances.T, strict=True)]

        def shares(values: np.ndarray, among: np.ndarray) -> list[np.ndarray]:
            return [metrics.share(*pair, weights) for pair in zip(values.T, among.T, strict=True)]

        by_class = {
            "auc": [metrics.auc(*own) for own in counts],
            "auprc": [metrics.average_precision(*own) for own in counts],
            "sensitivity": shares(called, truth),
            "specificity": shares(~called, ~truth),
            "coverage": shares(inside, truth),
        }
        rank = (chances >= chances[truth][:, None]).sum(1)
        by_sample = {"accuracy": called[truth]} | {f"top_{k}_accuracy": rank <= k for k in self._tops}
        by_sample |= {"brier": np.square(chances - truth).mean(1), "coverage": inside[truth], "set_size": inside.sum(1)}
        found = {"auc": metrics.macro(by_class["auc"]), "balanced_accuracy": metrics.macro(by_class["sensitivity"])}
        found |= {name: metrics.share(values, everyone, weights) for name, values in by_sample.items()}
        return found | self._named(by_class)

    @property
    def _tops(self) -> list[int]:
        return [k for k in (2, 3, 5) if k < self.target.width]

    def _named(self, by_class: Mapping[str, list[np.ndarray] | np.ndarray]) -> dict:
        return {
            f"{metric}_{name}": value
            for metric, values in by_class.items()
            for name, value in zip(self.target.classes, values, strict=True)
        }
