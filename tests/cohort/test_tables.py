import csv

import numpy as np
import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from coverslip import InputError
from coverslip.cohort.clinical import Clinical
from coverslip.cohort.covariates import choose_coding
from coverslip.cohort.follow_up import read_events, read_follow_up
from coverslip.cohort.values import Column, numbers
from coverslip.store.table_reader import read_table

CLEAN = "case,months,status\n007,1.5,Dead\nZoë,20,Alive\n"


def column(*cells, name="x"):
    return Column(name, list(cells), [f"row {row + 2}" for row in range(len(cells))])


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace(",", ";").replace(".", ",").encode(),
        ("sep=;\n" + CLEAN.replace(",", ";")).encode(),
        ("Our cohort, 2024\n\n" + CLEAN + ",,\n\n").encode(),
        ("#Patient,Time,Status\n#STRING,NUMBER,STRING\n" + CLEAN).encode(),
        CLEAN.replace(",", " , ").replace("case", "CASE").encode(),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content):
    (tmp_path / "a.csv").write_bytes(content)
    clinical = Clinical([tmp_path / "a.csv"], ["case"], {})
    assert list(clinical.patients.values()) == ["007", "Zoë"]
    assert numbers(clinical.column("months", list(clinical.patients))).tolist() == [1.5, 20]


def test_a_workbook_is_read_from_the_sheet_that_has_the_patients(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes", "none"])
    sheet = book.create_sheet()
    for row in (["A title"], [], ["case", "days"], [17, 3.5], ["007", 4.0]):
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    table = read_table(tmp_path / "a.xlsx", ["case"])
    assert (table.rows, table.lines) == ([["17", "3.5"], ["007", "4"]], [4, 5])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.text('ab0,;"\t\né', min_size=1).map(lambda text: f"x{text}x"), min_size=1, max_size=6),
    st.sampled_from(",;\t"),
)
def test_any_text_survives_a_round_trip(tmp_path, cells, separator):
    with (tmp_path / "a.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([["case", "note"], *enumerate(cells)])
    assert read_table(tmp_path / "a.csv", ["case"]).column("note") == cells


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,5", "2"], [1.5, 2]),
        (["1,234.5", "2"], [1234.5, 2]),
        (["1.234,5", "2"], [1234.5, 2]),
        (["1,234", "2.5"], [1234, 2.5]),
        (["1 234", "1e3"], [1234, 1000]),
        (["0.499", "1"], [0.499, 1]),
        (["1.234", "2.5"], [1.234, 2.5]),
    ],
)
def test_the_whole_column_decides_what_a_comma_means(cells, expected):
    assert numbers(column(*cells)).tolist() == expected


@pytest.mark.parametrize("cells", [("1,139", "734"), ("1.139", "734"), (">89", "60"), ("inf", "1")])
def test_an_ambiguous_or_wrong_number_is_refused_by_its_row(cells):
    with pytest.raises(InputError, match="row 2"):
        numbers(column(*cells))


def test_rows_of_a_patient_must_agree_and_may_be_chosen(tmp_path):
    (tmp_path / "a.csv").write_text("case,days,kind\nA,5,first\na,'--,first\nA,6,second\nB,1,second\n")
    (tmp_path / "b.csv").write_text("barcode,age\nA,50\n")
    with pytest.raises(InputError, match=r"'5' in row 2 of a.csv, '6' in row 4"):
        Clinical([tmp_path / "a.csv"], ["case"], {}).column("days", ["a"])
    clinical = Clinical([tmp_path / "a.csv", tmp_path / "b.csv"], ["case", "barcode"], {"kind": ["First"]})
    assert [clinical.column(name, ["a"]).cells for name in ("days", "age")] == [["5"], ["50"]]
    assert [own.id for own in clinical.excluded] == ["B"]


def test_a_status_is_never_guessed():
    np.testing.assert_array_equal(read_events(column("1.0", "0", None), [0], []), [0, 1, np.nan])
    np.testing.assert_array_equal(read_events(column("DEAD", "Alive", "living"), ["Dead"], []), [1, 0, 0])
    with pytest.raises(InputError, match="No patient has"):
        read_events(column("Deceased", "Alive"), ["Dead"], [])
    for doubtful in ("Deceased", "Lost"):
        with pytest.raises(InputError, match=f"'{doubtful}' in row 4"):
            read_events(column("Dead", "Alive", doubtful), ["Dead"], [])


def test_times_that_only_the_dead_have_are_refused():
    event, status = np.array([1.0] + [0] * 6), column(*"1000000")
    for time in ("0", None):
        with pytest.raises(InputError, match="censored_time"):
            read_follow_up(event, status, column("9", *[time] * 6), None)
    times, reasons = read_follow_up(event, status, column("9", *[None] * 6), column(None, "-2", None, *"3456"))
    assert (times[[0, 3]].tolist(), sorted(reasons)) == ([9, 3], [1, 2])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["Stage IV", "stage ia", "Stage X", "Stage IIIB", None], [[4], [1], [np.nan], [3], [np.nan]]),
        (["pT2a", "T4", "Tis"], [[2], [4], [0]]),
        (["high", "Low", "intermediate"], [[2], [0], [1]]),
        (["F", "M", "f", None], [[0], [1], [0], [np.nan]]),
    ],
)
def test_covariates_are_coded_sensibly(cells, expected):
    np.testing.assert_array_equal(choose_coding(column(*cells)).encode(column(*cells)), expected)


def test_a_stray_word_does_not_turn_a_number_into_categories():
    with pytest.raises(InputError, match=r"mostly a number.*'>89' in row 7"):
        choose_coding(column("50", "60", "70", "55", "65", ">89"))
