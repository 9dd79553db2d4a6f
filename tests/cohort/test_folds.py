import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coverslip import InputError
from coverslip.cohort.folds import assign_folds, inner_folds
from coverslip.cohort.split_files import read_splits
from coverslip.learners.learner import Training

PATIENTS = {name: name for name in "abcd"} | {"a-1": "a", "a-2": "a"}


@given(
    st.lists(st.tuples(st.integers(0, 12), st.booleans()), min_size=1, max_size=80),
    st.integers(2, 5),
    st.integers(0, 9),
)
def test_a_group_is_in_one_fold_and_no_fold_is_needlessly_empty(rows, folds, seed):
    groups, strata = np.array(rows).T
    fold = assign_folds(groups, strata, folds, seed)
    assert len(set(zip(groups, fold, strict=True))) == len(set(groups))
    assert len(set(fold)) == min(folds, len(set(groups)))


def test_events_are_spread_evenly_and_the_seed_decides_how():
    patients, event = np.arange(103), np.arange(103) < 17
    fold = assign_folds(patients, event, 5, 0)
    assert np.ptp(np.bincount(fold[event])) == np.ptp(np.bincount(fold)) == 1
    assert (fold == assign_folds(patients, event, 5, 0)).all()
    assert (fold != assign_folds(patients, event, 5, 1)).mean() > 0.5


def folder_of(tmp_path, *texts):
    for index, text in enumerate(texts):
        (tmp_path / f"splits_{index}.csv").write_text(",train,val,test\n" + text)
    return tmp_path


def test_every_layout_of_split_file_gives_the_same_folds(tmp_path):
    (long := tmp_path / "long.txt").write_text("case,fold\na,0\nb,0\nc,1\nd,1\n")
    (wide := tmp_path / "wide.txt").write_text(
        "case,fold_0,fold_1\na,test,train\nb,test,val\nc,train,test\nd,train,test\n"
    )
    (sided := tmp_path / "sided.txt").write_text(
        "case,fold,split\n"
        + "".join(
            f"{own},{fold},{'Validation' if (own in 'ab') != fold else 'training'}\n"
            for fold in (0, 1)
            for own in "abcd"
        )
    )
    folder = folder_of(tmp_path, "0,c,A-1.svs,NA\n1,d,b,NA\n", "0,a,b,c\n1,,,d\n")
    (folder / "splits_0_bool.csv").write_text("ignored")
    for path in (long, wide, sided, folder):
        found = [(fold.train, fold.scored) for fold in read_splits(path, ["case"], PATIENTS)]
        assert found == [({"c", "d"}, {"a", "b"}), ({"a", "b"}, {"c", "d"})]


@pytest.mark.parametrize(
    ("second", "fault"),
    [
        ("0,a-1,a-2,\n1,b,c,\n2,,d,\n", "both sides of splits_1.csv"),
        ("0,a,c,\n1,b,d,\n2,,z,\n", "not in the table"),
    ],
)
def test_a_patient_on_both_sides_or_an_unknown_id_is_refused(tmp_path, second, fault):
    with pytest.raises(InputError, match=fault):
        read_splits(folder_of(tmp_path, "0,c,a,\n1,d,b,\n", second), ["case"], PATIENTS)


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("case,fold\na,train\nb,test\n", "'train' in row 2"),
        ("case,fold\na,0\nb,1\nc,held out\n", "'held out' in row 4"),
        ("case,fold_0,fold_1\na,test,train\nb,train,test\nc,trian,test\n", "puts c in 'trian'"),
    ],
)
def test_a_word_that_is_no_fold_or_side_is_refused(tmp_path, text, fault):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=fault):
        read_splits(tmp_path / "a.csv", ["case"], PATIENTS)


def test_inner_folds_leave_no_class_unlearned_and_the_watched_one_is_not_the_largest_hospital():
    patients, hospitals = np.arange(100), np.repeat(list("abc"), [70, 20, 10])
    folds = inner_folds(hospitals, patients, patients % 2, 0)
    assert set(hospitals[Training(None, None, folds, 0).watched_split()[1]]) == {"b"}
    assert len(set(inner_folds(hospitals, patients, hospitals == "c", 0)[hospitals == "c"])) == 5
