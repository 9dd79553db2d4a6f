"""The study file and its smaller sections. The descriptions here are the reference in the docs."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, ValidationInfo, model_validator

from coverslip.learners.densenet.settings import DenseNetSettings
from coverslip.learners.handcrafted.settings import HandcraftedSettings
from coverslip.learners.learner import HEADS
from coverslip.learners.mil.settings import MilSettings
from coverslip.study.file.cluster import ClusterSection
from coverslip.study.file.cohort import CohortSection
from coverslip.study.file.keys import Names, OneOrMore, Place, Positive, Section, Values, beside_the_file, key
from coverslip.study.file.outcome import OutcomeSection
from coverslip.study.file.pairs import PairsSection
from coverslip.text import nearest


def _name_or_folder(name: str, info: ValidationInfo) -> str:
    folder = beside_the_file(Path(name), info)
    return str(folder) if folder.is_dir() and name != "coverslip" else name


def _known_head(name: str) -> str:
    if name not in HEADS:
        raise ValueError(f"{name!r} is not a head.{nearest(name, HEADS)} Choose from {', '.join(HEADS)}")
    return name


class ModelsSection(Section):
    encoders: Names | None = key(
        None,
        "Catalogue names, hub ids or names from `features`; `+` joins them per tile. "
        "By default all of `features`, and with slides `resnet50`.",
    )
    heads: Annotated[list[Annotated[str, AfterValidator(_known_head)]], OneOrMore] | None = key(
        None, f"From {', '.join(f'`{head}`' for head in HEADS)}. By default, Coverslip's own recipe.", min_length=1
    )
    pathomics: bool | None = key(None, "Also model nuclear features. By default, true where there are slides.")
    handcrafted: bool = key(False, "For classes: make `pathomics` by the site-of-origin paper's search, not by ridge.")
    densenet: bool = key(False, "Also train that paper's DenseNet on patches.")
    weights: dict[str, Place] = key({}, "Encoder = folder of its files, for machines with no network.")


class Holdout(Section):
    column: str
    value: Values


class ValidationSection(Section):
    folds: int = key(5, "The number of folds.", ge=2, le=20)
    splits: Place | None = key(
        None, "Your own folds: a folder with a file per fold, or one file. They replace `folds`."
    )
    holdout: Holdout | None = key(
        None, '`{ column = "set", value = "test" }`: scored once, and left out of all training.'
    )


class TilesSection(Section):
    mpp: float = key(0.5, "The scale of a tile, in µm/px.", ge=0.1, le=32)
    size: int = key(256, "Its side, in pixels at that scale.", ge=32, le=8192)
    min_cover: float = key(0.25, "The share of a tile that must be tissue.", gt=0, le=1)
    tissue: Literal["auto", "clam"] = key("auto", "Coverslip's rule for tissue and tiles, or CLAM's.")
    quality_control: bool = key(True, "Mask pen, blur, bubbles, folds and coverslip edges.")
    fat_and_holes: Literal["auto", "keep", "drop"] = key(
        "auto", "Whether fat, lumens and tears count as tissue. `auto` keeps those under 0.064 mm², as fat cells are."
    )
    normalise_stain: bool = key(False, "Give encoders Macenko-normalised tiles.")

    @model_validator(mode="after")
    def _has_one_rule_for_holes(self) -> Self:
        if self.tissue == "clam" and self.fat_and_holes != "auto":
            raise ValueError('CLAM has its own rule for holes, so `fat_and_holes` needs `tissue = "auto"`')
        return self


class PathomicsSection(Section):
    model: Annotated[str, AfterValidator(_name_or_folder)] = key(
        "coverslip", "The nuclei model: the built-in one, `2D_versatile_he`, or a folder."
    )
    nuclei: Place | None = key(None, "Instead of a model, a folder of GeoJSON files or label images, one per slide.")
    cell_filter: bool = key(False, "Keep only epithelial regions, without their lymphocytes.")
    epithelium: Place | None = key(None, "For the filter, a folder of outlines. By default the cell types decide.")
    cell_types: Literal["network", "classifier"] = key("network", "Or the seven-feature classifier, for every nucleus.")
    representative_tiles: bool = key(False, "Describe a sample by its most typical fifth of tiles.")


class TrainingSection(MilSettings):
    guided: bool = key(True, "Let the training patients' covariates steady the default recipe and pathomics.")
    memory_gb: Positive | None = key(None, "For bags kept in memory. By default, most of what the job has.")


class Study(Section):
    out: Place = key(..., "The folder for results.")
    seed: int = key(0, "Decides folds, sampling and initial weights.", ge=0, lt=2**32)
    store: Place | None = key(None, "Per-slide results, which studies can share. By default `<out>/store`.")
    preset: Literal["survival-paper", "origin-paper"] | None = key(
        None, "That paper's models and settings. Your own keys win."
    )
    note: str | None = key(None, "Shown at the top of the report.")
    cohort: CohortSection
    outcome: OutcomeSection
    models: ModelsSection = ModelsSection()
    validation: ValidationSection = ValidationSection()
    tiles: TilesSection = TilesSection()
    training: TrainingSection = TrainingSection()
    pathomics: PathomicsSection = PathomicsSection()
    handcrafted: HandcraftedSettings = HandcraftedSettings()
    densenet: DenseNetSettings = DenseNetSettings()
    pairs: PairsSection = PairsSection()
    cluster: ClusterSection = ClusterSection()

    @property
    def title(self) -> str:
        """The name of `out`, or of the nearest folder above it whose name says something."""
        return next(
            (name for name in self.out.parts[:0:-1] if name not in ("out", "results", "validation", "..")), "Study"
        )

    @model_validator(mode="after")
    def _suits_the_outcome(self) -> Self:
        if self.models.handcrafted and not self.outcome.label:
            raise ValueError("`handcrafted` and the origin preset classify, so they need `label` under [outcome]")
        return self
