"""Mutual information between features cut into three levels, counted on bit sets."""

import numpy as np


class Levels:
    """Z-scores, features × samples, cut at −1 and +1. Information is in nats, for every feature at once."""

    def __init__(self, standard: np.ndarray) -> None:
        self._samples = standard.shape[1]
        counts = np.arange(self._samples + 1)
        self._n_log_n = counts * np.log(counts.clip(1))
        self._low, self._high = _bit_sets(standard < -1), _bit_sets(standard > 1)
        self._counts = self._levels_among(_bit_sets(np.ones((1, self._samples), bool)))
        self._own = self._n_log_n.take(self._counts).sum(0)

    def information_on(self, members: np.ndarray) -> np.ndarray:
        return self._information([_bit_sets(members[None])])

    def information_with(self, feature: int) -> np.ndarray:
        return self._information([self._low[:, feature, None], self._high[:, feature, None]])

    def _information(self, parts: list[np.ndarray]) -> np.ndarray:
        """With the division of the samples into these parts and the rest."""
        cells = [self._levels_among(part) for part in parts]
        cells.append(self._counts - sum(cells))
        joint = sum(self._n_log_n.take(own).sum(0) - self._n_log_n[own[:, 0].sum()] for own in cells)
        return (joint - self._own + self._n_log_n[-1]) / self._samples

    def _levels_among(self, part: np.ndarray) -> np.ndarray:
        """3 × features: how many of these samples are low, high and neither."""
        low, high = (np.bitwise_count(level & part).sum(0, np.int32) for level in (self._low, self._high))
        return np.stack([low, high, np.bitwise_count(part).sum(dtype=np.int32) - low - high])


def _bit_sets(members: np.ndarray) -> np.ndarray:
    """Words × rows, with a bit for each sample."""
    packed = np.packbits(members, axis=1)
    return np.ascontiguousarray(np.pad(packed, ((0, 0), (0, -packed.shape[1] % 8))).view(np.uint64).T)
