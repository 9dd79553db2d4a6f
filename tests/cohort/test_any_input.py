"""Properties of the readers of tables and study files: any way of saving reads the same, and nothing crashes them."""

import contextlib
import csv
import io
import json
import tomllib

import pytest
from cohorts import write_bag, write_table
from hypothesis import example, given, settings
from hypothesis import strategies as st

import coverslip
from coverslip import InputError
from coverslip.cohort.clinical import Clinical
from coverslip.cohort.covariates import choose_coding
from coverslip.cohort.split_files import read_splits
from coverslip.cohort.values import numbers
from coverslip.store.table_reader import read_table
from coverslip.study.file.outcome import OutcomeSection
from coverslip.study.file.reading import read_study
from coverslip.study.file.sections import Study
from coverslip.study.planning.survival_columns import read_survival

many = settings(max_examples=150)
CELLS = ["", "NA", "0", "1", "-1", "1,5", "1.234", "1e99", "Dead", "alive", "1/2/2020", "2020-02-30", "43000", '"', "²"]
OUTCOMES = [
    OutcomeSection(time="a", event="c", event_value=["dead", 1]),
    OutcomeSection(time="a", censored_time="b", event="c", event_value=1, time_unit="days"),
    OutcomeSection(start_date="a", end_date="b", censored_date="c"),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("any")


@many
@given(
    rows=st.lists(st.tuples(st.integers(0, 10**7), st.booleans(), st.text('ab0,;|"\t\né ')), min_size=1, max_size=6),
    separator=st.sampled_from(",;\t|"),
    marks=st.sampled_from([("", "."), ("", ","), (",", "."), (".", ","), ("\xa0", ","), ("'", ".")]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    above=st.sampled_from([[], [["Our cohort, final"], []], [["#Id", "Time", "Status", "Note"]], [["By", "me"]]]),
    style=st.tuples(st.sampled_from(["\n", "\r\n"]), st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])),
    typed=st.sampled_from([str, str.upper, " {} ".format]),
)
def test_a_table_gives_its_patients_however_it_is_saved(folder, rows, separator, marks, encoding, above, style, typed):
    text, spell = io.StringIO(), str.maketrans(dict(zip(",.", marks, strict=True)))
    writer = csv.writer(text, delimiter=separator, lineterminator=style[0], quoting=style[1])
    writer.writerows([*above, map(typed, ["case", "time", "status", "note"])])
    for index, (time, dead, note) in enumerate([(50, True, ""), *rows]):
        cells = [f"00{index}", f"{time / 100:,.2f}".translate(spell), "Dead" if dead else "Alive"]
        writer.writerows([[*map(typed, cells), f"x{note}x"], [""] * index])
    (folder / "a.csv").write_bytes(text.getvalue().encode(encoding))
    clinical, keys = Clinical([folder / "a.csv"], ["case"], {}), [f"00{index + 1}" for index in range(len(rows))]
    assert list(clinical.patients) == ["000", *keys]
    assert numbers(clinical.column("time", keys)).tolist() == [time / 100 for time, _, _ in rows]
    assert [cell.lower() == "dead" for cell in clinical.column("status", keys).cells] == [dead for _, dead, _ in rows]
    assert clinical.column("note", keys).cells == [f"x{note}x" for _, _, note in rows]


@many
@given(st.binary() | st.text(',;\t"\n\r#a1 ').map(str.encode), st.sampled_from(["a.csv", "a.xlsx", "a.xls", "a.ods"]))
def test_any_bytes_are_a_table_or_are_refused(folder, content, name):
    (folder / name).write_bytes(content)
    with contextlib.suppress(InputError):
        table = read_table(folder / name, ["a"])
        assert all(len(row) == len(table.header) for row in table.rows)
    with contextlib.suppress(InputError):
        read_splits(folder / name, ["a"], {"1": "1"})


@many
@given(st.lists(st.tuples(*[st.sampled_from(CELLS) | st.text(max_size=4)] * 3), min_size=1, max_size=5))
@example([("5", "", "1"), ("-1", "", "1"), ("", "7", "0"), ("", "", "")])
@example([("43000", "2020-02-03", ""), ("43000", "", "2001-01-01"), ("", "", "43000")])
def test_every_patient_has_a_time_or_a_reason_whatever_the_cells_hold(folder, rows):
    keys = [f"p{index}" for index in range(len(rows))]
    table = write_table(folder / "a.csv", {"case": keys} | dict(zip("abc", zip(*rows, strict=True), strict=True)))
    for stated in OUTCOMES:
        with contextlib.suppress(InputError):
            outcome, reasons = read_survival(stated, Clinical([table], ["case"], {}), keys)
            assert all(row in reasons or 0 <= time < float("inf") for row, time in enumerate(outcome.time))
    with contextlib.suppress(InputError):
        column = Clinical([table], ["case"], {}).column("a", keys)
        assert len(choose_coding(column).encode(column)) == len(rows)


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{toml(key)} = {toml(own)}" for key, own in value.items()) + "}"
    return f"[{', '.join(map(toml, value))}]" if isinstance(value, list) else json.dumps(value, ensure_ascii=False)


PLACES = [
    (section, name)
    for section, field in Study.model_fields.items()
    for name in (None, "unknown", *getattr(field.annotation, "model_fields", ()))
]
VALUES = st.recursive(
    st.booleans() | st.integers() | st.floats(-9, 9) | st.text(max_size=3) | st.sampled_from(["~x/y", "\0", "x" * 300]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["a", "min", "only", "value"]), inner),
    max_leaves=4,
)


@settings(max_examples=10)
@given(VALUES)
@example("x" * 300)
@example({"a": {"only": [[]]}})
def test_any_value_of_any_key_is_accepted_or_refused_by_name(folder, value):
    for section, name in PLACES:
        study = {"out": "o", "cohort": {"table": "t", "patient": "p", "slides": "s"}, "outcome": {"label": "l"}}
        study[section] = value if name is None or section == "out" else study.get(section, {}) | {name: value}
        (folder / "a.toml").write_text("\n".join(f"{key} = {toml(own)}" for key, own in study.items()), "utf-8")
        try:
            refusal = read_study(folder / "a.toml") and section
        except InputError as error:
            refusal = str(error)
        assert section in refusal or "not valid TOML" in refusal


@many
@given(st.binary() | st.text('[]{}="\n.,a1#').map(str.encode))
def test_any_bytes_in_a_study_file_are_refused_with_a_message(folder, content):
    (folder / "a.toml").write_bytes(content)
    with pytest.raises(InputError, match=r"a\.toml"):
        read_study(folder / "a.toml")


@given(st.text("ab\"'\\\n\x7f\x1b#=é😀", min_size=1).map("x{}x".format))
def test_init_writes_any_name_and_value_as_text(folder, text):
    cases = [f"P{index}" for index in range(8)]
    for case in cases:
        write_bag(folder / "bags" / f"{case}.h5", [[1.0]])
    table = write_table(folder / "a.csv", {"case": cases, text: [text, "other"] * 4})
    (folder / "study.toml").unlink(missing_ok=True)
    written = coverslip.init(table, features=folder / "bags", out=folder).read_text(encoding="utf-8")
    assert tomllib.loads(written)["outcome"] == {"label": text}
