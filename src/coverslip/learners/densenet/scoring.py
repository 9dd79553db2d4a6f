"""From a bag of stored patches to its scores."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.special import logsumexp

from coverslip.cohort.bags import Bag
from coverslip.learners.cache import cache
from coverslip.learners.densenet.network import DenseNet, as_images, full_precision
from coverslip.learners.densenet.settings import PATCH_PIXELS
from coverslip.learners.learner import PATCHES
from coverslip.outcomes.outcome import Target
from coverslip.runtime import map_threads
from coverslip.runtime.progress import report_progress
from coverslip.runtime.torch_device import torch_device

_CPU_BATCH, _GPU_BATCH = 4, 128


def patch_of(bag: Bag, row: int) -> np.ndarray:
    """Patches are cached one by one, so that a bag that misses the budget is not read whole for each of them."""
    return cache.get((bag.key, row), lambda: bag.stored_row(row).reshape(PATCH_PIXELS, PATCH_PIXELS, 3))


def outputs_of(network: DenseNet, patches: np.ndarray, dtype: torch.dtype) -> torch.Tensor:
    with torch.autocast(torch_device().type, torch.bfloat16, enabled=dtype == torch.bfloat16):
        return network(as_images(patches, dtype))


@torch.no_grad()
def patch_scores(
    network: DenseNet, bag: Bag, target: Target, dtype: torch.dtype = torch.float32, progress: float = 1
) -> np.ndarray:
    """A batch never spans bags, so a sample's scores do not depend on the others."""
    size = _CPU_BATCH if torch_device().type == "cpu" else _GPU_BATCH
    batches = [range(start, min(start + size, bag.tiles)) for start in range(0, bag.tiles, size)]
    outputs = []
    cache.hold(PATCHES)
    with full_precision():
        for patches in map_threads(lambda rows: np.stack([patch_of(bag, row) for row in rows]), batches):
            outputs.append(outputs_of(network, patches, dtype))
            report_progress(progress)
    return target.bag_scores(torch.cat(outputs).cpu().numpy())


def sample_scores(by_patch: Sequence[np.ndarray]) -> np.ndarray:
    """For classes, the log of each sample's mean probability."""
    return np.stack([logsumexp(own, 0) - np.log(len(own)) for own in by_patch])
