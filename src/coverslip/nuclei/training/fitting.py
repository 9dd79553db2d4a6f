"""The loss and the loop that lowers it."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, one_hot

from coverslip.nuclei.network import RAYS
from coverslip.nuclei.outlines import CELL_TYPES
from coverslip.nuclei.training.crops import Batch
from coverslip.nuclei.training.muon import Muon
from coverslip.runtime.torch_device import training_dtype

LEARNING_RATE = 8e-3
TEACHER_SHARE = 0.6
CENTRE_WEIGHT, TYPE_WEIGHT = 4.0, 0.3
STEPS_BEFORE_CAPTURE = 3


def _split(output: Tensor, chosen: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Centre logits of all cells, and rays and type logits of the chosen ones."""
    cells = output.flatten(1, 2)
    picked = cells.gather(1, chosen[..., None].expand(-1, -1, cells.shape[2])).float()
    return cells[..., 0].float(), picked[..., 1 : 1 + RAYS], picked[..., 1 + RAYS :]


def star_loss(output: Tensor, batch: Batch, type_weights: Tensor, taught: Tensor | None) -> Tensor:
    """Errors of centres, rays and types, against the annotations blended with a teacher's output, if any."""
    centres, rays, types = _split(output, batch.chosen)
    true_centres, true_rays = batch.centres, batch.rays
    true_types = one_hot(batch.types + 1, len(CELL_TYPES) + 1)[..., 1:] * type_weights
    if taught is not None:
        taught_centres, taught_rays, taught_types = _split(taught, batch.chosen)
        true_centres = true_centres.lerp(taught_centres.sigmoid(), TEACHER_SHARE)
        true_rays = true_rays.lerp(taught_rays.clamp(min=0.1), TEACHER_SHARE)
        true_types = true_types.lerp(taught_types.softmax(dim=-1), TEACHER_SHARE)
    # Only central cells are ever read, and a small nucleus, with fewer cells, counts as much as a large one.
    radii = true_rays.mean(dim=-1)
    weights = batch.centres.gather(1, batch.chosen) ** 2 / (radii + 2)
    weights = weights / weights.sum().clamp(min=1e-6)
    centre_loss = binary_cross_entropy_with_logits(centres, true_centres, batch.trust)
    ray_loss = (weights * batch.trust**2 * (rays - true_rays).abs().mean(dim=-1) / (radii + 1)).sum()
    type_loss = -(weights[..., None] * true_types * types.log_softmax(dim=-1)).sum()
    return CENTRE_WEIGHT * centre_loss + 2 * ray_loss + TYPE_WEIGHT * type_loss


def fit(
    network: nn.Module,
    draw: Callable[[], Batch],
    type_weights: Tensor,
    *,
    steps: int,
    teacher: nn.Module | None = None,
    on_step: Callable[[], None],
) -> None:
    """Trains `network` in place, and leaves it in evaluation mode."""
    device = type_weights.device
    cuda = device.type == "cuda"
    halved = training_dtype(device) == torch.bfloat16
    rate = torch.zeros((), device=device)
    optimiser = Muon(network, rate)

    def step() -> None:
        batch = draw()
        network.zero_grad()
        with torch.autocast(device.type, torch.bfloat16, enabled=halved, cache_enabled=False):
            with torch.no_grad():
                taught = None if teacher is None else teacher(batch.pixels)
            output = network(batch.pixels)
        star_loss(output, batch, type_weights, taught).backward()
        optimiser.step()

    network.train()
    advance = _replayed(step) if cuda else step
    for done in range(steps):
        rate.fill_(LEARNING_RATE * min((done + 1) / (0.03 * steps), 1 - done / steps))
        advance()
        on_step()
    network.eval()


def _replayed(step: Callable[[], None]) -> Callable[[], None]:
    """`step` as a CUDA graph: its thousand small kernels take longer to launch than to run."""
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(STEPS_BEFORE_CAPTURE):
            step()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return graph.replay
