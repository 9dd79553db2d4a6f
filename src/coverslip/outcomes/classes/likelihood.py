"""The multinomial likelihood."""

import numpy as np

_STEADYING = 0.05  # Keeps the intercepts finite where a class is absent, or the scores separate the classes.


def log_softmax(scores: np.ndarray) -> np.ndarray:
    shifted = scores - scores.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def profile_loss(scores: np.ndarray, truth: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """The cross-entropy at the best intercepts, its gradient, and those intercepts. `truth` is samples × classes.

    Like Cox's loss, it is unmoved when a constant is added to a column, so no learner needs an intercept of its own.
    """
    if not len(scores):
        return 0.0, np.zeros(scores.shape), np.zeros(scores.shape[1])
    centre, counts = scores.mean(0, dtype=np.float64), truth.sum(0)
    centred, prior = scores - centre, np.log(counts + 0.5)

    def at(shift: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(centred + prior + shift)
        return _STEADYING * shift @ shift / 2 - logs[truth].sum(), np.exp(logs)

    shift = np.zeros(len(counts))
    value, chances = at(shift)
    for _ in range(100):
        slope = chances.sum(0) - counts + _STEADYING * shift
        step = np.linalg.solve(np.diag(chances.sum(0) + _STEADYING) - chances.T @ chances, slope)
        if slope @ step < 1e-10:
            break
        while (tried := at(shift - step))[0] > value and np.abs(step).max() > 1e-9:
            step /= 2
        shift, (value, chances) = shift - step, tried
    gradient = chances - truth
    return float(value), gradient - gradient.mean(0), prior + shift - centre


class CrossEntropy:
    """For networks. Each class counts equally, and calibration puts their frequencies back."""

    def __init__(self, truth: np.ndarray) -> None:
        counts = truth.sum(0)
        self.width, self._truth = len(counts), truth
        self._weights = truth @ (len(truth) / np.count_nonzero(counts) / counts.clip(1))[:, None]

    def __call__(self, outputs: np.ndarray, rows: np.ndarray) -> tuple[float, np.ndarray]:
        logs, truth, weights = log_softmax(outputs), self._truth[rows], self._weights[rows]
        return -(weights * logs)[truth].sum(), weights * (np.exp(logs) - truth)
