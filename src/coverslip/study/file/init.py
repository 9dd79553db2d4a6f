"""Writing a first study file."""

import json
import logging
import os
import re
from pathlib import Path
from typing import Any

from coverslip.cohort.files import find_named, find_slides
from coverslip.errors import InputError
from coverslip.learners.learner import PAPER_HEADS
from coverslip.store.atomic import write_text
from coverslip.store.features import FEATURE_SUFFIXES
from coverslip.store.table_reader import read_table
from coverslip.study.file.proposal import Line, cohort_lines, outcome_lines

logger = logging.getLogger(__name__)


def init(
    table: Path | str,
    *,
    slides: Path | str | None = None,
    features: Path | str | None = None,
    out: Path | str = "study.toml",
) -> Path:
    """Write a commented study file to `out`, proposing columns from the table. An existing file is never replaced."""
    out = Path(out)
    out = out / "study.toml" if out.is_dir() else out
    if out.exists():
        raise InputError(f"{out} exists already. Move it, or give another name with --out.")
    if not slides and not features:
        raise InputError("A study needs a folder of slides (--slides) or of feature files (--features).")
    read = read_table(Path(table))
    files = find_slides([Path(slides)]) if slides else list(find_named(Path(features or ""), FEATURE_SUFFIXES).values())
    if not files:
        raise InputError(f"{slides} holds no slides.")
    inputs, models = [Line("table", _relative(table, out))], []
    names = [re.sub(r"[^\w-]+", "_", Path(features).resolve().name)] if features else []
    if features:
        inputs.append(Line("features", {names[0]: _relative(features, out)}))
    if slides:
        from coverslip.encoders.resolve import best_reachable

        inputs.append(Line("slides", _relative(slides, out), "searched recursively"))
        models.append(
            Line("encoders", [best_reachable(), *names], "the best that you can reach; see `coverslip encoders`")
        )
        models.append(
            Line("pathomics", False, "skips the nuclear features, whose built-in model is non-commercial", False)
        )
    sections = {
        "": [Line("out", f"runs/{out.stem}"), Line("seed", 0)],
        "[cohort]": inputs + cohort_lines(read, [file.name for file in files], scaled=bool(slides)),
        "[outcome]": outcome_lines(read),
        "[models]": [*models, Line("heads", list(PAPER_HEADS), "by default, Coverslip's own recipe", False)],
        "[validation]": [Line("folds", 5)],
    }
    text = "\n\n".join("\n".join([title, *map(_written, lines)]) for title, lines in sections.items())
    write_text(out, f"# Paths are relative to this file. Review it, then run `coverslip check {out.name}`.{text}\n")
    if unsure := [line.key for line in sections["[outcome]"] if not line.sure]:
        logger.warning("The table does not make clear the %s. Set them under [outcome].", ", ".join(unsure))
    return out


def _relative(path: Path | str, out: Path) -> str:
    path, folder = Path(path), out.parent.resolve()
    return (path if path.is_absolute() else Path(os.path.relpath(path.resolve(), folder))).as_posix()


def _written(line: Line) -> str:
    setting = f"{'' if line.sure else '# '}{line.key} = {_toml(line.value)}"
    return f"{setting:<36}  # {' '.join(line.comment.split())}" if line.comment else setting


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_toml(key)} = {_toml(own)}" for key, own in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False)
