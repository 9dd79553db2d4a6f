"""The keys of `[densenet]`."""

from pydantic import BaseModel, ConfigDict, Field


class DenseNetSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    epochs: int = Field(default=30, ge=1, description="The most epochs.")
