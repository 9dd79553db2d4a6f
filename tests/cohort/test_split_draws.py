"""Reading splits that are repeated draws."""

import pytest
from draws import write_split_folder

from coverslip import InputError
from coverslip.cohort.split_files import read_splits
from coverslip.cohort.split_ids import KnownSlides

PATIENTS = {name: name for name in "12345"}
DRAWS = [
    {"train": [1, 2, 3], "val": [4], "test": [5]},
    {"train": [1, 2], "val": [3], "test": [4, 5]},
]
EXPECTED = [(set("1234"), {"5"}), (set("123"), {"4", "5"})]
ROWS = [(name, draw, side) for draw, sides in enumerate(DRAWS) for side, ids in sides.items() for name in ids]


def sides_in(path, slides=None):
    return [(fold.train, fold.scored) for fold in read_splits(path, ["case"], PATIENTS, slides)]


def renamed(rename):
    return [{side: list(map(rename, ids)) for side, ids in sides.items()} for sides in DRAWS]


def test_clams_folder_is_read_with_its_ragged_columns_of_floats(tmp_path):
    folder = write_split_folder(tmp_path / "splits", DRAWS)
    (folder / "summary.csv").write_text(",folds,test_auc\n0,0,0.7\n")
    assert "0,1,4.0,5.0" in (folder / "splits_0.csv").read_text()
    assert sides_in(folder) == EXPECTED


def test_draws_keep_the_order_of_their_numbers(tmp_path):
    folder = write_split_folder(tmp_path / "splits", DRAWS * 6)
    assert sides_in(folder) == EXPECTED * 6


def test_a_split_that_is_saved_in_two_formats_is_not_taken_for_two_draws(tmp_path):
    folder = write_split_folder(tmp_path / "splits", DRAWS)
    (folder / "splits_0.tsv").write_text((folder / "splits_0.csv").read_text().replace(",", "\t"))
    with pytest.raises(InputError, match="two files for one split"):
        sides_in(folder)


def test_one_file_can_hold_the_draws_in_rows_or_in_columns(tmp_path):
    (tmp_path / "rows.csv").write_text("case,fold,split\n" + "".join(f"{a},{b},{c}\n" for a, b, c in ROWS))
    (tmp_path / "columns.csv").write_text(
        "case,splits_0,splits_1\n1,train,train\n2,train,train\n3,train,val\n4,val,test\n5,test,test\n"
    )
    assert sides_in(tmp_path / "rows.csv") == sides_in(tmp_path / "columns.csv") == EXPECTED


def test_a_test_set_that_is_copied_into_val_does_not_train(tmp_path):
    (tmp_path / "splits_0.csv").write_text("train,val,test\n1,4.0,4\n2,,5\n")
    (tmp_path / "splits_1.csv").write_text("train,val,test\n1,5,5\n")
    assert sides_in(tmp_path) == [({"1", "2"}, {"4", "5"}), ({"1"}, {"5"})]


def test_a_slide_with_no_file_still_places_the_patient_that_it_is_named_after(tmp_path):
    folder = write_split_folder(tmp_path / "splits", renamed("{}_HE".format))
    assert sides_in(folder, KnownSlides({"1_he": "1"}, named_after_patients=True)) == EXPECTED
    with pytest.raises(InputError, match=r"4 id\(s\) are not in the table"):
        sides_in(folder, KnownSlides({"1_he": "1"}))


def test_numbered_slides_are_not_taken_for_the_patients_with_those_numbers(tmp_path):
    slides = KnownSlides({str(number + 1): str(number) for number in range(1, 6)})
    assert sides_in(write_split_folder(tmp_path / "slides", renamed(lambda number: number + 1)), slides) == EXPECTED
    assert sides_in(write_split_folder(tmp_path / "patients", DRAWS), slides) == EXPECTED


def test_numbers_that_fit_both_slides_and_patients_are_refused_and_each_remedy_works(tmp_path):
    slides = KnownSlides({str(6 - number): str(number) for number in range(1, 6)})
    with pytest.raises(InputError, match=r"could each be a patient, or a slide.*1\.svs.*column `patient`"):
        sides_in(write_split_folder(tmp_path / "bare", DRAWS), slides)
    with_extensions = write_split_folder(tmp_path / "named", renamed(lambda number: f"{6 - number}.svs"))
    assert sides_in(with_extensions, slides) == EXPECTED
    (tmp_path / "patients.csv").write_text("patient,fold_0,fold_1\n1,train,test\n2,test,train\n")
    assert sides_in(tmp_path / "patients.csv", slides) == [({"1"}, {"2"}), ({"2"}, {"1"})]
    (tmp_path / "slides.csv").write_text("slide_id,fold_0,fold_1\n1,train,test\n2,test,train\n")
    assert sides_in(tmp_path / "slides.csv", slides) == [({"5"}, {"4"}), ({"4"}, {"5"})]


@pytest.mark.parametrize("side", ["train", "val"])
def test_a_patient_with_another_slide_in_the_test_set_is_refused(tmp_path, side):
    draws = renamed("{}_a".format)
    draws[1][side].append("5_b")
    with pytest.raises(InputError, match=r"1 patient\(s\) are on both sides of splits_1.csv \(5\)"):
        sides_in(write_split_folder(tmp_path / "splits", draws), KnownSlides(named_after_patients=True))


def test_a_patient_with_rows_in_two_plain_folds_is_on_both_sides(tmp_path):
    (tmp_path / "folds.csv").write_text("case,slide,fold\n1,a,0\n1,b,1\n2,c,0\n3,d,1\n")
    with pytest.raises(InputError, match=r"more than one fold \(1\), which puts them on both sides"):
        sides_in(tmp_path / "folds.csv")


def test_one_file_of_a_folder_points_to_the_folder(tmp_path):
    folder = write_split_folder(tmp_path / "splits", DRAWS)
    with pytest.raises(InputError, match="Set `splits` to the folder"):
        sides_in(folder / "splits_0.csv")
