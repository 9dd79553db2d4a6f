"""A store's features, exported in STAMP's layout."""

import dataclasses
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

from coverslip import InputError
from coverslip.cohort.bags import Bag
from coverslip.store.contents import SlideEntry, read_contents
from coverslip.store.features import describe, write_features
from coverslip.store.grids import read_grid
from coverslip.store.stamp_files import list_stamp_files, write_stamp_file
from coverslip.study.extraction.feature_headers import read_feature_files

RELEASED = Path(__file__).parents[1] / "stored" / "1" / "slide"
FEATURE_SET = "resnet50-0.5um-256px-2201c0be"


@pytest.fixture
def results(tmp_path):
    return shutil.copytree(RELEASED, tmp_path / "project" / "results")


@pytest.fixture
def exported(results):
    """The stored file, and its export beside the results."""
    ((source, target),) = list_stamp_files(read_contents(results))
    write_stamp_file(source, results.parent / "stamp" / target)
    return source, results.parent / "stamp" / target


def test_an_export_has_stamps_names_and_microns_and_no_copy_of_the_matrix(results, exported):
    source, target = exported
    (entry,) = read_contents(results)
    with h5py.File(source) as stored:
        features, coords = stored["features"][:], stored["coords"][:]
    with h5py.File(target) as file:
        np.testing.assert_array_equal(file["feats"][:], features)
        np.testing.assert_allclose(file["coords"][:], coords * entry.mpp)
        assert file.attrs["tile_size_um"] == pytest.approx(128, abs=entry.mpp)
        assert (file.attrs["unit"], file.attrs["tile_size_px"], file.attrs["feat_type"]) == ("um", 256, "tile")
        assert file.attrs["extractor"] == "resnet50"
        assert "stamp_version" not in file.attrs
    assert target.stat().st_size < features.nbytes


def test_an_export_reads_back_as_its_source_after_both_have_moved(results, exported, tmp_path):
    source, target = exported
    (entry,) = read_contents(results)
    stored = describe(source)
    coords, side = read_grid(source, entry.mpp)
    moved = results.parent.rename(tmp_path / "moved") / "stamp" / FEATURE_SET / target.name
    assert (describe(moved).content, describe(moved).traits) == (stored.content, stored.traits)
    assert read_grid(moved, entry.mpp)[1] == pytest.approx(side)
    np.testing.assert_allclose(read_grid(moved, entry.mpp)[0], coords, atol=0.1)


def test_a_change_to_the_linked_matrix_is_noticed_and_so_is_its_loss(exported):
    source, target = exported

    def read():
        return read_feature_files([target], "Reading", scan=True)[0]

    before = read()
    with h5py.File(source, "r+") as file:
        file["features"][-1, -1] += 1
    assert read().content == describe(source).content != before.content
    source.unlink()
    assert "export the features again" in read().reason
    with pytest.raises(InputError, match="only links to its numbers"):
        Bag(((before,),)).load()


def test_an_export_does_not_pair_its_coordinates_with_another_slides_matrix(exported):
    source, target = exported
    with h5py.File(source, "r+") as file:
        file.attrs["source"] = "another slide of the same name"
    with pytest.raises(InputError, match="Export it again"):
        describe(target)
    write_stamp_file(source, target)
    assert describe(target).content == describe(source).content


def test_every_current_encoder_is_listed_from_a_store_outside_the_results(results, tmp_path, caplog):
    (entry,) = read_contents(results)
    store = (results / "store").rename(tmp_path / "elsewhere")
    entry = dataclasses.replace(entry, tissue=store / entry.tissue.relative_to(results / "store"))
    for name in ("second", "stale"):
        shutil.copytree(store / "features" / FEATURE_SET, store / "features" / name)
    with h5py.File(store / "features" / "stale" / "P005.h5", "r+") as file:
        file.attrs["source"] = "a slide that has been replaced"
    about = {"name": "pathomics", "settings": '{"nuclei": {}}'}
    write_features(store / "features/pathomics/P005.h5", np.ones((1, 2)), np.ones((1, 2)), about=about, geometry={})
    targets = [Path(name, "P005.h5") for name in (FEATURE_SET, "second")]
    pairs = list_stamp_files([entry, SlideEntry("P006", "P006")])
    assert pairs == [(store / "features" / target, target) for target in targets]
    assert "P006" in caplog.text


def test_a_study_of_other_tools_features_has_nothing_to_export():
    with pytest.raises(InputError, match="coverslip extract"):
        list_stamp_files([SlideEntry("P006", "P006")])


def test_an_export_never_replaces_its_source(exported):
    source, _ = exported
    before = source.read_bytes()
    with pytest.raises(InputError, match="Choose another folder"):
        write_stamp_file(source, source)
    assert source.read_bytes() == before
