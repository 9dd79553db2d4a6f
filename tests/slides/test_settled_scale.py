import re
from pathlib import Path

from cohorts import write_study, write_table
from images import tissue, write_aperio

import coverslip


def test_only_the_reading_of_headers_lets_a_header_decide_the_scale():
    """Any other module that called `open_slide` would undo `overrule_mpp`, and could show a label."""
    root = Path(coverslip.__file__).parent
    modules = [path for path in root.rglob("*.py") if root / "slides" not in path.parents]
    callers = [path.name for path in modules if re.search(r"\bopen_slide\(", path.read_text(encoding="utf-8"))]
    assert callers == ["headers.py"], "Use `reopen_slide`."


def test_check_notes_a_contradicted_header_until_it_is_overruled(tmp_path):
    cases = [f"P{index}" for index in range(12)]
    for index, case in enumerate(cases):
        write_aperio(tmp_path / "slides" / f"{case}.svs", tissue()[index:300, :300], mpp=0.5 if index else 1.0)
    columns = {"case": cases, "days": range(1, 13), "status": ["Alive"] + ["Dead"] * 11, "scale": [0.5] + [""] * 11}
    write_table(tmp_path / "clinical.csv", columns)
    cohort = 'slides = "slides"\nmpp = "scale"\n'
    rest = "[models]\nencoders = []\n[validation]\nfolds = 2"
    assert "P0 (1 µm/px in its header, 0.5 stated)" in str(
        coverslip.check(write_study(tmp_path, cohort=cohort, rest=rest))
    )
    overruled = coverslip.check(write_study(tmp_path, cohort=cohort + "overrule_mpp = true", rest=rest))
    assert "contradicts" not in str(overruled)
