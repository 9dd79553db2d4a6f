import csv

import h5py
import numpy as np
import pytest
import torch
from cohorts import write_bag

from coverslip import InputError
from coverslip.cohort.bags import Bag
from coverslip.store.atomic import replacing
from coverslip.store.features import describe
from coverslip.store.keys import digest
from coverslip.store.table_writer import write_csv

FEATURES = np.arange(1800, dtype=np.float32).reshape(600, 3)
COORDS = np.arange(1200).reshape(600, 2)


def stamp(path):
    with h5py.File(path, "w") as file:
        file["feats"], file["coords"] = FEATURES.astype(np.float16), COORDS.astype(np.float32)
        file.attrs.update({"extractor": "uni", "unit": "um", "tile_size_um": 256.0})


def trident(path):
    with h5py.File(write_bag(path, FEATURES, COORDS), "a") as file:
        file["features"].attrs["encoder"], file["coords"].attrs["target_magnification"] = "uni_v1", 20


@pytest.mark.parametrize(
    ("name", "write", "origin"),
    [
        ("clam.h5", lambda path: write_bag(path, FEATURES, COORDS.astype(np.int32)), {}),
        ("clam.pt", lambda path: torch.save(torch.tensor(FEATURES), path), {}),
        ("plain.npy", lambda path: np.save(path, FEATURES), {}),
        ("stamp.h5", stamp, {"encoder": "uni", "tile_microns": 256}),
        ("trident.h5", trident, {"encoder": "uni_v1", "magnification": 20}),
    ],
)
def test_other_tools_files_give_their_features(tmp_path, name, write, origin):
    write(tmp_path / name)
    file = describe(tmp_path / name)
    bag = Bag(((file,), (file,)))
    assert file.origin == origin
    np.testing.assert_array_equal(bag.load(), np.vstack([FEATURES] * 2))
    rows = np.sort(np.random.default_rng(0).choice(1200, 700, replace=False))
    np.testing.assert_array_equal(bag.sample(700, np.random.default_rng(0)), FEATURES[rows % 600])


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("a.h5", lambda path: write_bag(path, np.zeros(0)), "no tiles"),
        ("a.h5", lambda path: write_bag(path, FEATURES, COORDS[1:]), "599 coordinates"),
        ("a.h5", lambda path: path.write_bytes(b"half"), "cannot be read"),
        ("a.pt", lambda path: torch.save(range(3), path), "could run code"),
        ("a.npy", lambda path: np.save(path, np.array([{}])), "not an array of numbers"),
    ],
)
def test_an_unusable_file_gives_its_reason(tmp_path, name, write, cause):
    write(tmp_path / name)
    with pytest.raises(InputError, match=cause):
        describe(tmp_path / name)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e30, 1e300])
def test_a_scan_finds_one_value_that_no_model_can_use(tmp_path, value):
    features = FEATURES.astype(np.float64)
    features[333, 1] = value
    np.save(tmp_path / "a.npy", features)
    assert not describe(tmp_path / "a.npy").is_finite


def test_a_newer_format_is_refused(tmp_path):
    with h5py.File(write_bag(tmp_path / "a.h5", FEATURES), "a") as file:
        file.attrs["coverslip_format"] = 99
    with pytest.raises(InputError, match="newer Coverslip"):
        describe(tmp_path / "a.h5")


def test_an_ensemble_joins_tiles_only_where_coordinates_agree(tmp_path):
    same, doubled, moved, bare = (
        describe(write_bag(tmp_path / f"{index}.h5", *parts))
        for index, parts in enumerate(
            [(FEATURES, COORDS), (2 * FEATURES, COORDS), (FEATURES, COORDS[::-1]), (FEATURES,)]
        )
    )
    np.testing.assert_array_equal(Bag(((same, doubled),)).load(), np.hstack([FEATURES, 2 * FEATURES]))
    for pair, cause in (((same, moved), "different coordinates"), ((bare, bare), "no coordinates")):
        with pytest.raises(InputError, match=cause):
            Bag((pair,))


def test_a_failed_write_leaves_what_was_there(tmp_path):
    def write(text, fail):
        with replacing(tmp_path / "a") as draft:
            draft.write_text(text)
            if fail:
                raise OSError("the disk is full")

    write("old", False)
    write("kept", False)
    with pytest.raises(OSError, match="full"):
        write("lost", True)
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["kept"]


def test_a_key_sees_the_middle_of_an_array():
    assert digest(np.zeros(5000)) != digest(np.eye(1, 5000, 2500)[0])


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    write_csv(tmp_path / "a.csv", ["id", "risk"], [{"id": "=1+1", "risk": -1.5}, {"id": "007", "risk": np.nan}])
    assert list(csv.reader((tmp_path / "a.csv").read_text().splitlines()))[1:] == [["'=1+1", "-1.5"], ["007", ""]]
