"""The features of one training set as the selectors see them, and the correlation filter."""

import numpy as np

from coverslip.pathomics.kernel import Kernel

MAX_CORRELATION = 0.95
_LEAST_SPREAD = 1e-6
"""An SD below this share of the mean is float32's rounding, and the feature counts as constant."""


class Candidates:
    """The samples `rows` of `features`, which is features × samples so that each feature's values lie together."""

    def __init__(self, features: np.ndarray, rows: np.ndarray) -> None:
        self.values = np.empty((len(features), len(rows)), np.float32)
        """With the mean in place of an undefined value."""
        self.standard = np.empty_like(self.values)
        """Z-scores, or zeros for a feature that is constant or mostly undefined."""
        self.dropped = ~_standardise(np.ascontiguousarray(features, np.float32), rows, self.values, self.standard)
        """The features that are so far known to be unusable or to fail the filter."""
        self._kept = np.zeros(len(features), bool)

    def correlations(self, feature: int) -> np.ndarray:
        """The absolute Pearson correlation of every feature with this one."""
        return np.abs(self.standard @ (self.standard[feature] / self.standard.shape[1]))

    def passes_filter(self, feature: int) -> bool:
        """Whether no earlier feature that passes is correlated with this one above 0.95.

        A selector asks about a few hundred features, so deciding on demand spares nearly all of the correlation matrix.
        """
        waiting, twins = [feature], {}
        while waiting:
            own = waiting[-1]
            if self._kept[own] or self.dropped[own]:
                waiting.pop()
                continue
            if own not in twins:
                twins[own] = np.flatnonzero(self.correlations(own) > MAX_CORRELATION)
            # Rounding can make one feature the twin of another and not the reverse. What is decided stands.
            undecided = twins[own][~(self.dropped[twins[own]] | self._kept[twins[own]])]
            if undecided[0] < own:
                waiting.append(undecided[0])
            else:
                self._kept[own], self.dropped[undecided[1:]] = True, True
        return bool(self._kept[feature])


@Kernel
def _standardise(features: np.ndarray, rows: np.ndarray, values: np.ndarray, standard: np.ndarray) -> np.ndarray:
    usable = np.zeros(len(features), np.bool_)
    for feature in range(len(features)):
        own, total, known, squares = values[feature], 0.0, 0, 0.0
        for place in range(len(rows)):
            own[place] = features[feature, rows[place]]
            if np.isfinite(own[place]):
                total += own[place]
                known += 1
        mean = total / max(known, 1)
        for place in range(len(rows)):
            if not np.isfinite(own[place]):
                own[place] = mean
            squares += (own[place] - mean) ** 2
        spread = np.sqrt(squares / len(rows))
        usable[feature] = 2 * known >= len(rows) and spread > _LEAST_SPREAD * abs(mean)
        gain = 1 / spread if usable[feature] else 0.0
        for place in range(len(rows)):
            standard[feature, place] = (own[place] - mean) * gain
    return usable
