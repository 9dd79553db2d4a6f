"""Choosing a table's rows by one column."""

from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, model_validator

from coverslip.cohort.values import Column, canonical, numbers
from coverslip.text import some


class RowFilter(BaseModel):
    """Among the values, "" stands for a missing one. The limits are inclusive, and a missing number is outside them."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    only: list[str | int | float | bool] = []
    exclude: list[str | int | float | bool] = []
    min: float | None = None
    max: float | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_study_file(cls, stated: Any) -> Any:
        """Bare values stand for `only`, and one value for a list of it."""
        stated = stated if isinstance(stated, dict) else {"only": stated}
        return {
            k: [own] if k in ("only", "exclude") and not isinstance(own, list) else own for k, own in stated.items()
        }

    @model_validator(mode="after")
    def _chooses(self) -> Self:
        if not (self.only or self.exclude) and self.min is None and self.max is None:
            raise ValueError("it needs values, or `exclude`, `min` or `max`")
        return self

    def __str__(self) -> str:
        only, exclude = (some(str(value) or "missing" for value in own) for own in (self.only, self.exclude))
        parts = [only, exclude and f"other than {exclude}"]
        parts += [
            f"at {end} {limit:g}" for end, limit in (("least", self.min), ("most", self.max)) if limit is not None
        ]
        return " and ".join(filter(None, parts))

    def passes(self, column: Column) -> list[bool]:
        only, exclude = ({canonical(value) for value in values} for values in (self.only, self.exclude))
        cells = (canonical(cell or "") for cell in column.cells)
        passed = np.array([cell not in exclude and (not only or cell in only) for cell in cells], bool)
        if self.min is not None:
            passed &= numbers(column) >= self.min
        if self.max is not None:
            passed &= numbers(column) <= self.max
        return list(passed.tolist())
