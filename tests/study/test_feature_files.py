"""Feature files in a study: what identifies them, and which of them belong together."""

import json
import os
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from cohorts import write_bag, write_study, write_table
from feature_files import write_hdf5

import coverslip
from coverslip import InputError
from coverslip.cohort.bags import Bag
from coverslip.store import versions
from coverslip.store.maps import maps_path, read_maps
from coverslip.study.extraction import feature_headers, remembering
from coverslip.study.extraction.feature_headers import read_feature_files, read_stored_features

CELLS = np.array([(column, row) for row in range(3) for column in range(4)])
PATIENTS = [f"P{index:02}" for index in range(16)]
RELEASED = Path(__file__).parents[1] / "stored" / "1" / "survival"


@pytest.fixture(autouse=True)
def files_read(monkeypatch):
    """The name of each file that is read, and whether it is read whole. No worker is started, which saves time."""
    reads = []

    def look_here(function, requests, task, bytes_to_read, on_result):
        for request in requests:
            reads.append((request[0].name, request[1]))
            try:
                on_result(request, function(request))
            except InputError as error:
                on_result(request, remembering.Failure(str(error)))

    monkeypatch.setattr(remembering, "look_at", look_here)
    return reads


def features_of(seed, tiles=12):
    """Values that float16 holds exactly."""
    return np.random.default_rng(seed).normal(size=(tiles, 8)).astype(np.float16).astype(np.float32)


def write_trident(path, features, pixels=256):
    stated = {"patch_size": pixels, "patch_size_level0": 2 * pixels, "target_magnification": 20}
    return write_hdf5(path, features=features, coords=2 * pixels * CELLS, on_coords=stated)


def write_cohort(folder, write=write_trident, patients=PATIENTS, first_seed=0):
    for seed, patient in enumerate(patients, first_seed):
        write(folder / "bags" / f"{patient}.h5", features_of(seed))
    write_table(folder / "clinical.csv", {"case": patients, "label": ["a", "b"] * (len(patients) // 2)})
    return write_study(folder, outcome='label = "label"', rest='[models]\nheads = "moments"\n[validation]\nfolds = 2')


def bag_of(path):
    return Bag((tuple(read_stored_features([path])),))


def slide_reasons(study):
    return {excluded.id: excluded.reason for excluded in coverslip.check(study).excluded if excluded.kind == "slide"}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A model of TRIDENT's tiles of 256 pixels, whose first file states nothing."""
    folder = tmp_path_factory.mktemp("trident")
    study = write_cohort(folder)
    write_bag(folder / "bags" / "P00.h5", features_of(0))
    return coverslip.run(study).out


def test_a_key_follows_one_value_edited_in_place_whatever_the_files_date(tmp_path):
    path = write_bag(tmp_path / "a.h5", features_of(0, 300_000))
    key, stat = bag_of(path).key, path.stat()
    for row in (1234, 299_000):
        with h5py.File(path, "r+") as file:
            file["features"][row, 3] += 1
        os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
        assert bag_of(path).key != key
        key = bag_of(path).key


def test_a_key_ignores_how_and_where_the_same_numbers_are_stored(tmp_path):
    features = features_of(0)
    first = write_trident(tmp_path / "a.h5", features)
    np.save(tmp_path / "b.npy", np.asfortranarray(features, np.float64))
    others = [
        tmp_path / "b.npy",
        Path(shutil.copy(first, tmp_path / "c.h5")),
        write_hdf5(tmp_path / "d.h5", feats=features[None].astype(np.float16), attributes={"note": "saved again"}),
    ]
    assert {bag_of(path).key for path in others} == {bag_of(first).key}
    assert bag_of(write_bag(tmp_path / "e.h5", features.reshape(8, 12))).key != bag_of(first).key


def test_a_grid_key_follows_the_coordinates_and_the_side_alone(tmp_path):
    def grid_key(name, seed, coords, side):
        stated = {"patch_size_level0": side}
        path = write_hdf5(tmp_path / name, features=features_of(seed, 1000), coords=coords, on_coords=stated)
        return bag_of(path).grid_key

    coords = 512 * np.indices((25, 40)).reshape(2, -1).T
    moved = np.where(np.arange(1000)[:, None] == 500, 99_999, coords)
    assert grid_key("a.h5", 0, coords, 512) == grid_key("b.h5", 1, coords.astype(np.int32), 512)
    assert len({grid_key("c.h5", 0, coords, 512), grid_key("d.h5", 0, moved, 512), grid_key("e.h5", 0, coords, 1)}) == 3


def test_a_glance_reads_only_the_ends_of_coordinates_that_are_stored_tile_by_tile(tmp_path):
    features = features_of(0, 1000)
    coords = 512.0 * np.indices((25, 40)).reshape(2, -1).T
    plain = bag_of(write_bag(tmp_path / "plain.h5", features, coords))
    with h5py.File(tmp_path / "chunked.h5", "w") as file:
        file.create_dataset("features", data=features, chunks=(1, 8))
        file.create_dataset("coords", data=coords, chunks=(1, 2))
    chunked = bag_of(tmp_path / "chunked.h5")
    assert (chunked.key, chunked.grid_key) == (plain.key, plain.grid_key)
    with h5py.File(tmp_path / "chunked.h5", "r+") as file:
        file["coords"][500] = np.nan
    glances = read_feature_files([tmp_path / "plain.h5", tmp_path / "chunked.h5"], "Reading", scan=False)
    assert glances[0].grid == glances[1].grid
    assert "NaN" in read_feature_files([tmp_path / "chunked.h5"], "Reading", scan=True)[0].reason


def test_a_file_is_read_once_for_each_version_of_the_reader(tmp_path, files_read, monkeypatch):
    path = write_bag(tmp_path / "a.h5", features_of(0))
    assert bag_of(path).key == bag_of(path).key
    assert len(files_read) == 1
    monkeypatch.setattr(versions, "FEATURE_HEADERS", versions.FEATURE_HEADERS + 1)
    bag_of(path)
    assert len(files_read) == 2


def test_an_interrupted_scan_keeps_what_it_had_read(tmp_path, files_read, monkeypatch):
    paths = [write_bag(tmp_path / f"{seed}.h5", features_of(seed)) for seed in range(3)]
    scanned = feature_headers.scanned

    def stop_at_the_last(file, on_progress):
        if file.path == paths[-1]:
            raise KeyboardInterrupt
        return scanned(file)

    with monkeypatch.context() as patch:
        patch.setattr(feature_headers, "scanned", stop_at_the_last)
        with pytest.raises(KeyboardInterrupt):
            read_feature_files(paths, "Reading", scan=True)
    files_read.clear()
    read_feature_files(paths, "Reading", scan=True)
    assert files_read == [("2.h5", True)]


def test_fits_are_redone_after_an_edit_and_not_after_copying_or_saving_again(trained, tmp_path):
    def fits():
        return {path.name for path in (folder / "out" / "fits").glob("*.safetensors")}

    folder = shutil.copytree(trained.parent, tmp_path / "copy")
    first = fits()
    write_trident(folder / "bags" / "P03.h5", features_of(3).astype(np.float16))
    coverslip.run(folder / "study.toml")
    assert fits() == first
    with h5py.File(folder / "bags" / "P03.h5", "r+") as file:
        file["features"][7] += 1
    coverslip.run(folder / "study.toml")
    assert len(fits() - first) == len(first)


def test_check_finds_copies_in_any_format_and_reads_only_the_suspects_whole(tmp_path, files_read):
    study = write_cohort(tmp_path)
    write_hdf5(tmp_path / "bags" / "P01.h5", feats=features_of(0).astype(np.float16))
    write_trident(tmp_path / "bags" / "P03.h5", np.vstack([features_of(2)[:-1], features_of(3)[-1:]]))
    assert slide_reasons(study) == dict.fromkeys(["P00", "P01"], "the same file is given to several patients: P00, P01")
    assert [name for name, is_whole in files_read if is_whole] == ["P00.h5", "P01.h5", "P02.h5", "P03.h5"]


def test_check_lists_a_file_that_could_not_be_mapped_or_is_all_nan(tmp_path):
    study = write_cohort(tmp_path)
    write_hdf5(tmp_path / "bags" / "P00.h5", feats=features_of(0), coords=CELLS, attributes={"unit": "mm"})
    write_trident(tmp_path / "bags" / "P01.h5", features_of(1) * np.nan)
    reasons = slide_reasons(study)
    assert "unknown unit" in reasons["P00"]
    assert "NaN" in reasons["P01"]


@pytest.mark.parametrize("command", [coverslip.check, coverslip.run])
def test_a_folder_of_two_tile_sizes_is_refused(tmp_path, command):
    study = write_cohort(tmp_path)
    write_trident(tmp_path / "bags" / "P05.h5", features_of(5), pixels=512)
    with pytest.raises(InputError, match=r"differ in tile_pixels: 256 in P00\.h5, 512 in P05\.h5"):
        command(study)


@pytest.mark.parametrize(
    ("odd_one", "trait"),
    [
        ({"feats": features_of(5), "coords": 224 * CELLS}, "tile_microns"),
        ({"feats": features_of(5), "coords": CELLS, "attributes": {"unit": "um", "tile_size": 64}}, "tile_microns"),
        ({"features": features_of(5)[0]}, "level"),
    ],
)
def test_so_is_another_tools_scale_or_a_slides_vector_among_tiles(tmp_path, odd_one, trait):
    study = write_cohort(tmp_path)
    write_hdf5(tmp_path / "bags" / "P05.h5", **odd_one)
    with pytest.raises(InputError, match=f"differ in {trait}"):
        coverslip.check(study)


def test_clams_tiles_may_differ_in_pixels_between_scanners(tmp_path):
    study = write_cohort(tmp_path, lambda path, features: write_bag(path, features, 256 * CELLS))
    stated = {"patch_size": 512, "patch_level": 0}
    write_hdf5(tmp_path / "bags" / "P05.h5", features=features_of(5), coords=512 * CELLS, on_coords=stated)
    assert not slide_reasons(study)


def test_a_model_refuses_another_tile_size(trained, tmp_path):
    def write_larger(path, features):
        write_trident(path, features, pixels=512)

    study = write_cohort(tmp_path, write_larger, [f"E{patient}" for patient in PATIENTS], first_seed=100)
    with pytest.raises(InputError, match="tile_pixels is 512, and the model's is 256"):
        coverslip.predict(trained, tmp_path / "bags")
    with pytest.raises(InputError, match="tile_pixels is 512, and the model's is 256"):
        coverslip.validate(trained, study)


def test_a_model_that_records_no_tile_size_refuses_a_mixture(tmp_path):
    width = json.loads((RELEASED / "model" / "model.json").read_bytes())["about"]["features"]["bags"]["width"]
    for pixels in (256, 512):
        write_trident(tmp_path / f"{pixels}.h5", np.full((12, width), pixels), pixels)
    with pytest.raises(InputError, match="differ in tile_pixels"):
        coverslip.predict(RELEASED / "model", tmp_path)


def test_predict_with_a_table_drops_copies_as_training_does(trained, tmp_path):
    for name, seed in {"Q1-a": 101, "Q1-b": 102, "Q2": 103, "Q3": 104}.items():
        write_trident(tmp_path / "bags" / f"{name}.h5", features_of(seed))
    table = write_table(tmp_path / "table.csv", {"case": ["Q1", "Q2", "Q3"]})
    expected = coverslip.predict(trained, tmp_path / "bags", table=table).headline
    write_trident(tmp_path / "bags" / "Q1-c.h5", features_of(101))
    write_trident(tmp_path / "bags" / "Q3.h5", features_of(103))
    predicted = coverslip.predict(trained, tmp_path / "bags", table=table)
    assert predicted.headline["p_a"].tolist() == pytest.approx(expected["p_a"][:1].tolist())
    assert sorted(predicted.excluded["id"]) == ["Q1-c", "Q2", "Q3"]


def test_a_model_knows_its_training_features_in_another_format(trained, tmp_path, caplog):
    np.save(tmp_path / "renamed.npy", features_of(3))
    coverslip.predict(trained, tmp_path / "renamed.npy")
    assert "may have been trained on renamed" in caplog.text


def test_a_released_model_still_knows_its_training_files(tmp_path, caplog):
    shutil.copy(RELEASED / "bags" / "P000.h5", tmp_path / "renamed.h5")
    coverslip.predict(RELEASED / "model", tmp_path / "renamed.h5")
    assert "may have been trained on renamed" in caplog.text


def test_stamp_2_0s_files_give_a_report_and_maps(tmp_path):
    def write_stamp(path, features):
        write_hdf5(path, feats=features, coords=128.0 * CELLS, attributes={"unit": "um", "tile_size": 128.0})

    results = coverslip.run(write_cohort(tmp_path, write_stamp))
    assert results.report.is_file()
    assert read_maps(maps_path(results.out, "models", "P00"))[0].side == 128


def test_one_vector_a_slide_gives_a_study_without_maps(tmp_path):
    def write_vector(path, features):
        is_second_class = int(path.stem[1:]) % 2
        write_hdf5(path, features=features[0] + 5 * is_second_class, coords=512 * CELLS)

    results = coverslip.run(write_cohort(tmp_path, write_vector))
    assert results.metrics.query("model == 'slides' and metric == 'auc'")["value"].item() == 1
    assert not list(results.out.glob("maps/*/*"))
