"""A report: one HTML file that needs nothing else, with its figures and their data beside it."""

import base64
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

import jinja2
from markupsafe import Markup

from coverslip.report.blocks import Chart, Section
from coverslip.report.privacy import without_folders
from coverslip.store.atomic import write_bytes, write_text
from coverslip.store.ledger import mark_as_output, prune
from coverslip.store.table_writer import write_csv


@dataclass(frozen=True, kw_only=True, eq=False)
class Page:
    title: str
    subject: str
    answer: Sequence[str]
    cautions: Sequence[str] = ()
    sections: Sequence[Section]


def write_page(path: Path, page: Page) -> None:
    charts = [block for section in page.sections for block in section.blocks if isinstance(block, Chart)]
    drawn = {chart: chart.svg().encode() for chart in charts}
    _write_figures(path.with_name("figures"), drawn)
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("coverslip.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_shown,
    )
    pages.globals |= {"data": _data_address, "kind": lambda block: type(block).__name__}
    write_text(path, pages.get_template("report.html").render(page=page, drawn=drawn, charts=charts))


def _write_figures(folder: Path, drawn: Mapping[Chart, bytes]) -> None:
    mark_as_output(folder)
    written = []
    for number, (chart, svg) in enumerate(drawn.items(), 1):
        name = f"{number:02}-{re.sub('[^A-Za-z0-9]+', '-', chart.name)[:60]}"
        picture, table = folder / f"{name}.svg", folder / f"{name}.csv"
        write_bytes(picture, svg)
        write_csv(table, list(chart.data.columns), chart.data.to_dict("records"))
        written += [picture, table]
    prune(folder, keep=written)


def _shown(value: object) -> object:
    """Every value on a page passes through here, so no message can bring an absolute path into a report."""
    is_plain_text = isinstance(value, str | PurePath) and not isinstance(value, Markup)
    return without_folders(str(value)) if is_plain_text else value


def _data_address(content: bytes, kind: str) -> Markup:
    return Markup(f"data:image/{kind};base64,{base64.b64encode(content).decode()}")
