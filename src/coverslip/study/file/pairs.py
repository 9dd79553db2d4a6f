"""The keys of `[pairs]`."""

from typing import Self

from pydantic import model_validator

from coverslip.study.file.keys import Place, Section, Values, key


class NamedPair(Section):
    primary: str = key(..., "The name of the primary tumour's slide.")
    metastasis: str = key(..., "The name of the slide of its metastasis.")


class PairsSection(Section):
    slides: list[NamedPair] = key([], 'Pairs by slide name: `[{ primary = "P1-colon", metastasis = "P1-liver" }]`.')
    column: str | None = key(None, "Or a column that marks each slide. A patient's primaries and metastases pair up.")
    primary: Values = key(["primary"], "Its value, or values, for a primary tumour.", min_length=1)
    metastasis: Values = key(["metastasis"], "Its value, or values, for a metastasis.", min_length=1)
    features: str | None = key(
        None, "`pathomics`, or one of `encoders`. By default `pathomics` where the study has it, else the first."
    )
    regions: Place | None = key(None, "A folder of outlines on the primaries, such as subclones, a file per slide.")
    cases: int = key(5, "How many similar cases to list for each sample.", ge=1, le=100)
    patches: int = key(8, "How many of a primary's closest patches to show.", ge=1, le=64)

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not self.column and (stray := sorted(self.model_fields_set & {"primary", "metastasis"})):
            raise ValueError(
                f"`{stray[0]}` is a value of `column`, which is missing. To name the slides themselves, write "
                '`slides = [{ primary = "...", metastasis = "..." }]`'
            )
        if self.regions and not (self.slides or self.column):
            raise ValueError("`regions` needs pairs, from `slides` or `column`")
        return self
