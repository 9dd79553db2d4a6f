import pandas as pd
import pytest

from coverslip.report.blocks import Section, Table
from coverslip.report.page import Page, write_page
from coverslip.report.privacy import without_folders


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("it is a copy of /usr/ann/slides/P1.svs", "it is a copy of …/slides/P1.svs"),
        ("/usr/b/c/x.svs and /usr/d/x.svs differ", "…/c/x.svs and …/d/x.svs differ"),
        ("No such file: '/usr/pacs/2021/P1.svs'", "No such file: '…/2021/P1.svs'"),
        ("file:///usr/ann/data/x.svs", "…/data/x.svs"),
        ("see:/usr/run/store/slides.csv", "see:…/store/slides.csv"),
        (r"C:\Users\ann\slides\P1.svs is cut short", r"…/slides\P1.svs is cut short"),
        (r"(\\pacs\share\ann\slides\P1.svs)", r"(…/slides\P1.svs)"),
    ],
)
def test_a_path_keeps_only_its_last_folder(text, expected):
    assert without_folders(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "0.5 µm/px",
        "and/or",
        "1 / 2 / 3",
        "resnet50/abmil",
        "https://example.org/a/b/c",
        "01/02/2024",
        "ER+/PR-/HER2-",
        "ER /PR/HER2",
    ],
)
def test_other_slashes_stay(text):
    assert without_folders(text) == text


def test_no_part_of_a_page_holds_a_folder_even_with_spaces_in_its_name(tmp_path):
    slide = tmp_path / "Dr Ann Lee" / "new scans" / "P1.svs"
    slide.parent.mkdir(parents=True)
    reason = f"{slide} is too coarse at 8 µm/px"
    section = Section("Excluded", [reason, Table("", pd.DataFrame({"Id": [slide], "Reason": [reason]}))])
    write_page(tmp_path / "report.html", Page(title="", subject="", answer=[], cautions=[reason], sections=[section]))
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.count("…/new scans/P1.svs is too coarse at 8 µm/px") == 3
    assert "Ann Lee" not in page
    assert str(tmp_path) not in page
