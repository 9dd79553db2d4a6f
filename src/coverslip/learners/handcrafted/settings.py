"""The keys of `[handcrafted]`."""

from pydantic import BaseModel, ConfigDict, Field


class HandcraftedSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    repeats: int = Field(default=10, ge=1, description="Repeats of the 3-fold search. The preset has 100.")
