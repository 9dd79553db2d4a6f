"""The final model on disk: `model.json`, `weights.safetensors`, and its nuclei model."""

import dataclasses
import functools
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.numpy import load_file

from coverslip.cohort.covariates import Coding
from coverslip.errors import InputError
from coverslip.evaluation.fitting import packed_arrays
from coverslip.evaluation.predictor import Predictor, fusions
from coverslip.learners.learner import Model
from coverslip.outcomes.classes import ClassTarget
from coverslip.outcomes.outcome import Arrays
from coverslip.outcomes.survival import SurvivalTarget
from coverslip.store.atomic import write_bytes, write_json
from coverslip.store.features import require_known_version
from coverslip.store.folder_record import RUN
from coverslip.store.keys import checksum
from coverslip.store.ledger import prune
from coverslip.store.results_folder import require_finished

# Format 2 gives each covariate a `unit` and `stage_ranks`. A reader of format 1 would code such covariates wrongly.
FORMAT_VERSION = 2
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

    @functools.cached_property
    def weights(self) -> bytes:
        """The content of `weights.safetensors`."""
        predictor = self.predictor
        parts = {f"{name}/state/": state for name, state in predictor.states.items()}
        parts |= {f"{name}/calibration/": calibration for name, calibration in predictor.calibrations.items()}
        return packed_arrays({prefix + name: array for prefix, part in parts.items() for name, array in part.items()})

    @property
    def weights_sha256(self) -> str:
        return hashlib.sha256(self.weights).hexdigest()

    def save(self, folder: Path) -> None:
        """Write the model's files, and withdraw those of an earlier model that this one does not have."""
        predictor = self.predictor
        files = {folder / "weights.safetensors": self.weights}
        for file in self.nuclei.iterdir() if self.nuclei else ():
            if file.suffix in _NUCLEI_FILES:
                files[folder / NUCLEI / file.name] = file.read_bytes()
        for path, content in files.items():
            write_bytes(path, content)
        described = {
            "format": FORMAT_VERSION,
            "weights_sha256": self.weights_sha256,
            "outcome": {"kind": predictor.target.kind} | vars(predictor.target),
            "models": [dataclasses.asdict(model) for model in predictor.models],
            "covariates": [dataclasses.asdict(coding) for coding in self.codings],
            "about": self.about,
            "training": self.training,
        }
        write_json(folder / "model.json", described)
        prune(folder, keep=[folder / "model.json", *files])

    @classmethod
    def load(cls, folder: Path) -> "SavedModel":
        """From a model's folder, or from the results that hold one."""
        folder = folder.absolute() / "model" if (folder / "model" / "model.json").is_file() else folder.absolute()
        real_folder = folder.resolve()
        require_finished(real_folder.parent if real_folder.name == "model" else real_folder, only_of=RUN)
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
            [_coding(covariate, described["format"]) for covariate in described["covariates"]],
            described["about"],
            described["training"],
            folder / NUCLEI if (folder / NUCLEI).is_dir() else None,
        )


def _coding(covariate: dict[str, Any], format_version: int) -> Coding:
    """Return the coding that an entry of `covariates` in `model.json` records."""
    name = covariate["name"]
    levels = tuple(covariate["levels"])
    if format_version == 1:
        return Coding(name, covariate["kind"], levels, stage_ranks=1)
    return Coding(name, covariate["kind"], levels, covariate["unit"], covariate["stage_ranks"])
