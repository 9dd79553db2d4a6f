"""The keys of `[handcrafted]`."""

from pydantic import BaseModel, ConfigDict, Field


class HandcraftedSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    repeats: int = Field(default=10, ge=1, le=1000, description="Repeats of the 3-fold search. The preset has 100.")
    colour_by: list[str] = Field(default=[], description="Columns of the table by which the report colours its UMAP.")
