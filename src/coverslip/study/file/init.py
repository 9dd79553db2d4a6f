"""Writing a first study file."""

import json
import logging
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from coverslip.cohort.files import find_named, slide_key, slide_name
from coverslip.errors import InputError
from coverslip.learners.learner import PAPER_HEADS, PATCHES, PATHOMICS
from coverslip.store.atomic import write_text
from coverslip.store.contents import path_from
from coverslip.store.features import FEATURE_SUFFIXES
from coverslip.store.table_reader import read_table
from coverslip.study.extraction.survey import whole_slides
from coverslip.study.file.proposal.cohort import cohort_lines, find_cohort
from coverslip.study.file.proposal.columns import Line
from coverslip.study.file.proposal.ids import names_an_id
from coverslip.study.file.proposal.outcome import outcome_lines

logger = logging.getLogger(__name__)


def init(
    table: Path | str | Sequence[Path | str],
    *,
    slides: Path | str | None = None,
    features: Path | str | None = None,
    label: str | None = None,
    out: Path | str = "study.toml",
) -> Path:
    """Write a commented study file to `out`, proposing columns from the tables. An existing file is never replaced.

    `label` names a column of classes to predict. Otherwise the outcome is survival, if the tables have a time.
    """
    out = Path(out)
    out = out / "study.toml" if out.is_dir() else out
    if os.path.lexists(out):
        raise InputError(f"{out} exists already. Move it, or give another name with --out.")
    paths = [table] if isinstance(table, Path | str) else list(table)
    if not paths or not (slides or features):
        raise InputError("A study needs a table, and a folder of slides (--slides) or of feature files (--features).")
    tables = [read_table(Path(path), names_an_id) for path in paths]
    columns, ids, where = find_cohort(tables, _file_names(slides, features))
    outcome = outcome_lines(columns, label)
    label = next((line.value for line in outcome if line.key == "label" and line.sure), None)
    inputs, models = _input_lines(slides, features, out)
    named = [_relative(path, out) for path in paths]
    sections = {
        "": [Line("out", f"runs/{out.stem}"), Line("seed", 0)],
        "[cohort]": [
            Line("table", named if named[1:] else named[0]),
            *inputs,
            *ids,
            *cohort_lines(columns, where, label, scaled=bool(slides)),
        ],
        "[outcome]": outcome,
        "[models]": [*models, Line("heads", list(PAPER_HEADS), "by default, Coverslip's own recipe", False)],
        "[validation]": [Line("folds", 5)],
    }
    text = "\n\n".join("\n".join([title, *map(_written, lines)]) for title, lines in sections.items())
    write_text(out, f"# Paths are relative to this file. Review it, then run `coverslip check {out.name}`.{text}\n")
    if not any(line.sure for line in outcome):
        logger.warning("No column is clearly an outcome. Name one under [outcome].")
    elif unsure := [line.key for line in outcome if not line.sure and line.key != "date_order"]:
        logger.warning("The table does not make clear the %s. Set them under [outcome].", ", ".join(unsure))
    return out


def _file_names(slides: Path | str | None, features: Path | str | None) -> dict[str, str]:
    files = whole_slides([Path(slides)]) if slides else find_named(Path(features or ""), FEATURE_SUFFIXES).values()
    if not files:
        raise InputError(f"{slides} holds no slides. For a folder of embeddings, use --features.")
    return {slide_key(file.name): slide_name(file.name) for file in files}


def _input_lines(slides: Path | str | None, features: Path | str | None, out: Path) -> tuple[list[Line], list[Line]]:
    """Those of `[cohort]`, and those of `[models]`."""
    inputs, models, names = [], [], []
    if features:
        name = re.sub(r"[^\w-]+", "_", Path(features).resolve().name)
        names = [f"{name}_files" if name in ("", PATHOMICS, PATCHES) else name]
        inputs.append(Line("features", {names[0]: _relative(features, out)}))
    if slides:
        from coverslip.encoders.resolve import best_reachable

        inputs.append(Line("slides", _relative(slides, out), "searched recursively"))
        models = [
            Line("encoders", [best_reachable(), *names], "the best that you can reach; see `coverslip encoders`"),
            Line("pathomics", False, "skips the nuclear features, whose built-in model is non-commercial", False),
        ]
    return inputs, models


def _relative(path: Path | str, out: Path) -> str:
    return Path(path).as_posix() if Path(path).is_absolute() else path_from(out.parent, Path(path))


def _written(line: Line) -> str:
    setting = f"{'' if line.sure else '# '}{line.key} = {_toml(line.value)}"
    comment = "".join(filter(str.isprintable, " ".join(line.comment.split())))
    return f"{setting:<36}  # {comment}" if comment else setting


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_toml_key(key)} = {_toml(own)}" for key, own in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _toml_key(key: str) -> str:
    return key if re.fullmatch(r"[\w-]+", key, re.ASCII) else _toml(key)
