"""Small networks that score each tile, and let a bag's highest-scoring tiles count most.

They learn from a few tiles per patient at each step, with half of the features hidden, on the outcome's own loss. One
is trained per inner fold, all at once, and a prediction is their average. Each has a linear and a hidden path, which
learn separately. They are small enough that importing PyTorch would take longer than training them.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import block_diag

from coverslip.cohort.bags import Bag
from coverslip.cohort.samples import Samples
from coverslip.learners.blend import blend_weights, calibrated_loss
from coverslip.learners.guidance import training_loss
from coverslip.learners.learner import Fit, Model, Training
from coverslip.learners.pool import Pool, pool_of, standardise
from coverslip.outcomes.outcome import Arrays, Target
from coverslip.runtime.progress import report_progress

_HIDDEN, _DRAWN, _SHARPNESS = 64, 8, 4.0
_RATE, _RATE_WIDTH, _DECAY = 3e-3, 192, 1.0
_CHECKPOINTS = {14: 0.3, 22: 0.4, 36: 0.17, 60: 0.08, 100: 0.04, 170: 0.01}
"""Steps after which the weights are kept, and how far to believe each before seeing its held-out loss."""
_GIVE_UP = 1.0  # Training ends once the held-out loss is this much above its best.


def fit(model: Model, training: Training) -> Fit:
    pool, rng = pool_of(training.samples.bags[model.features], model.features), np.random.default_rng(training.seed)
    splits = [(rows, training_loss(model, training, rows)) for rows, _ in training.inner_splits()]
    weights = initial_weights(pool.tiles.shape[1], len(splits), training.outcome.target.width, rng)
    optimiser, kept, losses = _AdamW(weights), [], []
    for step in range(1, max(_CHECKPOINTS) + 1):
        tiles = pool.draw(_DRAWN, rng)
        tiles *= 2 * rng.integers(2, size=(len(tiles), 1, tiles.shape[2]), dtype=np.int8)
        pooled, backward = forward(weights, tiles)
        wanted = np.zeros_like(pooled)
        for network, (rows, loss) in enumerate(splits):
            for path in range(2):
                wanted[rows, path, network] = loss(pooled[rows, path, network])[1]
        optimiser.step(backward(wanted))
        report_progress(step / max(_CHECKPOINTS))
        if step in _CHECKPOINTS:
            kept.append({name: value.copy() for name, value in weights.items()})
            losses.append(calibrated_loss(training.outcome, _held_out(weights, pool, training)[0]))
            if len(losses) > 2 and losses[-1] > min(losses) + _GIVE_UP:
                break
    shares = blend_weights(losses, list(_CHECKPOINTS.values())).astype(np.float32)
    weights = {name: np.tensordot(shares, np.array([own[name] for own in kept]), 1) for name in weights}
    scores, scaling = _held_out(weights, pool, training)
    scaling["usual"] = _tile_scores(weights, pool.draw(_DRAWN, rng).reshape(-1, pool.tiles.shape[1]))[0].mean(0)
    notes = {"steps": round(float(shares @ list(_CHECKPOINTS)[: len(shares)]))}
    return Fit(weights | pool.scaling | scaling, scores, np.ones(len(scores), bool), notes)


def predict(model: Model, state: Arrays, samples: Samples, target: Target) -> np.ndarray:
    pooled = []
    for bag in samples.bags[model.features]:
        pooled.append(_pool(_bag_scores(state, bag)[None])[0][0])
        report_progress(1)
    return ((np.array(pooled) - state["offset"]) / state["spread"]).mean((1, 2), dtype=np.float64)


def explain(model: Model, state: Arrays, bag: Bag, target: Target) -> tuple[np.ndarray, np.ndarray]:
    scores = _bag_scores(state, bag)
    attention, evidence = _attention(scores[None])[0], (scores - state["usual"]) / state["spread"]
    return attention.mean((1, 2)), (attention * evidence).sum((1, 2)) / attention.sum((1, 2))


def _bag_scores(state: Arrays, bag: Bag) -> np.ndarray:
    return np.concatenate([_tile_scores(state, standardise(chunk, state))[0] for chunk in bag.chunks()])


def initial_weights(features: int, networks: int, width: int, rng: np.random.Generator) -> Arrays:
    def uniform(*shape: int) -> np.ndarray:
        return (rng.uniform(-1, 1, shape) / features**0.5).astype(np.float32)

    return {
        "linear": np.zeros((features, networks * width), np.float32),
        "hidden": uniform(features, networks * _HIDDEN),
        "bias": uniform(networks * _HIDDEN),
        "output": np.zeros((networks, _HIDDEN, width), np.float32),
    }


def _tile_scores(weights: Arrays, tiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Tiles × paths × networks × width, and the hidden units as networks × tiles × units."""
    hidden = tiles @ weights["hidden"]
    hidden += weights["bias"]
    hidden = np.maximum(hidden, 0, out=hidden).reshape(len(tiles), -1, _HIDDEN).swapaxes(0, 1)
    deep = (hidden @ weights["output"]).swapaxes(0, 1)
    return np.stack([(tiles @ weights["linear"]).reshape(deep.shape), deep], 1), hidden


def _attention(scores: np.ndarray) -> np.ndarray:
    attention = np.exp((_SHARPNESS * (scores - scores.max(1, keepdims=True))).clip(-50))
    return attention / attention.sum(1, keepdims=True)


def _pool(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean over axis 1 in which higher scores count for more, and its derivative by each score."""
    attention = _attention(scores)
    pooled = (attention * scores).sum(1)
    return pooled, attention * (1 + _SHARPNESS * (scores - pooled[:, None]))


def forward(weights: Arrays, bags: np.ndarray) -> tuple[np.ndarray, Callable[[np.ndarray], Arrays]]:
    """Scores for bags × tiles × features, and the function from their gradient to that of the weights."""
    tiles = bags.reshape(-1, bags.shape[2])
    scores, hidden = _tile_scores(weights, tiles)
    pooled, slope = _pool(scores.reshape(*bags.shape[:2], *scores.shape[1:]))

    def backward(wanted: np.ndarray) -> Arrays:
        linear, deep = (slope * wanted[:, None]).reshape(scores.shape).swapaxes(0, 1)
        units = deep.reshape(len(tiles), -1) @ block_diag(*weights["output"].swapaxes(1, 2))
        units *= hidden.swapaxes(0, 1).reshape(units.shape) > 0
        output = hidden.swapaxes(1, 2) @ deep.swapaxes(0, 1)
        by_linear = tiles.T @ linear.reshape(len(tiles), -1)
        return {"linear": by_linear, "hidden": tiles.T @ units, "bias": units.sum(0), "output": output}

    return pooled, backward


def _held_out(weights: Arrays, pool: Pool, training: Training) -> tuple[np.ndarray, Arrays]:
    """Each sample's score from the network that did not train on it, and what puts the networks on one scale."""
    pooled = np.concatenate([_pool(_tile_scores(weights, tiles)[0][None])[0] for tiles in pool.bags()])
    offset = pooled.mean(0)
    own = (pooled - offset)[np.arange(len(pooled)), :, np.unique(training.inner, return_inverse=True)[1]]
    spread = own.std((0, 2), keepdims=True).clip(1e-12)
    return (own / spread).mean(1, dtype=np.float64), {"offset": offset, "spread": spread[0, :, None]}


class _AdamW:
    def __init__(self, weights: Arrays) -> None:
        self._weights, self._steps = weights, 0
        self._moments = {name: np.zeros((2, *value.shape), np.float32) for name, value in weights.items()}
        # Adam moves every weight alike, so a wider input would otherwise move the scores further at each step.
        slowed = _RATE * (_RATE_WIDTH / len(weights["linear"])) ** 0.5
        self._rates = dict.fromkeys(weights, _RATE) | {"linear": slowed, "hidden": slowed}

    def step(self, gradients: Arrays) -> None:
        self._steps += 1
        for name, gradient in gradients.items():
            mean, square = self._moments[name]
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient**2 - square)
            direction = mean / (1 - 0.9**self._steps) / (np.sqrt(square / (1 - 0.999**self._steps)) + 1e-8)
            self._weights[name] -= self._rates[name] * (direction + _DECAY * self._weights[name])
