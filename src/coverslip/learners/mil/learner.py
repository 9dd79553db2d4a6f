"""The paper's heads as a learner."""

import numpy as np
import torch

from coverslip.cohort.bags import Bag
from coverslip.cohort.samples import Samples
from coverslip.learners.learner import Fit, Model, Training
from coverslip.learners.mil.head import HIDDEN, Head
from coverslip.learners.mil.pooling import AbMil, MaxMil, MeanMil
from coverslip.learners.mil.settings import MilSettings
from coverslip.learners.mil.trainer import Trainer
from coverslip.learners.mil.transmil import TransMil
from coverslip.outcomes.outcome import Arrays, Target
from coverslip.runtime.progress import report_progress
from coverslip.runtime.torch_device import torch_device

HEADS: dict[str, type[Head]] = {"mean": MeanMil, "max": MaxMil, "abmil": AbMil, "transmil": TransMil}
_USUAL_BAGS, _USUAL_TILES = 48, 64


def fit(model: Model, training: Training) -> Fit:
    """One inner fold is held out, to stop training and to calibrate. The scored fold is never seen."""
    settings = MilSettings(**model.settings)
    seen, held = training.watched_split()
    trainer = Trainer(HEADS[model.kind], settings, training, model.features, seen)
    notes = trainer.train(held if settings.early_stopping else None)
    scores = trainer.scores(np.arange(len(training.samples)))
    if not settings.early_stopping:
        # Nothing has to be watched, so the model that predicts learns from everyone. The first only calibrates it.
        trainer = Trainer(HEADS[model.kind], settings, training, model.features, np.arange(len(scores)))
        trainer.train(None)
        own = trainer.scores(seen)
        scores = (scores - scores[seen].mean(0)) * own.std() / (scores[seen].std() or 1) + own.mean(0)
    state = {name: value.cpu().numpy() for name, value in trainer.head.state_dict().items()}
    state["usual"] = _usual(trainer.head, training.samples.bags[model.features], training)
    return Fit(state, scores, np.isin(np.arange(len(scores)), held), notes)


@torch.no_grad()
def predict(model: Model, state: Arrays, samples: Samples, target: Target) -> np.ndarray:
    """In float32 on every device, so that a saved model gives the same answer wherever it runs."""
    head = _restored(model, state)
    outputs = [head.pool(_embedded(head, bag), [bag.tiles]) for bag in samples.bags[model.features]]
    return target.bag_scores(torch.cat(outputs).cpu().numpy())


@torch.no_grad()
def explain(model: Model, state: Arrays, bag: Bag, target: Target) -> tuple[np.ndarray, np.ndarray]:
    head = _restored(model, state)
    attention, outputs = (own.cpu().numpy() for own in head.by_tile(_embedded(head, bag)))
    return np.tile(attention[:, None], target.width), target.bag_scores(outputs) - state["usual"]


@torch.no_grad()
def _usual(head: Head, bags: list[Bag], training: Training) -> np.ndarray:
    """The score of an average training tile."""
    rng = np.random.default_rng(training.seed)
    drawn = (torch.from_numpy(bags[row].sample(_USUAL_TILES, rng)) for row in rng.permutation(len(bags))[:_USUAL_BAGS])
    outputs = [head.eval().by_tile(head.embed(tiles.to(torch_device())))[1].cpu().numpy() for tiles in drawn]
    return np.mean([training.outcome.target.bag_scores(own).mean(0) for own in outputs], 0)


def _restored(model: Model, state: Arrays) -> Head:
    head = HEADS[model.kind](state["stem.weight"].shape[1], len(state["out.bias"]), 0.0)
    head.load_state_dict({name: torch.tensor(state[name]) for name in head.state_dict()})
    return head.to(torch_device()).eval()


def _embedded(head: Head, bag: Bag) -> torch.Tensor:
    """A chunk at a time, so that the bag's own features are never in memory together."""
    hidden, start = torch.empty(bag.tiles, HIDDEN, device=torch_device()), 0
    for chunk in bag.chunks():
        hidden[start : start + len(chunk)] = head.embed(torch.from_numpy(chunk).to(hidden.device))
        start += len(chunk)
        report_progress(1)
    return hidden
