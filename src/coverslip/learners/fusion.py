"""Combining models by their held-out scores on the training samples."""

from collections.abc import Callable, Sequence

import numpy as np

from coverslip.learners.learner import Fit, Training
from coverslip.outcomes.linear import fit_weights
from coverslip.outcomes.outcome import Arrays, Outcome

_LEAST_SLOPE = 0.05
_LEVELLED = 0.25
_UNEQUAL = 0.3
_BASELINE_SPREAD, _ADDED_SPREAD = 0.5, 0.3

Fusion = Callable[[Sequence[Fit], Training], Fit]
Rule = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From each member's own calibration slope to the prior mean and SD of its weight."""


def among_equals(slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The average of the calibrated members, unless the data speak clearly for another mix."""
    prior = (slopes + _LEVELLED * (slopes.mean() - slopes)) / len(slopes)
    return prior, _UNEQUAL * prior * len(slopes) ** 0.5


def onto_baseline(slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first member as it is, and the second only as far as the data show that it adds something."""
    return np.array([slopes[0], 0]), np.array([_BASELINE_SPREAD, _ADDED_SPREAD])


def fuse(members: Sequence[Fit], training: Training, rule: Rule) -> Fit:
    """Members are put on one scale and then weighted. The fusion's own held-out scores are cross-fitted."""
    held_out = np.all([member.held_out for member in members], 0)
    offsets = np.array([member.scores.mean(0) for member in members])
    spreads = np.array([_spread(member.scores[member.held_out], training) for member in members])
    scores = (np.array([member.scores for member in members]) - offsets[:, None]) / spreads[:, None, None]

    def weights_from(rows: np.ndarray) -> np.ndarray:
        slopes = [_slope(training.outcome, own, rows[m.held_out[rows]]) for own, m in zip(scores, members, strict=True)]
        (prior, spread), shared = rule(np.array(slopes)), rows[held_out[rows]]
        weights = fit_weights(training.outcome.take(shared).loss, scores[:, shared], prior, spread)[0].clip(prior / 10)
        return weights / weights.sum()

    weights = weights_from(np.arange(len(held_out)))
    fused = np.tensordot(weights, scores, 1)
    if held_out.all():
        for rows, held in training.inner_splits():
            fused[held] = np.tensordot(weights_from(rows), scores[:, held], 1)
    state = {"offsets": offsets, "weights": weights / spreads}
    return Fit(state, fused, held_out, {"shares": weights.round(3).tolist()})


def _spread(scores: np.ndarray, training: Training) -> float:
    return training.outcome.target.contrast(scores - scores.mean(0)).std() or 1.0


def _slope(outcome: Outcome, scores: np.ndarray, rows: np.ndarray) -> float:
    return max(_LEAST_SLOPE, fit_weights(outcome.take(rows).loss, scores[None, rows], spread=3.0)[0][0])


def fuse_by_maximum(members: Sequence[Fit], training: Training) -> Fit:
    """The site-of-origin paper's rule, for members whose scores are log-probabilities. It learns nothing."""
    return Fit({}, predict_fused({}, [own.scores for own in members]), np.all([own.held_out for own in members], 0))


def predict_fused(state: Arrays, members: Sequence[np.ndarray]) -> np.ndarray:
    if "weights" not in state:
        return np.max(members, 0)
    return np.tensordot(state["weights"], np.array(members) - state["offsets"][:, None], 1)
