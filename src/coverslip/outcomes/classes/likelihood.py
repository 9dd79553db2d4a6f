"""The multinomial likelihood."""

import numpy as np

_STEADYING = 0.05  # Keeps the intercepts finite where a class is absent, or the scores separate the classes.
_LONGEST_STEP = 4.0


def log_softmax(scores: np.ndarray) -> np.ndarray:
    shifted = scores - scores.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def profile_loss(scores: np.ndarray, truth: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """The cross-entropy at the best intercepts, its gradient, and those intercepts. `truth` is samples × classes.

    Like Cox's loss, it is unmoved when a constant is added to a column, so no learner needs an intercept of its own.
    """
    if not len(scores):
        return 0.0, np.zeros(scores.shape), np.zeros(scores.shape[1])
    # Classes × samples, since NumPy is slow along a short last axis.
    logits, seen = np.array(scores.T, float, order="C"), np.ascontiguousarray(truth.T)
    centre, counts = logits.mean(1), seen.sum(1)
    prior = np.log(counts + 0.5)
    logits += (prior - centre)[:, None]
    logits -= logits.max(0)
    odds, fixed = np.exp(logits), logits[seen].sum()

    def at(shift: np.ndarray) -> float:
        return _STEADYING * shift @ shift / 2 + np.log(np.exp(shift) @ odds).sum() - counts @ shift - fixed

    shift = np.zeros(len(counts))
    value = at(shift)
    for _ in range(100):
        chances = odds * np.exp(shift)[:, None]
        chances /= chances.sum(0)
        expected = chances.sum(1)
        slope = expected - counts + _STEADYING * shift
        step = np.linalg.solve(np.diag(expected + _STEADYING) - chances @ chances.T, slope)
        if slope @ step < 1e-10:
            break
        step /= max(1, np.abs(step).max() / _LONGEST_STEP)
        while (tried := at(shift - step)) > value and np.abs(step).max() > 1e-9:
            step /= 2
        shift, value = shift - step, tried
    chances -= seen
    return float(value), (chances - chances.mean(1, keepdims=True)).T, prior + shift - centre


class CrossEntropy:
    """For networks. Each class counts equally, and calibration puts their frequencies back."""

    def __init__(self, truth: np.ndarray) -> None:
        counts = truth.sum(0)
        self.width, self._truth = len(counts), truth
        self._weights = truth @ (len(truth) / np.count_nonzero(counts) / counts.clip(1))[:, None]

    def __call__(self, outputs: np.ndarray, rows: np.ndarray) -> tuple[float, np.ndarray]:
        logs, truth, weights = log_softmax(outputs), self._truth[rows], self._weights[rows]
        return -(weights * logs)[truth].sum(), weights * (np.exp(logs) - truth)
