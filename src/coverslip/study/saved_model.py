"""The final model on disk: `model.json`, `weights.safetensors`, and its nuclei model."""

import dataclasses
import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.numpy import load_file

from coverslip.cohort.covariates import Coding
from coverslip.errors import InputError
from coverslip.evaluation.fitting import save_arrays
from coverslip.evaluation.predictor import Predictor, fusions
from coverslip.learners.learner import Model
from coverslip.outcomes.classes import ClassTarget
from coverslip.outcomes.outcome import Arrays
from coverslip.outcomes.survival import SurvivalTarget
from coverslip.store.atomic import replacing_folder, write_json
from coverslip.store.features import require_known_version
from coverslip.store.keys import checksum

FORMAT_VERSION = 1
NUCLEI = "nuclei"
_NUCLEI_FILES = (".json", ".safetensors", ".h5", ".md")
_TARGETS = {own.kind: own for own in (SurvivalTarget, ClassTarget)}


@dataclass(frozen=True, eq=False)
class SavedModel:
    predictor: Predictor
    codings: list[Coding]
    about: dict[str, Any]
    """How its features were made, and the settings and versions of the run."""
    training: dict[str, Any]
    """Its training cohort in summary, and digests by which to tell whom it has seen."""
    nuclei: Path | None = None

    def save(self, folder: Path) -> None:
        predictor = self.predictor
        parts = {f"{name}/state/": own for name, own in predictor.states.items()}
        parts |= {f"{name}/calibration/": own for name, own in predictor.calibrations.items()}
        with replacing_folder(folder) as draft:
            weights = draft / "weights.safetensors"
            save_arrays(weights, {prefix + name: value for prefix, own in parts.items() for name, value in own.items()})
            described = {
                "format": FORMAT_VERSION,
                "weights_sha256": checksum(weights),
                "outcome": {"kind": predictor.target.kind} | vars(predictor.target),
                "models": [dataclasses.asdict(model) for model in predictor.models],
                "covariates": [dataclasses.asdict(coding) for coding in self.codings],
                "about": self.about,
                "training": self.training,
            }
            write_json(draft / "model.json", described)
            if self.nuclei:
                (draft / NUCLEI).mkdir()
                for file in (own for own in self.nuclei.iterdir() if own.suffix in _NUCLEI_FILES):
                    shutil.copyfile(file, draft / NUCLEI / file.name)

    @classmethod
    def load(cls, folder: Path) -> "SavedModel":
        """From a model's folder, or from the results that hold one."""
        folder = folder.absolute() / "model" if (folder / "model" / "model.json").is_file() else folder.absolute()
        if not (folder / "model.json").is_file():
            raise InputError(f"{folder} is not a saved model. Name the `model` folder that `coverslip run` wrote.")
        try:
            return cls._read(folder)
        except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
            raise InputError(f"The model in {folder} is damaged: {error!r}. Copy the whole folder again.") from error

    @classmethod
    def _read(cls, folder: Path) -> "SavedModel":
        described = json.loads((folder / "model.json").read_bytes())
        require_known_version(described["format"], FORMAT_VERSION, folder)
        if checksum(folder / "weights.safetensors") != described["weights_sha256"]:
            raise ValueError("its weights are not those that model.json was saved with")
        arrays, models = load_file(folder / "weights.safetensors"), [Model(**own) for own in described["models"]]

        def part(kind: str) -> dict[str, Arrays]:
            prefixes = {name: f"{name}/{kind}/" for name in (*(model.name for model in models), *fusions(models))}
            return {
                name: {key.removeprefix(prefix): value for key, value in arrays.items() if key.startswith(prefix)}
                for name, prefix in prefixes.items()
            }

        outcome: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in described["outcome"].items()}
        return cls(
            Predictor(_TARGETS[outcome.pop("kind")](**outcome), models, part("state"), part("calibration")),
            [Coding(own["name"], own["kind"], tuple(own["levels"])) for own in described["covariates"]],
            described["about"],
            described["training"],
            folder / NUCLEI if (folder / NUCLEI).is_dir() else None,
        )
