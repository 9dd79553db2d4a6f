"""A random sample of each training bag, on which the default recipe trains at a cost that bag size does not set."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from coverslip.cohort.bags import Bag
from coverslip.learners.cache import cache
from coverslip.outcomes.outcome import Arrays
from coverslip.runtime.progress import report_progress
from coverslip.store.keys import digest

_TILES_PER_BAG = (256, 128, 64, 32)
_MAX_VALUES = 1 << 27  # 512 MB.
_MAX_Z = 8.0


@dataclass(frozen=True, eq=False)
class Pool:
    tiles: np.ndarray
    """Standardised, bag after bag."""
    sizes: np.ndarray
    scaling: Arrays
    most: int
    """The size of a large bag's sample."""

    @property
    def starts(self) -> np.ndarray:
        return self.sizes.cumsum() - self.sizes

    def bags(self) -> list[np.ndarray]:
        return np.split(self.tiles, self.starts[1:])

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Bags × `count` × features, with replacement."""
        return self.tiles[self.starts[:, None] + rng.integers(self.sizes[:, None], size=(len(self.sizes), count))]


def pool_of(bags: Sequence[Bag], features: str) -> Pool:
    tiles, width = np.array([bag.tiles for bag in bags]), bags[0].width
    most = next((n for n in _TILES_PER_BAG if np.minimum(tiles, n).sum() * width <= _MAX_VALUES), _TILES_PER_BAG[-1])
    sizes = np.minimum(tiles, most)
    pooled = np.empty((sizes.sum(), width), np.float32)
    parts = np.split(pooled, sizes.cumsum()[:-1])
    cache.hold(("pool", features))
    for bag, part in zip(bags, parts, strict=True):
        part[:] = cache.get((bag.key, most), partial(sampled, bag, most))
        report_progress(0)
    centre = pooled.mean(0, dtype=np.float64).astype(np.float32)
    spread = np.sqrt(sum(np.square(part - centre).sum(0, dtype=np.float64) for part in parts) / len(pooled))
    useful = spread > 1e-6 * np.abs(centre)
    scaling = {"centre": centre, "gain": (useful / np.where(useful, spread, 1)).astype(np.float32)}
    return Pool(standardise(pooled, scaling), sizes, scaling, most)


def sampled(bag: Bag, most: int) -> np.ndarray:
    # Seeded by the bag's size alone, so that the sample is the same in every fold and file format.
    return bag.sample(most, np.random.default_rng(int(digest(bag.tiles), 16)))


def standardise(tiles: np.ndarray, scaling: Arrays) -> np.ndarray:
    """In place. The bound keeps a feature that hardly varies in training from swamping a new slide."""
    tiles -= scaling["centre"]
    tiles *= scaling["gain"]
    return np.clip(tiles, -_MAX_Z, _MAX_Z, out=tiles)
