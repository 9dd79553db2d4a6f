"""All that is fitted on one split, and the one way from its models' scores to predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from coverslip.cohort.samples import Samples
from coverslip.learners import fusion
from coverslip.learners.learner import CLINICAL, DENSENET, HANDCRAFTED, NOVELTY, PATHOMICS, Model
from coverslip.outcomes.outcome import Arrays, Target
from coverslip.runtime.hardware import one_blas_thread

SLIDES, BOTH, PAPER_FUSION = "slides", "slides+clinical", f"{PATHOMICS}+{DENSENET}"
UNFAMILIAR = "unfamiliar"


def fusions(models: Sequence[Model]) -> dict[str, tuple[list[str], fusion.Fusion]]:
    """The members and the rule of each fusion, in the order in which they are made."""
    kinds = {model.kind for model in models}
    images = [model.name for model in models if model.kind not in (CLINICAL, NOVELTY)]
    found: dict[str, tuple[list[str], fusion.Fusion]] = {
        SLIDES: (images, partial(fusion.fuse, rule=fusion.among_equals))
    }
    if CLINICAL in kinds:
        found[BOTH] = [CLINICAL, SLIDES], partial(fusion.fuse, rule=fusion.onto_baseline)
    if {HANDCRAFTED, DENSENET} <= kinds:
        found[PAPER_FUSION] = [PATHOMICS, DENSENET], fusion.fuse_by_maximum
    return found


@dataclass(frozen=True, eq=False)
class Predictor:
    target: Target
    models: Sequence[Model]
    states: Mapping[str, Arrays]
    calibrations: Mapping[str, Arrays]

    def predict(self, samples: Samples) -> dict[str, Arrays]:
        """The columns of `predictions.csv`, by model."""
        with one_blas_thread():
            return self.columns(
                {own.name: own.learner.predict(own, self.states[own.name], samples, self.target) for own in self.models}
            )

    def columns(self, by_model: Mapping[str, np.ndarray]) -> dict[str, Arrays]:
        """From the learners' scores."""
        scores = {own.name: by_model[own.name] for own in self.models if own.kind != NOVELTY}
        for name, (members, _) in fusions(self.models).items():
            scores[name] = fusion.predict_fused(self.states[name], [scores[member] for member in members])
        distances = [by_model[own.name][:, 0] for own in self.models if own.kind == NOVELTY]
        flag = {UNFAMILIAR: np.max(distances, 0) > 1} if distances else {}
        return {name: self.target.columns(own, self.calibrations[name]) | flag for name, own in scores.items()}
