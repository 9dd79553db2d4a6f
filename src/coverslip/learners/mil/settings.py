"""How the paper's heads are trained. The defaults are the BLCA column of its Table B.1."""

from pydantic import BaseModel, ConfigDict, Field


class MilSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    learning_rate: float = Field(default=2e-4, gt=0, description="Adam's step size.")
    weight_decay: float = Field(default=1e-3, ge=0, description="Adam's coupled weight decay.")
    l1: float = Field(
        default=1e-4, ge=0, description="Times the sum of absolute weights, added to the mean loss of an update."
    )
    dropout: float = Field(default=0.25, ge=0, lt=1, description="After the first layer.")
    accumulation: int = Field(default=32, ge=1, description="Bags per update.")
    epochs: int = Field(default=200, ge=1, description="The most epochs, or their number without early stopping.")
    early_stopping: bool = Field(
        default=True, description="Keep the epoch that is best on a fifth of the training patients."
    )
    patience: int = Field(default=10, ge=1, description="Epochs without a new best before stopping.")
    earliest_stop: int = Field(default=40, ge=0, description="No stop up to this epoch, counted from 0.")
    max_tiles: int = Field(
        default=16_384, ge=1, description="A larger bag is sampled anew each epoch. Scoring uses every tile."
    )
