"""From a table of annotated images to a model folder."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import count
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save

from coverslip.errors import InputError, RunError
from coverslip.nuclei.folder import DESCRIPTION_FILE, MODEL_FORMAT, WEIGHTS_FILE
from coverslip.nuclei.network import StarNetwork
from coverslip.nuclei.outlines import CELL_TYPES
from coverslip.nuclei.training.crops import INPUT_MPP, CropSource
from coverslip.nuclei.training.examples import Example, read_examples
from coverslip.nuclei.training.fitting import fit
from coverslip.nuclei.training.predictions import calibrate, label_points
from coverslip.store.atomic import write_bytes, write_text
from coverslip.store.ownership import open_ledger, require_free

STUDENT = {"widths": (24, 32, 64, 96), "down": (1, 1, 1, 2), "up": (1, 1, 1)}
TEACHER = {"widths": (64, 96, 160, 256), "down": (2, 2, 2, 3), "up": (2, 2, 1)}
MODEL_LABELLED_TRUST = 0.5


@dataclass(frozen=True)
class Recipe:
    """How much work training does."""

    steps: int
    batch: int
    crop_px: int
    teacher_share: float
    """A wide teacher's steps, as a share of the model's own. With 0 there is no teacher."""


RECIPES = {"cuda": Recipe(24_000, 24, 192, 0.3), "cpu": Recipe(20_000, 8, 96, 0)}
OUTLINING_SHARE = 0.15


def train_nuclei(
    table: Path,
    out: Path,
    *,
    steps: int | None = None,
    device: str | None = None,
    seed: int = 0,
    name: str | None = None,
    licence: str = "not stated",
    on_progress: Callable[[float], None] = lambda share: None,
) -> dict[str, float]:
    """Trains a model on the images that `table` lists, writes it to the folder `out`, and returns its scores.

    A network learns from the outlines, then outlines the nuclei that have only a point, and learns from those too. On
    a GPU that network is a wide teacher, from which the compact model learns in turn. The threshold and the scores come
    from the rows marked `validation`, or from the training images where there are none. `device` is `cpu` or `cuda`;
    the default is CUDA where present.
    """
    if steps is not None and steps < 1:
        raise InputError(f"Training cannot take {steps} steps. Give at least 1.")
    processor = _device(device)
    recipe = replace(RECIPES[processor.type], steps=steps or RECIPES[processor.type].steps)
    examples = read_examples(Path(table))
    out = _claim_folder(Path(out))
    training = [example for example in examples if not example.validation]
    validation = [example for example in examples if example.validation]
    torch.manual_seed(seed)
    with torch.backends.cudnn.flags(enabled=True, benchmark=True):
        network = _learn(training, recipe, processor, on_progress)
    if not all(parameter.isfinite().all() for parameter in network.parameters()):
        raise RunError(f"Training on {table} diverged. Check the annotations, or try another seed.")
    calibration = calibrate(network, validation or training)
    description = {
        "format": MODEL_FORMAT,
        "name": name or out.resolve().name,
        "licence": licence,
        "mpp": INPUT_MPP,
        "layout": STUDENT,
        "typed": any((example.types >= 0).any() for example in training),
        "training": {"images": len(training), "seed": seed, **asdict(recipe)},
        "scored_on": "validation" if validation else "train",
        **calibration,
    }
    weights = {key: tensor.cpu().contiguous() for key, tensor in network.state_dict().items()}
    write_bytes(out / WEIGHTS_FILE, save(weights))
    write_text(out / DESCRIPTION_FILE, json.dumps(description, indent=2) + "\n")
    return calibration["scores"]


def _device(name: str | None) -> torch.device:
    available = ["cuda", "cpu"] if torch.cuda.is_available() else ["cpu"]
    if name is not None and name not in available:
        raise InputError(f"Training cannot use the device {name!r} here. Choose {' or '.join(available)}.")
    return torch.device(name or available[0])


def _claim_folder(out: Path) -> Path:
    """A model takes hours to train, so not even one of Coverslip's own is replaced."""
    if (out / DESCRIPTION_FILE).exists():
        raise InputError(f"{out} already holds a model. Name another folder, or remove this one.")
    require_free(out, [DESCRIPTION_FILE, WEIGHTS_FILE])
    open_ledger(out)
    return out


def _learn(
    examples: Sequence[Example], recipe: Recipe, device: torch.device, on_progress: Callable[[float], None]
) -> StarNetwork:
    outlining, teaching = (math.ceil(share * recipe.steps) for share in (OUTLINING_SHARE, recipe.teacher_share))
    done, type_weights = count(1), _type_weights(examples).to(device)
    student = StarNetwork(**STUDENT).to(device)
    teacher = StarNetwork(**TEACHER).to(device) if teaching else None

    def train(network: StarNetwork, source: CropSource, steps: int, taught_by: StarNetwork | None = None) -> None:
        fit(
            network.to(memory_format=torch.channels_last),
            lambda: source.draw(recipe.batch, recipe.crop_px),
            type_weights,
            steps=steps,
            teacher=taught_by,
            on_step=lambda: on_progress(next(done) / (outlining + teaching + recipe.steps)),
        )

    train(teacher or student, _source(examples, None, device), outlining)
    source = _source(examples, teacher or student, device)
    if teacher:
        train(teacher, source, teaching)
    train(student, source, recipe.steps, teacher)
    return student


def _source(examples: Sequence[Example], outliner: StarNetwork | None, device: torch.device) -> CropSource:
    """Until a network can outline them, bare points teach types alone."""
    points_trust = 0.0 if outliner is None else MODEL_LABELLED_TRUST
    trust = [points_trust if example.labels is None else 1.0 for example in examples]
    return CropSource(examples, [label_points(example, outliner) for example in examples], trust, device)


def _type_weights(examples: Sequence[Example]) -> torch.Tensor:
    """Rare types count for more, by the square root of their rarity."""
    types = np.concatenate([example.types for example in examples])
    counts = np.bincount(types[types >= 0], minlength=len(CELL_TYPES)) + 1
    return torch.tensor(np.sqrt(counts.mean() / counts), dtype=torch.float32)
