"""A report: one HTML file that needs nothing else, with its figures and their data beside it."""

import base64
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2

from coverslip.report.blocks import Chart, Section
from coverslip.store.atomic import replacing_folder, write_text
from coverslip.store.layout import MARKER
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
    with replacing_folder(path.with_name("figures")) as folder:
        (folder / MARKER).touch()
        for number, (chart, svg) in enumerate(drawn.items(), 1):
            name = f"{number:02}-{re.sub('[^A-Za-z0-9]+', '-', chart.name)[:60]}"
            (folder / f"{name}.svg").write_bytes(svg)
            write_csv(folder / f"{name}.csv", list(chart.data.columns), chart.data.to_dict("records"))
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("coverslip.report"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    pages.globals |= {"data": _data_address, "kind": lambda block: type(block).__name__}
    write_text(path, pages.get_template("report.html").render(page=page, drawn=drawn, charts=charts))


def _data_address(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
