"""The command line. Each command passes its options to the function of the same name."""

import argparse
import logging
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import coverslip
from coverslip.errors import InputError, RunError


def main(arguments: Sequence[str] | None = None) -> int:
    """0 when done, 2 when refused before any work, 1 when failed."""
    options = vars(parser().parse_args(arguments))
    function, show = options.pop("function"), options.pop("show")
    _log_to_stderr()
    try:
        print(show(getattr(coverslip, function)(**options)))
    except (InputError, RunError, OSError) as error:
        print(f"coverslip: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("coverslip: stopped. Finished work is kept, so running again resumes.", file=sys.stderr)
        return 130
    return 0


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(prog="coverslip", description=coverslip.__doc__)
    root.add_argument(
        "--version", action=_Version, nargs=0, default=argparse.SUPPRESS, help="show the version and exit"
    )
    commands = root.add_subparsers(metavar="COMMAND", required=True)

    def command(name: str, job: str, show: Callable[[Any], str] = str, function: str = "") -> Callable[..., Any]:
        own = commands.add_parser(name, help=job, description=job, argument_default=argparse.SUPPRESS)
        own.set_defaults(function=function or name.replace("-", "_"), show=show)
        return own.add_argument

    add = command("demo", "Simulate two small cohorts, and run a study of survival and one of site of origin.")
    add("--out", metavar="DIR", help="where to write it (default: coverslip-demo)")
    add = command("init", "Write a commented study file, proposing columns from the table.", "Wrote {}.".format)
    add("--table", metavar="FILE", required=True, nargs="+", action="extend", help="CSV, TSV or Excel; one or more")
    add("--label", metavar="COLUMN", help="a column of classes to predict, instead of survival")
    add("--slides", metavar="DIR", help="a folder of slides")
    add("--features", metavar="DIR", help="a folder of per-slide feature files")
    add("--out", metavar="FILE", help="the file to write (default: study.toml)")
    add = command("check", "Say who is used or excluded and why, and what a run would cost.")
    add("study", metavar="STUDY", help="a study file")
    add("--model", metavar="MODEL", help="check it for validating this saved model, and not for a run")
    add = command("run", "Extract, cross-validate, fit the final model and report. Run again, it resumes.")
    add("study", metavar="STUDY", help="a study file")
    _cluster_option(add)
    _extract_options(command("extract", "Per-slide work alone. With no feature option: tissue and quality control."))
    _predict_options(command("predict", "Apply a saved model to slides or feature files."))
    add = command("validate", "Score a saved model on another study file's cohort and outcome.")
    add("model", metavar="MODEL", help="the `model` folder of a finished run")
    add("study", metavar="STUDY", help="a study file")
    _cluster_option(add)
    add = command("similar", "Find similar cases, and map where each primary resembles its metastasis.")
    add("study", metavar="STUDY", help="a study file")
    _cluster_option(add)
    add = command("view", "Show slides and their layers in the browser.", lambda _: "The viewer has stopped.")
    add("folder", metavar="DIR", help="a study's `out`, or the --out of `predict` or `extract`")
    add("--port", type=int, help="default: any free one")
    add("--no-browser", dest="open_browser", action="store_false", help="only print the address")
    add = command(
        "export", "Write layers for QuPath, or features for STAMP.", lambda files: f"Wrote {len(files)} files."
    )
    add("folder", metavar="DIR", help="a study's `out`, or the --out of `predict` or `extract`")
    add("--out", metavar="DIR", required=True, help="where to write them, in a folder for each slide or feature set")
    add("--format", choices=("qupath", "stamp"), help="GeoJSON layers, or STAMP's feature files (default: qupath)")
    add("--slide", metavar="NAME", dest="slides", action="append", help="a slide or a patient; may be repeated")
    add("--layer", metavar="NAME", dest="layers", action="append", help="such as tissue, models or nuclei; likewise")
    add("--origin", choices=("bounds", "image"), help="the corner that pixels count from (default: bounds, as QuPath)")
    command("encoders", "List the encoders that have names.", _columns, "list_encoders")
    add = command(
        "compare", "Table several runs' headline metrics together.", lambda table: _columns(table.to_dict("records"))
    )
    add("runs", metavar="DIR", nargs="+", help="the `out` folders of finished runs")
    add("--out", metavar="FILE", help="also write the table as CSV")
    add = command("train-nuclei", "Train a nuclei model on your own annotations.", lambda scores: _columns([scores]))
    add("table", metavar="TABLE", type=Path, help="a CSV file that lists the images and their annotations")
    add("--out", metavar="DIR", type=Path, required=True, help="the folder for the model")
    add("--steps", type=int, help="training steps (default: by device)")
    add("--seed", type=int, help="default: 0")
    add("--licence", help="the licence that your data passes on, which reports then state")
    return root


def _extract_options(add: Callable[..., Any]) -> None:
    add("inputs", metavar="INPUT", nargs="+", help="slides, or folders of them")
    add("--out", metavar="DIR", required=True, help="the store")
    add("--encoder", metavar="NAME", dest="encoders", action="append", help="a name or a hub id; may be repeated")
    add("--nuclei", action="store_true", help="outline and type the nuclei")
    add("--pathomics", action="store_true", help="also measure them, per tile and per slide")
    _slide_options(add)
    add("--region-class", metavar="NAME", dest="region_classes", action="append", help="a class that is tumour")
    add("--tiles", metavar="KEY=VALUE", action=_Pairs, help="a key of a study file's [tiles], such as mpp=1.0")
    add("--cells", metavar="KEY=VALUE", action=_Pairs, help="a key of its [pathomics], such as cell_filter=true")


def _predict_options(add: Callable[..., Any]) -> None:
    add("model", metavar="MODEL", help="the `model` folder of a finished run")
    add("inputs", metavar="INPUT", nargs="+", help="slides or feature files, or folders of them")
    add("--out", metavar="DIR", required=True, help="the folder for results")
    add("--table", metavar="FILE", help="groups files by patient, and may give the covariates")
    add("--patient", metavar="COLUMN", help="its column of patient ids (default: as in training)")
    add("--slide", metavar="COLUMN", help="its column of slide ids (default: as in training, if it has that)")
    add(
        "--covariate",
        metavar="NAME=COLUMN",
        dest="covariate_columns",
        action=_Pairs,
        help="one that it names otherwise",
    )
    add("--store", metavar="DIR", help="per-slide results (default: within --out)")
    _slide_options(add)
    add("--nuclei", metavar="DIR", help="outlines of nuclei, if the model was trained on supplied ones")
    add("--epithelium", metavar="DIR", help="outlines of epithelium, likewise")


def _slide_options(add: Callable[..., Any]) -> None:
    add("--slide-mpp", metavar="X", type=float, help="the µm/px of slides that carry no scale")
    add("--overrule-mpp", action="store_true", help="use --slide-mpp even where a header states another scale")
    add("--weights", metavar="NAME=DIR", action=_Pairs, help="a folder that holds an encoder's files")
    add("--regions", metavar="DIR", help="tumour outlines, one file per slide")
    add("--masks", metavar="DIR", help="HistoQC's output, in place of tissue finding")
    add("--overrides", metavar="DIR", help="outlines or masks of tissue, for only the slides that need one")
    _cluster_option(add)


def _cluster_option(add: Callable[..., Any]) -> None:
    add("--cluster", metavar="ADDRESS", help="a running Dask scheduler, such as tcp://node:8786")


class _Pairs(argparse.Action):
    """Gathers KEY=VALUE options. The function that receives them converts the text."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, text: Any, option: str | None = None) -> None:
        key, equals, value = text.partition("=")
        if not equals:
            parser.error(f"{option} takes {self.metavar}, not {text!r}")
        vars(namespace).setdefault(self.dest, {})[key] = value


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"coverslip {version('coverslip')}")
        parser.exit()


def _columns(rows: Sequence[dict[str, Any]]) -> str:
    lines = [
        list(rows[0]),
        *([f"{cell:.3f}" if isinstance(cell, float) else cell for cell in row.values()] for row in rows),
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


class _CurrentStderr(logging.Handler):
    """Looks the stream up each time, since a progress bar replaces it in order to stay below the log."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr, flush=True)


def _log_to_stderr() -> None:
    logger = logging.getLogger("coverslip")
    logger.setLevel(logging.INFO)
    logger.handlers = [_CurrentStderr()]
