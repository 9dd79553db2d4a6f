"""What the metrics of both outcomes share."""

import numpy as np

Z_95 = 1.959964


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """NaN where there is nothing to divide by."""
    return top / np.where(bottom > 0, bottom, np.nan)
