"""The final model on disk: `model.json` and `weights.safetensors`."""

import dataclasses
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors.numpy import load_file

from coverslip.cohort.covariates import Coding
from coverslip.cohort.samples import Samples
from coverslip.evaluation.cross_validation import Fitted, fusions
from coverslip.evaluation.fitting import save_arrays
from coverslip.learners.fusion import predict_fused
from coverslip.learners.learner import Model
from coverslip.outcomes.classes import ClassTarget
from coverslip.outcomes.outcome import Arrays, Target
from coverslip.outcomes.survival import SurvivalTarget
from coverslip.store.atomic import replacing_folder, write_json
from coverslip.store.features import require_known_version

FORMAT_VERSION = 1
_TARGETS = {own.kind: own for own in (SurvivalTarget, ClassTarget)}


@dataclass(frozen=True, eq=False)
class SavedModel:
    target: Target
    models: list[Model]
    codings: list[Coding]
    arrays: Arrays
    """By `<model>/state/<name>` and `<model>/calibration/<name>`."""
    about: dict[str, Any]
    """How its features were made, and the settings and versions of the run."""

    @staticmethod
    def arrays_of(fitted: Mapping[str, Fitted]) -> Arrays:
        parts = {f"{name}/state/": own.fit.state for name, own in fitted.items()}
        parts |= {f"{name}/calibration/": own.calibration for name, own in fitted.items()}
        return {prefix + name: value for prefix, own in parts.items() for name, value in own.items()}

    def save(self, folder: Path) -> None:
        described = {
            "format": FORMAT_VERSION,
            "outcome": {"kind": self.target.kind} | vars(self.target),
            "models": [dataclasses.asdict(model) for model in self.models],
            "covariates": [dataclasses.asdict(coding) for coding in self.codings],
            "about": self.about,
        }
        with replacing_folder(folder) as draft:
            save_arrays(draft / "weights.safetensors", self.arrays)
            write_json(draft / "model.json", described)

    @classmethod
    def load(cls, folder: Path) -> "SavedModel":
        described = json.loads((folder / "model.json").read_bytes())
        require_known_version(described["format"], FORMAT_VERSION, folder)
        outcome: dict[str, Any] = {
            key: tuple(own) if isinstance(own, list) else own for key, own in described["outcome"].items()
        }
        return cls(
            _TARGETS[outcome.pop("kind")](**outcome),
            [Model(**model) for model in described["models"]],
            [Coding(own["name"], own["kind"], tuple(own["levels"])) for own in described["covariates"]],
            load_file(folder / "weights.safetensors"),
            described["about"],
        )

    def predict(self, samples: Samples) -> dict[str, Arrays]:
        """The columns of `predictions.csv`, by model."""
        scores = {m.name: m.learner.predict(m, self._part(m.name, "state"), samples, self.target) for m in self.models}
        for name, (members, _) in fusions(list(scores)).items():
            scores[name] = predict_fused(self._part(name, "state"), [scores[member] for member in members])
        return {name: self.target.columns(own, self._part(name, "calibration")) for name, own in scores.items()}

    def _part(self, model: str, part: str) -> Arrays:
        prefix = f"{model}/{part}/"
        return {name.removeprefix(prefix): value for name, value in self.arrays.items() if name.startswith(prefix)}
