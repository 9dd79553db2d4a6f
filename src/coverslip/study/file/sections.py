"""Every key of the study file. The descriptions here are the reference in the docs."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, model_validator

from coverslip.learners.learner import HEADS, RECIPE
from coverslip.learners.mil.settings import MilSettings
from coverslip.text import nearest


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    return ((info.context or {}).get("folder", Path()) / path.expanduser()).absolute()


def _name_or_folder(name: str, info: ValidationInfo) -> str:
    folder = _beside_the_file(Path(name), info)
    return str(folder) if folder.is_dir() and name != "coverslip" else name


def _known_head(name: str) -> str:
    if name not in HEADS:
        raise ValueError(f"{name!r} is not a head.{nearest(name, HEADS)} Choose from {', '.join(HEADS)}")
    return name


_OneOrMore = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
Place = Annotated[Path, Field(strict=False), AfterValidator(_beside_the_file)]
Names = Annotated[list[str], _OneOrMore]
Value = str | int | float | bool
Values = Annotated[list[Value], _OneOrMore]
Positive = Annotated[float, Field(gt=0)]


def key(default: Any, description: str, **limits: Any) -> Any:
    return Field(default, description=description, **limits)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class CohortSection(Section):
    table: Annotated[list[Place], _OneOrMore] = key(
        ..., "CSV, TSV or Excel, or a list of them joined by patient.", min_length=1
    )
    patient: Names = key(..., "The column of patient ids, or a list if the tables name it differently.", min_length=1)
    slides: Place | None = key(None, "A folder of slides, searched recursively.")
    features: dict[str, Place] = key({}, "Instead of slides, or besides: name = folder of per-slide feature files.")
    slide: str | None = key(None, "The column of slide ids. Otherwise a file belongs to the id that starts its name.")
    slide_pattern: str | None = key(None, 'Use only the files that match, such as `"*-DX1.*"`.')
    where: dict[str, Values] = key({}, 'Use only the rows with these values, such as `{ type = "BLCA" }`.')
    unit: Literal["patient", "slide"] = key("patient", "What gets a prediction. A patient's slides form one bag.")
    hospital: str | None = key(None, "A column. Folds then keep each hospital on one side.")
    covariates: Names = key([], "Columns for the `clinical` baseline.")
    coding: dict[str, Literal["number", "stage", "categories"] | list[Value]] = key(
        {}, 'For a covariate: `"number"`, `"stage"`, `"categories"`, or its levels in order.'
    )
    subgroups: Names = key([], "Columns within whose values the models are also scored.")
    mpp: Positive | str | None = key(None, "The µm/px of slides that carry no scale: a number or a column.")
    regions: Place | None = key(None, "A folder of tumour outlines, a file per slide. A slide without one is excluded.")
    region_classes: Names | None = key(None, "The classes of outline that are tumour. By default, all are.")
    masks: Place | None = key(None, "HistoQC's output folder, whose masks replace tissue finding and quality control.")

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not self.slides and not self.features:
            raise ValueError("it needs `slides` (a folder) or `features` (name = folder)")
        if stray := [name for name in self.coding if name not in self.covariates]:
            raise ValueError(f"`coding` names {stray[0]!r}, which is not among `covariates`")
        if stray := [name for name in self.features if "+" in name or name == "pathomics"]:
            raise ValueError(f"{stray[0]!r} cannot name a folder of features: '+' and 'pathomics' are taken")
        if (self.regions or self.masks) and self.features:
            raise ValueError("`regions` and `masks` apply to slides, and cannot be applied to ready-made `features`")
        if self.region_classes and not self.regions:
            raise ValueError("`region_classes` needs `regions`")
        return self


class OutcomeSection(Section):
    time: str = key(..., "The column of times to the event, or to the last follow-up.")
    censored_time: str | None = key(None, "The column of last follow-up, where `time` holds only events (as at GDC).")
    time_unit: Literal["days", "weeks", "months", "years"] | None = key(
        None, "By default, the unit in the column's name."
    )
    event: str = key(..., "The column that says whether the event was seen.")
    event_value: Values = key(..., "Its value, or values, for an event. Tables use 1 for either meaning.", min_length=1)
    censored_value: Values = key([], "Its values for no event. Needed only if there are several.")
    horizons: Annotated[list[Positive], _OneOrMore] | None = key(
        None, "Times at which survival is predicted. By default 1, 3 and 5 years."
    )


class ModelsSection(Section):
    encoders: Names | None = key(
        None,
        "Catalogue names, hub ids or names from `features`; `+` joins them per tile. "
        "By default `resnet50` and all of `features`.",
    )
    heads: Annotated[list[Annotated[str, AfterValidator(_known_head)]], _OneOrMore] = key(
        list(RECIPE), f"From {', '.join(f'`{head}`' for head in HEADS)}.", min_length=1
    )
    pathomics: bool | None = key(None, "Also model nuclear features. By default, true where there are slides.")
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
    normalise_stain: bool = key(False, "Give encoders Macenko-normalised tiles.")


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
    preset: Literal["survival-paper"] | None = key(None, "That paper's models and settings. Your own keys win.")
    note: str | None = key(None, "Shown at the top of the report.")
    cohort: CohortSection
    outcome: OutcomeSection
    models: ModelsSection = ModelsSection()
    validation: ValidationSection = ValidationSection()
    tiles: TilesSection = TilesSection()
    training: TrainingSection = TrainingSection()
    pathomics: PathomicsSection = PathomicsSection()
