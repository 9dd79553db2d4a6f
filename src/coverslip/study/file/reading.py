"""Reading a study file strictly, with messages that name the key."""

import reprlib
import tomllib
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from coverslip.errors import InputError
from coverslip.study.file.presets import PRESETS
from coverslip.study.file.sections import Study
from coverslip.text import nearest

S = TypeVar("S", bound=BaseModel)
MAX_STUDY_BYTES = 1_000_000


def read_study(path: Path | str) -> Study:
    """Paths in the file are relative to it."""
    path = Path(path)
    try:
        if path.stat().st_size > MAX_STUDY_BYTES:
            raise InputError(f"{path} is over 1 MB, so it is no study file. `coverslip init` writes one.")
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. `coverslip init` writes a study file.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path.name} is not valid TOML in UTF-8: {error}. Text needs straight quotes, and paths need / not \\."
        ) from error
    for section, defaults in PRESETS.get(str(values.get("preset")), {}).items():
        if isinstance(own := values.get(section, {}), dict):
            values[section] = defaults | own
    return validated(Study, values, path.name, path.parent)


def validated(kind: type[S], values: Mapping[str, Any], source: str, folder: Path | None = None) -> S:
    """A file's `folder` anchors its paths. Values from no file may be text, as a command line gives them."""
    try:
        return kind.model_validate(values, context={"folder": folder or Path()}, strict=None if folder else False)
    except ValidationError as error:
        problems: dict[tuple[str, ...], str] = {}
        for fault in sorted(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden"):
            problems.setdefault(*_explain(kind, fault))
        raise InputError("\n".join(f"{source}: {problem}" for problem in problems.values())) from error


def _sections(kind: type[BaseModel]) -> dict[str, type[BaseModel]]:
    found = {name: (field.annotation, *typing.get_args(field.annotation)) for name, field in kind.model_fields.items()}
    return {
        name: own
        for name, kinds in found.items()
        for own in kinds
        if isinstance(own, type) and issubclass(own, BaseModel)
    }


def _explain(root: type[BaseModel], fault: Any) -> tuple[tuple[str, ...], str]:
    if not fault["loc"]:
        return (), f"{fault['ctx']['error']}."
    kind, name = root, str(fault["loc"][0])
    inside: list[str] = []
    rest = list(map(str, fault["loc"][1:]))
    while rest and name in _sections(kind):
        if typing.get_origin(kind.model_fields[name].annotation) in (dict, list):
            if len(rest) == 1:
                name = f"{name}.{rest[0]}"
                break
            kind, inside, name, rest = _sections(kind)[name], [*inside, name, rest[0]], rest[1], rest[2:]
        else:
            kind, inside, name, rest = _sections(kind)[name], [*inside, name], rest[0], rest[1:]
    is_section = name in _sections(kind) and not inside
    place = f"[{name}]" if is_section else f"`{name}`" + (f" under [{'.'.join(inside)}]" if inside else "")
    if fault["type"] == "extra_forbidden":
        homes = [f"under [{section}]" for section, own in _sections(root).items() if name in own.model_fields]
        homes += ["at the top, before any section"] if name in root.model_fields else []
        hint = f" It belongs {homes[0]}." if homes else nearest(name, kind.model_fields)
        return (*inside, name), f"{place} is not a known key.{hint or ' Known keys: ' + ', '.join(kind.model_fields)}"
    if fault["type"] == "missing":
        return (*inside, name), f"{place} is missing. {kind.model_fields[name].description or ''}".strip()
    if fault["type"] == "value_error":
        return (*inside, name), f"{place}: {fault['ctx']['error']}."
    return (*inside, name), f"{place} is {reprlib.repr(fault['input'])}. {fault['msg'].replace('Input', 'It')}."
