"""The manual is current, its links lead somewhere, and its examples work."""

import re
import runpy
import shlex
import tomllib
from pathlib import Path

import pytest
from images import tissue, write_aperio
from pydantic import ValidationError
from shapely import MultiPolygon, box

from coverslip.cli import main, parser
from coverslip.simulation.slides import write_outlines
from coverslip.simulation.studies import simulate_survival_cohort
from coverslip.study.file.sections import Study

ROOT = Path(__file__).parents[1]
FIRST = ROOT / "docs" / "first-study.md"
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
    return [(language, text) for language, text in found if language in languages]


def commands(text):
    return [shlex.split(line, comments=True)[1:] for line in text.splitlines() if line.startswith("coverslip ")]


def headings(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_the_generated_pages_are_current():
    for path, text in runpy.run_path(str(ROOT / "docs" / "generate.py"))["pages"]():
        assert path.read_text(encoding="utf-8") == text


@every_page
def test_links_lead_somewhere(page):
    for name, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        assert not heading or heading in headings(target)


def test_every_command_and_every_key_in_the_manual_exists():
    lines = [own for page in PAGES for _, text in blocks(page, "sh") for own in commands(text)]
    assert all(parser().parse_args(line).function for line in lines)
    unknown = []
    for text in (text for page in PAGES for _, text in blocks(page, "toml")):
        try:
            Study.model_validate(tomllib.loads(text), context={"folder": ROOT})
        except ValidationError as error:  # Most are parts of a study, and so lack other keys.
            unknown += [fault["loc"] for fault in error.errors() if fault["type"] not in ("missing", "value_error")]
    assert unknown == []


def test_the_first_study_and_every_python_example_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("coverslip.encoders.resolve.best_reachable", lambda: "resnet50")
    simulate_survival_cohort(tmp_path, 16)
    write_aperio(tmp_path / "case.svs", tissue(1, 260, 0))
    write_outlines(tmp_path / "case.geojson", {"Tumor": MultiPolygon([box(0, 0, 400, 400)])})
    for page in dict.fromkeys([FIRST, *PAGES]):
        names = {}
        for language, text in blocks(page, "python", *["sh"] * (page == FIRST)):
            if language == "python":
                exec(text, names)
            else:
                assert [main(command) for command in commands(text)] == [0] * len(commands(text))
    assert (tmp_path / "predicted" / "curves.csv").exists()
