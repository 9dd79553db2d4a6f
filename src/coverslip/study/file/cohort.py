"""The keys of `[cohort]`."""

from typing import Annotated, Literal, Self

from pydantic import model_validator

from coverslip.cohort.row_filter import RowFilter
from coverslip.study.file.keys import Names, OneOrMore, Place, Positive, Section, Value, key


class CohortSection(Section):
    table: Annotated[list[Place], OneOrMore] = key(
        ...,
        "CSV, TSV or Excel (`book.xlsx#Sheet` names a sheet), zipped or not, or a list of them joined by patient.",
        min_length=1,
    )
    patient: Names = key(..., "The column of patient ids, or a list if the tables name it differently.", min_length=1)
    slides: Place | None = key(None, "A folder of slides, searched recursively.")
    features: dict[str, Place] = key({}, "Instead of slides, or besides: name = folder of per-slide feature files.")
    slide: str | None = key(None, "The column of slide ids. Otherwise a file belongs to the id that starts its name.")
    slide_pattern: str | None = key(None, 'Use only the files that match, such as `"*-DX1.*"`.')
    where: dict[str, RowFilter] = key(
        {}, 'Use only some rows: `{ type = "BLCA", stage = { exclude = "Stage IV" }, age = { min = 18, max = 80 } }`.'
    )
    unit: Literal["patient", "slide"] = key("patient", "What gets a prediction. A patient's slides form one bag.")
    hospital: str | None = key(
        None, 'A column, or `"TCGA site"` to read it from the barcode. Folds then keep each hospital on one side.'
    )
    covariates: Names = key([], "Columns for the `clinical` baseline.")
    coding: dict[str, Literal["number", "stage", "categories"] | list[Value]] = key(
        {}, 'For a covariate: `"number"`, `"stage"`, `"categories"`, or its levels in order.'
    )
    known_at_baseline: Names = key(
        [], "Covariates that look like the outcome, by name or by value, but were known when the slide was taken."
    )
    covariate_columns: dict[str, str] = key(
        {}, 'For `validate`: a model\'s covariates that have other names here, such as `{ sex = "gender" }`.'
    )
    subgroups: Names = key([], "Columns within whose values the models are also scored.")
    mpp: Positive | str | None = key(None, "The µm/px of slides that carry no scale: a number or a column.")
    overrule_mpp: bool = key(False, "Use `mpp` even for slides whose header states another scale.")
    regions: Place | None = key(None, "A folder of tumour outlines, a file per slide. A slide without one is excluded.")
    region_classes: Names | None = key(
        None, "The classes of outline that are tumour. `!Name` cuts one out. Needed unless the names are plain."
    )
    masks: Place | None = key(None, "HistoQC's output folder, whose masks replace tissue finding and quality control.")
    overrides: Place | None = key(
        None, "A folder of outlines or masks that replace the tissue decision, for only those slides that have one."
    )

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not self.slides and not self.features:
            raise ValueError("it needs `slides` (a folder) or `features` (name = folder)")
        if stray := [name for name in self.coding if name not in self.covariates]:
            raise ValueError(f"`coding` names {stray[0]!r}, which is not among `covariates`")
        if stray := [name for name in self.known_at_baseline if name not in self.covariates]:
            raise ValueError(f"`known_at_baseline` names {stray[0]!r}, which is not among `covariates`")
        if stray := [name for name in self.features if "+" in name or name in ("pathomics", "patches")]:
            raise ValueError(f"{stray[0]!r} cannot name a folder of features: '+', 'pathomics' and 'patches' are taken")
        if (self.regions or self.masks or self.overrides) and self.features:
            raise ValueError("`regions`, `masks` and `overrides` apply to slides, and not to ready-made `features`")
        if self.overrule_mpp and not self.mpp:
            raise ValueError("`overrule_mpp` needs `mpp`")
        if self.region_classes and not self.regions:
            raise ValueError("`region_classes` needs `regions`")
        return self
