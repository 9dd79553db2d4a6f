"""Guided Grad-CAM of a few patches, from one pass forward and one back."""

import contextlib
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import nn

from coverslip.learners.densenet.network import DenseNet, as_images, full_precision
from coverslip.outcomes.outcome import Target

_NUDGE = 1e-4


def guided_grad_cam(
    network: DenseNet, patches: np.ndarray, slopes_at: Callable[[np.ndarray], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Grad-CAM on the grid of the last feature maps, and Guided Grad-CAM in the shape of `patches`.

    From the network's outputs, `slopes_at` gives the gradient of the score that is to be explained.
    """
    images = as_images(patches).requires_grad_()
    with full_precision(), _guided(network):
        maps = network.maps(images)
        outputs = network.out(maps.detach().mean((2, 3)))
        slopes = torch.tensor(slopes_at(outputs.detach().cpu().numpy())).to(outputs)
        # Only a mean and a linear layer follow the maps, so their gradient is known, and is the same at every place.
        weights = (slopes @ network.out.weight.detach())[..., None, None] / maps[0, 0].numel()
        (gradient,) = torch.autograd.grad(maps, images, weights.expand_as(maps))
    cam = (weights * maps.detach()).sum(1, keepdim=True).relu()
    guided = gradient * nn.functional.interpolate(cam, images.shape[2:], mode="bilinear")
    return cam[:, 0].cpu().numpy(), guided.permute(0, 2, 3, 1).cpu().numpy()


def score_slopes(target: Target, column: int, outputs: np.ndarray) -> np.ndarray:
    """How each of the network's outputs moves a column of the scores, by central differences.

    For a class, that score is its logit less the mean logit: what all logits share moves no prediction.
    """

    def score(nudge: np.ndarray) -> np.ndarray:
        return target.contrast(target.bag_scores(outputs + nudge))[:, column]

    return np.column_stack([score(own) - score(-own) for own in _NUDGE * np.eye(outputs.shape[1])]) / (2 * _NUDGE)


@contextlib.contextmanager
def _guided(network: nn.Module) -> Iterator[None]:
    """Meanwhile, every ReLU passes back only positive gradients."""

    def guide(_module: nn.Module, _inputs: object, output: torch.Tensor) -> None:
        output.register_hook(torch.relu)

    with contextlib.ExitStack() as hooks:
        for module in network.modules():
            if isinstance(module, nn.ReLU):
                hooks.enter_context(module.register_forward_hook(guide))
        yield
