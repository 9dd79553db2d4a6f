import numpy as np
import pytest
import torch
from plain_mil import plain_head, plain_loss

from coverslip.learners.mil import transmil
from coverslip.learners.mil.head import Masks
from coverslip.learners.mil.learner import HEADS
from coverslip.outcomes.survival.discrete import DiscreteLoss


def twins(kind, features=24, dropout=0.0):
    """The plain one is in float64, since oneDNN gives wrong float32 gradients for its 33-tap filter on some CPUs."""
    torch.manual_seed(0)
    fast, plain = HEADS[kind](features, 4, dropout), plain_head(kind, features, 0.0).double()
    plain.load_state_dict(fast.state_dict())
    for block in (module for module in fast.modules() if isinstance(module, transmil.Block)):
        block.masks.rate = 0
    return fast, plain


def assert_same_gradients(fast, plain, tolerance):
    ours, theirs = dict(fast.named_parameters()), dict(plain.named_parameters())
    for name, parameter in theirs.items():
        assert (ours[name].grad - parameter.grad).norm() <= tolerance * parameter.grad.norm() + 1e-6, name


@pytest.mark.parametrize(
    ("kind", "count"), [("mean", 526_852), ("max", 526_852), ("abmil", 592_645), ("transmil", 2_673_172)]
)
def test_parameter_counts_are_the_papers(kind, count):
    assert sum(parameter.numel() for parameter in HEADS[kind](1024, 4, 0.25).parameters()) == count


@pytest.mark.parametrize("kind", HEADS)
def test_stacked_bags_give_the_plain_outputs_and_gradients(kind):
    fast, plain = twins(kind)
    bags = [torch.randn(size, 24) for size in (1, 37, 300)]
    loss = DiscreteLoss(np.array([1.0, 2, 3, 4, 5]), np.array([True, False, True, True, True]))
    rows = np.array([0, 1, 4])
    expected = torch.stack([plain(bag.double()) for bag in bags])
    total = sum(
        plain_loss(row, *truth) for row, truth in zip(expected, [(0, False), (0, True), (3, False)], strict=True)
    )
    total.backward()
    outputs = fast(torch.cat(bags), [1, 37, 300])
    value, gradient = loss(outputs.detach().numpy(), rows)
    outputs.backward(torch.from_numpy(gradient).float())
    torch.testing.assert_close(outputs, expected.float(), atol=2e-4, rtol=1e-3)
    assert value == pytest.approx(total.item(), rel=1e-4)
    assert_same_gradients(fast, plain, 2e-3)


@pytest.mark.parametrize("kind", ["mean", "max", "abmil"])
def test_dropout_has_the_gradient_of_a_plain_mask(kind, monkeypatch):
    fast, plain = twins(kind, dropout=0.25)
    bag, keep = torch.randn(50, 24), (torch.rand(50, 512) > 0.25).float()
    monkeypatch.setattr(fast.masks, "draw", lambda rows, like: keep)
    monkeypatch.setattr(plain.dropout, "forward", lambda hidden: hidden * keep / 0.75)
    fast(bag, [50]).square().sum().backward()
    plain(bag.double()).square().sum().backward()
    assert_same_gradients(fast, plain, 1e-4)


@pytest.mark.parametrize("kind", ["mean", "abmil", "transmil"])
def test_bfloat16_gradients_point_the_same_way(kind):
    fast, plain = twins(kind)
    bag = torch.randn(60, 24)
    with torch.autocast("cpu", torch.bfloat16):
        outputs = fast(bag.bfloat16(), [60])
    outputs.float().sum().backward()
    plain(bag.double()).sum().backward()
    ours, theirs = (torch.cat([p.grad.flatten() for _, p in sorted(m.named_parameters())]) for m in (fast, plain))
    assert torch.cosine_similarity(ours, theirs, 0) > 0.99


def test_masks_keep_the_stated_share_and_differ():
    torch.manual_seed(0)
    masks = Masks(0.25)
    first, second = (masks.draw(400, torch.zeros(1)) for _ in range(2))
    assert first.mean().item() == pytest.approx(0.75, abs=0.005)
    assert (first * second).mean().item() == pytest.approx(0.75**2, abs=0.005)


def test_transmil_gives_the_same_answer_when_heads_take_turns(monkeypatch):
    fast, _ = twins("transmil")
    bag = torch.randn(300, 24)
    together = fast(bag, [300])
    monkeypatch.setattr(transmil, "_MANY_TOKENS", 0)
    torch.testing.assert_close(fast(bag, [300]), together, atol=1e-5, rtol=1e-4)
