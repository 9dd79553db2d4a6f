"""The discrete-time likelihood of the survival paper."""

import numpy as np
import scipy

BINS = 4


class DiscreteLoss:
    """Hazards in bins cut at the quartiles of the event times. A censored patient is credited with their whole bin."""

    def __init__(self, time: np.ndarray, event: np.ndarray) -> None:
        cuts = np.quantile(time[event] if event.any() else time, np.arange(1, BINS) / BINS)
        self.edges = np.unique(cuts[cuts > time.min()])  # Tied times would otherwise leave bins empty.
        self.width = len(self.edges) + 1
        own = np.searchsorted(self.edges, time, side="right")[:, None]
        self._exposed = np.arange(self.width) <= own
        self._died = (np.arange(self.width) == own) & event[:, None]

    def __call__(self, outputs: np.ndarray, rows: np.ndarray) -> tuple[float, np.ndarray]:
        exposed, died = self._exposed[rows], self._died[rows]
        return -(scipy.special.log_expit(np.where(died, outputs, -outputs)) * exposed).sum(), (
            scipy.special.expit(outputs) - died
        ) * exposed


def discrete_risk(outputs: np.ndarray) -> np.ndarray:
    """Minus the sum of the survival curve."""
    return -np.cumprod(scipy.special.expit(-outputs.astype(float)), axis=1).sum(1, keepdims=True)
