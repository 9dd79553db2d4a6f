"""The keys of `[densenet]`."""

from pydantic import BaseModel, ConfigDict, Field

PATCH_PIXELS = 256


class DenseNetSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    mpp: float = Field(default=0.25, ge=0.1, le=4, description="The scale of the 256 px patches, in µm per pixel.")
    patches: int = Field(default=256, ge=1, le=2048, description="The most that a slide keeps, at 0.2 MB each.")
    epochs: int = Field(default=8, ge=1, description="The best of them on a fifth of the training patients is kept.")
    batch: int = Field(default=8, ge=1, le=256, description="Patches per update. Raise it on a GPU.")
    learning_rate: float = Field(default=5e-4, gt=0, description="Adam's step size.")

    @property
    def side(self) -> float:
        """Of a patch, in µm."""
        return PATCH_PIXELS * self.mpp
