"""A network's view of whole annotated images: outlines for bare points, a threshold, and scores."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from coverslip.nuclei.network import RAYS, StarNetwork
from coverslip.nuclei.outlines import CELL_TYPES, Nuclei, paint_labels
from coverslip.nuclei.scoring import MATCH_RADIUS_UM, Matches, match_centres, match_outlines
from coverslip.nuclei.stars import Decoding, Stars, decode, read_cells
from coverslip.nuclei.training.crops import INPUT_MPP, SOURCE_MPP
from coverslip.nuclei.training.examples import Example

THRESHOLDS = (0.3, 0.35, 0.4, 0.45, 0.5, 0.55, 0.6)
RAY_FACTORS = (1.0, 1.02, 1.04, 1.06, 1.08)
_DETECTION = ("outline_f1", "centre_f1")
MARGIN_PX = 32
SMALLEST_RADIUS_UM = 1.0
POINT_RADIUS_UM = 2.5


def predict(network: torch.nn.Module, example: Example) -> NDArray[np.float32]:
    """The network's output over the image, which is padded with white as a slide is."""
    pixels = example.resized(INPUT_MPP)
    height, width = pixels.shape[:2]
    padding = [(MARGIN_PX, MARGIN_PX + -side % 64) for side in (height, width)]
    padded = torch.from_numpy(np.pad(pixels, [*padding, (0, 0)], constant_values=255))
    with torch.no_grad():
        output = network(padded.to(next(network.parameters()).device)[None].permute(0, 3, 1, 2).float())
    return output[0, MARGIN_PX // 2 :, MARGIN_PX // 2 :][: (height + 1) // 2, : (width + 1) // 2].cpu().numpy()


def label_points(example: Example, network: torch.nn.Module | None) -> NDArray[np.int32]:
    """The example's own labels if it has any; else the network's outline at each point, or with no network a disc."""
    if example.labels is not None:
        return example.labels
    assert example.points is not None
    points = example.points * (example.mpp / INPUT_MPP)
    if network is None:
        discs = np.full((len(points), RAYS), POINT_RADIUS_UM / INPUT_MPP)
        stars = Stars(points, discs, np.ones(len(points)), example.types)
    else:
        stars = _stars_near(points, predict(network, example))
    height, width = (max(round(side * example.mpp / SOURCE_MPP), 1) for side in example.pixels.shape[:2])
    return paint_labels(stars.outlines(), origin=(0, 0), scale=SOURCE_MPP / INPUT_MPP, shape=(height, width))


def _stars_near(points: NDArray, output: NDArray) -> Stars:
    """The polygon of the most central cell within about 2 µm of each point."""
    shifts = np.mgrid[-2:3, -2:3].reshape(2, -1).T
    cells = np.clip((points // 2).astype(int)[:, None] + shifts, 0, np.array(output.shape[1::-1]) - 1)
    merit = output[cells[..., 1], cells[..., 0], 0] - 0.25 * (shifts**2).sum(axis=1)
    columns, rows = cells[np.arange(len(cells)), merit.argmax(axis=1)].T
    stars = read_cells(output, rows, columns, Decoding(0.5))
    return replace(stars, rays=np.maximum(stars.rays, SMALLEST_RADIUS_UM / INPUT_MPP))


def calibrate(network: StarNetwork, examples: Sequence[Example]) -> dict[str, Any]:
    """Choose a threshold, and then lengthen the network's rays, which its loss leaves a little short."""
    by_threshold = _scores(network, examples, [(own, 1.0) for own in THRESHOLDS])
    threshold, _ = max(by_threshold, key=lambda own: sum(by_threshold[own].get(k, 0) for k in _DETECTION))
    by_length = _scores(network, examples, [(threshold, own) for own in RAY_FACTORS])
    _, factor = best = max(by_length, key=lambda own: by_length[own].get("panoptic_quality", 0))
    network.lengthen_rays(factor)
    return {"threshold": threshold, "ray_factor": factor, "scores": by_length[best]}


def _scores(
    network: StarNetwork, examples: Sequence[Example], settings: Sequence[tuple[float, float]]
) -> dict[tuple[float, float], dict[str, float]]:
    """For each threshold and factor of the rays, the scores that the annotations allow, pooled over images."""
    totals: dict[tuple[float, float], dict[str, Matches]] = {own: defaultdict(Matches) for own in settings}
    for example in examples:
        stars = decode(predict(network, example), Decoding(min(THRESHOLDS)))
        scale = example.pixels.shape[1] / max(round(example.pixels.shape[1] * example.mpp / INPUT_MPP), 1)
        for (threshold, factor), total in totals.items():
            kept = stars.take(stars.scores > Decoding(threshold).least_score)
            nuclei = replace(kept, rays=factor * kept.rays).placed((0, 0), scale).outlines()
            for name, matches in match_example(example, nuclei).items():
                total[name] += matches
    return {own: summarise(total) for own, total in totals.items()}


def match_example(example: Example, nuclei: Nuclei) -> dict[str, Matches]:
    """Matches of `outline`, `centre` and each cell type, as far as the example is annotated."""
    matches = {}
    if example.labels is not None:
        found = paint_labels(nuclei, origin=(0, 0), scale=1, shape=example.pixels.shape[:2])
        matches["outline"] = match_outlines(example.labels, found)
    if example.points is not None:
        radius = MATCH_RADIUS_UM / example.mpp
        matches["centre"] = match_centres(example.points, nuclei.centres, radius)
        for code, name in enumerate(CELL_TYPES if (example.types >= 0).any() else ()):
            annotated, found_centres = example.points[example.types == code], nuclei.centres[nuclei.types == code]
            matches[name] = match_centres(annotated, found_centres, radius)
    return matches


def summarise(totals: dict[str, Matches]) -> dict[str, float]:
    """F1 of each kind of match that has annotations, the outlines' panoptic quality, and the types' mean F1."""
    scores = {f"{name}_f1": matches.f1 for name, matches in totals.items() if matches.annotated}
    if "outline_f1" in scores:
        scores["panoptic_quality"] = totals["outline"].panoptic_quality
    if typed := [scores[f"{name}_f1"] for name in CELL_TYPES if f"{name}_f1" in scores]:
        scores["mean_type_f1"] = float(np.mean(typed))
    return scores
