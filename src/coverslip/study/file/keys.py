"""The kinds of value that a study file holds."""

import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo


def beside_the_file(path: Path, info: ValidationInfo) -> Path:
    if any(letter < " " for letter in str(path)):
        raise ValueError(f"{str(path)!r} holds a control character, which a \\ makes in double quotes. Write / instead")
    if any(len(part) > 255 for part in path.parts):
        raise ValueError("it is too long for the name of a file")
    # Path.expanduser raises for a name such as ~old, which is no user's.
    return ((info.context or {}).get("folder", Path()) / os.path.expanduser(path)).absolute()  # noqa: PTH111


OneOrMore = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
Place = Annotated[Path, Field(strict=False), AfterValidator(beside_the_file)]
Names = Annotated[list[str], OneOrMore]
Value = str | int | float | bool
Values = Annotated[list[Value], OneOrMore]
Positive = Annotated[float, Field(gt=0)]


def key(default: Any, description: str, **limits: Any) -> Any:
    return Field(default, description=description, **limits)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)
