import numpy as np
import openpyxl
import pytest

from coverslip import InputError
from coverslip.cohort.case_mix import traits
from coverslip.cohort.clinical import Clinical
from coverslip.cohort.covariates import choose_coding
from coverslip.cohort.follow_up import Times, read_events, read_follow_up
from coverslip.cohort.values import Column, numbers
from coverslip.store import table_grids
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
        ("Cohort, final\n" + CLEAN.replace(",", ";").replace("1.5", "1,5").replace("20", "20,0")).encode(),
        CLEAN.replace("007", "\u200b007\0").replace("case", "#case").encode(),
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


def test_a_sheet_can_be_named_and_merged_cells_hold_for_their_rows(tmp_path):
    book = openpyxl.Workbook()
    book.active.title = "Key"
    for row in (["column", "meaning"], ["case", "the patient"]):
        book.active.append(row)
    sheets = {"Old": [["case", "age"], ["A", 1]], "Patients": [["case", "age"], ["A", 50]]}
    for name, rows in (sheets | {"Slides": [["case", "slide"], ["A", "x"], [None, "y"]]}).items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book["Old"].sheet_state = "hidden"
    book["Slides"].merge_cells("A2:A3")
    book.save(tmp_path / "a.xlsx")
    clinical = Clinical([tmp_path / "a.xlsx", tmp_path / "a.xlsx#slides"], ["case"], {})
    assert clinical.column("age", ["a"]).cells == ["50"]
    assert clinical.listed("slide") == [("a", "x", "row 2 of a.xlsx#Slides"), ("a", "y", "row 3 of a.xlsx#Slides")]
    with pytest.raises(InputError, match=r"no sheet 'Cases'\. It has Key, Old, Patients, Slides"):
        read_table(tmp_path / "a.xlsx#Cases")


def test_a_table_of_genes_is_read_though_its_rows_are_long(tmp_path):
    genes = [f"ENSG{number:011}" for number in range(10_000)]
    (tmp_path / "a.csv").write_text(",".join(["case", *genes]) + "\nA" + ",1" * len(genes))
    assert read_table(tmp_path / "a.csv", ["case"]).column(genes[-1]) == ["1"]


@pytest.mark.parametrize(
    ("limit", "name", "words"),
    [
        ("MAX_MEGABYTES", "a.csv", "MB"),
        ("MAX_ROWS", "a.csv", "3 rows"),
        ("MAX_CELLS", "a.csv", "cells"),
        ("MAX_CELLS", "a.xlsx", "9 cells"),
        ("MAX_UNPACKED_MEGABYTES", "a.xlsx", "MB once unpacked"),
    ],
)
def test_a_table_past_a_limit_is_refused(tmp_path, monkeypatch, limit, name, words):
    (tmp_path / "a.csv").write_text(CLEAN, encoding="utf-8")
    book = openpyxl.Workbook()
    for line in CLEAN.splitlines():
        book.active.append(line.split(","))
    book.save(tmp_path / "a.xlsx")
    monkeypatch.setattr(table_grids, limit, 0)
    with pytest.raises(InputError, match=f"{words}, and the limit is 0"):
        read_table(tmp_path / name)


def test_a_stray_cell_in_a_sheets_far_corner_is_refused_without_filling_memory(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "case", 1
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="limit"):
        read_table(tmp_path / "a.xlsx")


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ({"stage": {"exclude": "iv"}}, "acd"),
        ({"stage": {"exclude": ["IV", ""]}}, "a"),
        ({"stage": ""}, "cd"),
        ({"age": {"min": 18, "max": 70.5}}, "bd"),
        ({"age": {"min": 18}, "stage": ["I", "IV"]}, "b"),
    ],
)
def test_rows_are_chosen_by_value_and_by_range_across_tables(tmp_path, where, kept):
    (tmp_path / "a.csv").write_text("case;age;stage\nA;17;I\nB;70,5;IV\nC;NA;[Not Available]\n")
    (tmp_path / "b.csv").write_text("case,age\nD,18\nE,80\nE,\n")
    clinical = Clinical([tmp_path / "a.csv", tmp_path / "b.csv"], ["case"], where | {"case": {"exclude": "E"}})
    assert "".join(clinical.patients) == kept
    assert {own.id for own in clinical.excluded} == set("ABCDE") - set(kept.upper())


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,5", "2"], [1.5, 2]),
        (["1,234.5", "2"], [1234.5, 2]),
        (["1.234,5", "2"], [1234.5, 2]),
        (["1,234", "2.5"], [1234, 2.5]),
        (["1 234", "1e3"], [1234, 1000]),
        (["45%", "'5", "− 2"], [45, 5, -2]),
        (["0.499", "1"], [0.499, 1]),
        (["1.234", "2.5"], [1.234, 2.5]),
    ],
)
def test_the_whole_column_decides_what_a_comma_means(cells, expected):
    assert numbers(column(*cells)).tolist() == expected


@pytest.mark.parametrize(
    "cells", [("1,139", "734"), ("1.139", "734"), (">89", "60"), ("inf", "1"), ("12 13", "1"), ("9" * 400, "1")]
)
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
    def times_in(*cells):
        return Times(numbers(column(*cells)), column(*cells))

    event = np.array([1.0] + [0] * 6)
    for time in ("0", None):
        with pytest.raises(InputError, match="censored_time"):
            read_follow_up(event, times_in("9", *[time] * 6), None)
    times, reasons = read_follow_up(event, times_in("9", *[None] * 6), times_in(None, "-2", None, *"3456"))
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


def test_a_category_named_none_is_counted_apart_from_missing_values():
    therapy = column("None", "none", "Radiation", None)
    found = {trait.name: trait.mean for trait in traits([choose_coding(therapy)], {"x": therapy}, np.arange(4))}
    assert found == {"x: none": 0.5, "x: radiation": 0.25, "x: missing": 0.25}


def test_a_stray_word_does_not_turn_a_number_into_categories():
    with pytest.raises(InputError, match=r"mostly a number.*'>89' in row 7"):
        choose_coding(column("50", "60", "70", "55", "65", ">89"))
