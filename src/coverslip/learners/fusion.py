"""Combining models by their held-out scores on the training samples."""

from collections.abc import Callable, Sequence

import numpy as np

from coverslip.learners.learner import Fit, Training
from coverslip.outcomes.linear import fit_weights
from coverslip.outcomes.outcome import Arrays, Outcome

_LEAST_SLOPE = 0.05
_UNEQUAL = 0.5
"""The prior SD of a member's weight, as a share of the equal weight."""
_BASELINE_SPREAD, _ADDED_SPREAD = 0.5, 0.3

Rule = Callable[[Outcome, np.ndarray], np.ndarray]


def among_equals(outcome: Outcome, scores: np.ndarray) -> np.ndarray:
    """Equal weights, unless the data speak clearly for some members."""
    equal = _slope(outcome, scores.mean(0)) / len(scores)
    return fit_weights(outcome.loss, scores, equal, _UNEQUAL * equal * len(scores) ** 0.5)[0].clip(equal / 100)


def onto_baseline(outcome: Outcome, scores: np.ndarray) -> np.ndarray:
    """The first member as it is, and the second only as far as the data show that it adds something."""
    prior, spread = np.array([_slope(outcome, scores[0]), 0]), np.array([_BASELINE_SPREAD, _ADDED_SPREAD])
    return fit_weights(outcome.loss, scores, prior, spread)[0].clip([_LEAST_SLOPE, 0])


def _slope(outcome: Outcome, scores: np.ndarray) -> float:
    return max(_LEAST_SLOPE, fit_weights(outcome.loss, scores[None], spread=3.0)[0][0])


def fuse(members: Sequence[Fit], training: Training, rule: Rule) -> Fit:
    """Members are put on one scale and then weighted. The fusion's own held-out scores are cross-fitted."""
    held_out = np.all([member.held_out for member in members], 0)
    offsets = np.array([member.scores.mean(0) for member in members])
    spreads = np.array([member.scores[member.held_out].std() or 1.0 for member in members])
    scores = (np.array([member.scores for member in members]) - offsets[:, None]) / spreads[:, None, None]

    def weights_from(rows: np.ndarray) -> np.ndarray:
        weights = rule(training.outcome.take(rows), scores[:, rows])
        return weights / weights.sum()

    weights = weights_from(np.flatnonzero(held_out))
    fused = np.tensordot(weights, scores, 1)
    if held_out.all():
        for rows, held in training.inner_splits():
            fused[held] = np.tensordot(weights_from(rows), scores[:, held], 1)
    state = {"offsets": offsets, "weights": weights / spreads}
    return Fit(state, fused, held_out, {"shares": weights.round(3).tolist()})


def predict_fused(state: Arrays, members: Sequence[np.ndarray]) -> np.ndarray:
    return np.tensordot(state["weights"], np.array(members) - state["offsets"][:, None], 1)
