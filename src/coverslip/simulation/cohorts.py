"""Outcomes that depend on a known risk."""

import numpy as np

_MEDIAN_DAYS, _FOLLOW_UP_DAYS = 900, (500, 3600)


def simulate_survival(log_hazard: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Whole days of follow-up under proportional hazards, and whether each ended in the event."""
    death = _MEDIAN_DAYS * rng.exponential(1 / np.log(2), len(log_hazard)) / np.exp(log_hazard)
    last_seen = rng.uniform(*_FOLLOW_UP_DAYS, len(log_hazard))
    return np.ceil(np.minimum(death, last_seen)), death <= last_seen
