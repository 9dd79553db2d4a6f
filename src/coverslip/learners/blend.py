"""Choosing how strongly to regularise, softly."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from coverslip.outcomes.linear import fit_weights
from coverslip.outcomes.outcome import Outcome

_TEMPER = 0.5  # Held-out losses share their training data, so they are worth less than as many fresh patients.


def calibrated_loss(outcome: Outcome, held_out: np.ndarray) -> float:
    """The loss of held-out scores at their best scale, which is all that ranking and calibration care about."""
    return fit_weights(outcome.loss, held_out[None] / (held_out.std() or 1), spread=3.0)[1]


def blend_weights(losses: Sequence[float], prior: Sequence[float]) -> np.ndarray:
    """Weights for candidates. With few events the best is noise, so the prior leads until the data outweigh it."""
    return softmax(np.log(prior[: len(losses)]) - _TEMPER * np.array(losses))
