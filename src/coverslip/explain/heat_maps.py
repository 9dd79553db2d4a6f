"""Each tile's part in a prediction, from stored features.

A tile's contribution is its evidence times its attention, where the average tile of the bag has an attention of 1.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import scipy

from coverslip.cohort.bags import Bag
from coverslip.evaluation.predictor import SLIDES, Predictor, fusions
from coverslip.learners.learner import PATCHES, Model
from coverslip.store.grids import read_grid
from coverslip.store.maps import TileMap

Grid = tuple[np.ndarray, float]


def contribution_name(model: str, output: str) -> str:
    return f"{model}: contribution to {output}"


def attention_name(model: str) -> str:
    return f"{model}: attention"


def mapped_models(predictor: Predictor, bags: Mapping[str, Bag]) -> list[Model]:
    """Those whose tiles have coordinates. A sample of patches is too sparse to paint: it has Grad-CAM instead."""
    images = fusions(predictor.models)[SLIDES][0]
    return [
        model
        for model in predictor.models
        if model.name in images
        and model.features != PATCHES
        and all(own[0].grid for own in bags[model.features].slides)
    ]


def sample_maps(
    predictor: Predictor, bags: Mapping[str, Bag], outputs: Sequence[int], mpps: Sequence[float | None]
) -> list[list[TileMap]]:
    """For each slide of a sample, the maps of `slides` and then of each model. Attention is for the first output."""
    target, models = predictor.target, mapped_models(predictor, bags)
    grids = {
        name: [read_grid(files[0].path, mpp) for files, mpp in zip(bags[name].slides, mpps, strict=True)]
        for name in {model.features for model in models}
    }
    layers: list[dict[str, tuple[Grid, np.ndarray]]] = [{} for _ in mpps]
    for model in models:
        bag, slides = bags[model.features], grids[model.features]
        attention, evidence = model.learner.explain(model, predictor.states[model.name], bag, target)
        attention = bag.tiles * attention[:, outputs]
        values = np.c_[attention * np.nan_to_num(target.contrast(evidence))[:, outputs], attention[:, 0]]
        parts = np.split(values, np.cumsum([len(coords) for coords, _ in slides])[:-1])
        for own, grid, part in zip(layers, slides, parts, strict=True):
            own[model.name] = grid, part
    names = [target.outputs[output] for output in outputs]
    return [
        [
            tile_map
            for model, layer in ({SLIDES: _fused(predictor, own)} | own).items()
            for tile_map in _maps(model, names, *layer)
        ]
        for own in layers
    ]


def _fused(predictor: Predictor, layers: Mapping[str, tuple[Grid, np.ndarray]]) -> tuple[Grid, np.ndarray]:
    """The members at the fusion's own weights, on the finest of their grids."""
    weights = dict(zip(fusions(predictor.models)[SLIDES][0], predictor.states[SLIDES]["weights"], strict=True))
    (coords, side), first = min(layers.values(), key=lambda layer: layer[0][1])
    total, attention_weight = np.zeros(first.shape), 0.0
    for name, ((own_coords, own_side), values) in layers.items():
        if own_coords is not coords:
            nearest = scipy.spatial.KDTree(own_coords + own_side / 2).query(
                coords + side / 2, p=np.inf, distance_upper_bound=own_side / 2 + 1
            )
            values = np.vstack([values, np.zeros(values.shape[1])])[nearest[1]]
        total += weights[name] * values
        attention_weight += weights[name]
    total[:, -1] /= attention_weight
    return (coords, side), total


def _maps(model: str, outputs: Sequence[str], grid: Grid, values: np.ndarray) -> list[TileMap]:
    signed = [
        TileMap(contribution_name(model, name), *grid, values[:, place], True) for place, name in enumerate(outputs)
    ]
    return [*signed, TileMap(attention_name(model), *grid, values[:, -1])]
