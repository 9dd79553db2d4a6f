"""The layouts in which other tools store features, coordinates and scale."""

import json
import pickle
import subprocess
import sys
import zipfile

import h5py
import numpy as np
import pytest
import torch
from feature_files import write_hdf5

from coverslip import InputError
from coverslip.cohort.bags import Bag
from coverslip.encoders.foreign_names import encoder_behind, pretrained_on_tcga
from coverslip.store.features import describe, glance_at
from coverslip.store.grids import read_grid

CELLS = np.array([(column, row) for row in range(2) for column in range(1, 4)])
"""Six tiles, row by row, as numbers of tiles from the slide's corner."""
FEATURES = np.arange(30, dtype=np.float32).reshape(6, 5) / 4
MPP = 0.25
STAMP_1 = {"extractor": "STAMP-extract-1.1.1_xiyuewang-ctranspath-7c998680"}


def bag_of(path):
    return Bag(((describe(path),),))


def save_npy(array, path):
    np.save(path, array)


def save_hdf5(array, path):
    write_hdf5(path, features=array)


def save_tensor(array, path):
    torch.save(torch.from_numpy(array), path)


WRITERS = [("a.h5", save_hdf5), ("a.npy", save_npy), ("a.pt", save_tensor), ("a.pt", torch.save)]


@pytest.mark.parametrize(("name", "save"), WRITERS)
def test_a_leading_axis_of_one_is_dropped(tmp_path, name, save):
    save(FEATURES[None], tmp_path / name)
    bag = bag_of(tmp_path / name)
    np.testing.assert_array_equal(bag.load(), FEATURES)
    rows = np.sort(np.random.default_rng(0).choice(6, 3, replace=False))
    np.testing.assert_array_equal(bag.sample(3, np.random.default_rng(0)), FEATURES[rows])


@pytest.mark.parametrize(("name", "save"), WRITERS)
def test_one_vector_for_a_slide_is_a_bag_of_one_row(tmp_path, name, save):
    save(FEATURES[1], tmp_path / name)
    np.testing.assert_array_equal(bag_of(tmp_path / name).load(), FEATURES[1:2])


@pytest.mark.parametrize("vector", [FEATURES[0], FEATURES[:1]])
def test_a_slides_vector_is_not_placed_by_its_tiles_coordinates_and_joins_another(tmp_path, vector):
    trident = describe(write_hdf5(tmp_path / "a.h5", features=vector, coords=512 * CELLS))
    stamp = describe(write_hdf5(tmp_path / "b.h5", feats=vector, attributes={"feat_type": "slide", "encoder": "titan"}))
    assert trident.grid is None
    assert stamp.origin == {"encoder": "titan"}
    np.testing.assert_array_equal(Bag(((trident, stamp),)).load(), np.tile(FEATURES[:1], 2))


@pytest.mark.parametrize("is_archive", [True, False])
@pytest.mark.parametrize(
    "saved",
    [
        torch.tensor(FEATURES).half(),
        torch.tensor(FEATURES).bfloat16(),
        torch.tensor(FEATURES).double().T.contiguous().T,
        torch.tensor(np.vstack([FEATURES + 9, FEATURES]))[6:],
        torch.nn.Parameter(torch.tensor(FEATURES)),
        FEATURES,
        np.asfortranarray(FEATURES, ">f8"),
    ],
)
def test_a_pt_file_gives_the_numbers_that_were_saved(tmp_path, saved, is_archive):
    torch.save(saved, tmp_path / "a.pt", _use_new_zipfile_serialization=is_archive)
    np.testing.assert_array_equal(bag_of(tmp_path / "a.pt").load(), FEATURES)


def test_a_pt_file_is_read_without_pytorch(tmp_path):
    torch.save(torch.tensor(FEATURES), tmp_path / "a.pt")
    script = (
        "import sys, pathlib; from coverslip.store.features import describe;"
        "assert describe(pathlib.Path('a.pt')).tiles == 6 and 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_no_code_in_a_pt_file_is_run(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return (tmp_path / "made").mkdir, ()

    for saved in (MakesAFolder(), np.array([MakesAFolder()]), np.array([1.5], object), {"features": FEATURES}):
        with zipfile.ZipFile(tmp_path / "a.pt", "w") as archive:
            archive.writestr("a/data.pkl", pickle.dumps(saved, protocol=2))
        with pytest.raises(InputError, match="could run code"):
            describe(tmp_path / "a.pt")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("is_archive", [True, False])
def test_a_pt_file_that_was_cut_short_is_refused(tmp_path, is_archive):
    torch.save(torch.ones(100, 100), tmp_path / "a.pt", _use_new_zipfile_serialization=is_archive)
    whole = (tmp_path / "a.pt").read_bytes()
    for length in (0, 3, 100, len(whole) // 2):
        (tmp_path / "a.pt").write_bytes(whole[:length])
        with pytest.raises(InputError, match="damaged"):
            glance_at(tmp_path / "a.pt")


# Every layout holds the same tiles of 256 µm, which are 1,024 pixels of the slide.
TRIDENT = {"patch_size": 512, "level0_magnification": 40, "target_magnification": 20}
LAYOUTS = {
    "CLAM": {"features": FEATURES, "coords": (1024 * CELLS).astype(np.uint32)},
    "CLAM with a batch axis": {"features": FEATURES[None], "coords": 1024 * CELLS[None]},
    "TRIDENT": {"features": FEATURES, "coords": 1024 * CELLS, "on_coords": TRIDENT | {"patch_size_level0": 1024}},
    "STAMP 1": {"feats": FEATURES, "coords": 224 * CELLS, "augmented": np.zeros(6, bool), "attributes": STAMP_1},
    "STAMP 1 with y first": {"feats": FEATURES, "coords": 224 * CELLS[:, ::-1], "attributes": STAMP_1},
    "STAMP 1 unsigned": {"feats": FEATURES, "coords": 224 * CELLS},
    "STAMP 2.0": {"feats": FEATURES, "coords": 256.0 * CELLS, "attributes": {"unit": "um", "tile_size": 256.0}},
    "STAMP 2.1": {"feats": FEATURES, "coords": 256.0 * CELLS, "attributes": {"unit": "um", "tile_size_um": 256.0}},
    "STAMP with no unit": {"feats": FEATURES, "coords": 256.0 * CELLS, "attributes": {"tile_size_um": 256.0}},
    "STAMP in bytes": {
        "patch_embeddings": FEATURES,
        "coords": 256.0 * CELLS,
        "attributes": {"unit": np.bytes_("um"), "tile_size_um": np.array([256])},
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_puts_its_tiles_at_the_same_pixels(tmp_path, layout):
    path = write_hdf5(tmp_path / "a.h5", **LAYOUTS[layout])
    coords, side = read_grid(path, MPP)
    assert side == 1024
    np.testing.assert_allclose(coords, 1024 * CELLS)
    np.testing.assert_array_equal(bag_of(path).load(), FEATURES)


@pytest.mark.parametrize(
    "stated", [TRIDENT | {"overlap": 256}, {"patch_size": 256, "patch_level": 1, "downsample": [4.0003, 4.0001]}]
)
def test_overlapping_tiles_keep_their_stated_side(tmp_path, stated):
    path = write_hdf5(tmp_path / "a.h5", features=FEATURES, coords=512 * CELLS, on_coords=stated)
    assert read_grid(path, MPP)[1] == 1024


def test_clams_tiles_of_224_pixels_are_not_taken_for_stamp_1s(tmp_path):
    assert read_grid(write_hdf5(tmp_path / "a.h5", features=FEATURES, coords=224 * CELLS), MPP)[1] == 224


def test_stamp_1_notes_another_scale_beside_its_files(tmp_path):
    path = write_hdf5(tmp_path / "a.h5", **LAYOUTS["STAMP 1"])
    (tmp_path / "info.json").write_text(json.dumps({"microns": 112, "patch_size": 224}))
    coords, side = read_grid(path, MPP)
    assert (side, describe(path).origin["tile_microns"]) == (448, 112)
    np.testing.assert_allclose(coords, 448 * CELLS)


@pytest.mark.parametrize(
    ("order", "has_all_coords"), [(np.arange(12), True), (np.arange(12), False), (np.arange(12).reshape(2, 6).T, True)]
)
def test_augmented_rows_are_not_tiles(tmp_path, order, has_all_coords):
    order = order.ravel()
    coords = 224 * (np.vstack([CELLS, CELLS])[order] if has_all_coords else CELLS)
    features = np.vstack([FEATURES, FEATURES + 100])[order]
    path = write_hdf5(tmp_path / "a.h5", feats=features, coords=coords, augmented=order >= 6)
    bag = bag_of(path)
    np.testing.assert_array_equal(bag.load(), FEATURES)
    assert bag.sample(4, np.random.default_rng(0)).max() < 100
    np.testing.assert_allclose(read_grid(path, MPP)[0], 1024 * CELLS)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"coords": np.arange(6)}, "not an x and a y"),
        ({"coords": CELLS[:, :1]}, "not an x and a y"),
        ({"coords": 7}, "not an x and a y"),
        ({"coords": CELLS.astype("S4")}, "not an x and a y"),
        ({"coords": np.where(CELLS == 3, np.nan, CELLS)}, "are NaN"),
        ({"coords": CELLS * 10**12}, "beyond any slide"),
        ({"coords": h5py.SoftLink("/gone")}, "not an array"),
        ({"attributes": {"unit": "mm", "tile_size": 0.256}}, "unknown unit, 'mm'"),
        ({"attributes": {"unit": "um"}}, "Set the file's attribute `tile_size_um`"),
        ({"attributes": {"unit": "um", "tile_size_um": 0}}, "positive number"),
        ({"on_coords": {"patch_size_level0": "large"}}, "positive number"),
        ({"augmented": np.zeros(6, bool)}, "state no unit"),
        ({"augmented": np.zeros(5, bool)}, "one mark for each row"),
        ({"augmented": np.ones(6, bool)}, "no tiles"),
        ({"feats": np.stack([FEATURES] * 2)}, "one row of numbers for each tile"),
    ],
)
def test_a_glance_refuses_what_could_not_be_mapped(tmp_path, fault, cause):
    path = write_hdf5(tmp_path / "a.h5", **{"feats": FEATURES, "coords": 500 * CELLS} | fault)
    with pytest.raises(InputError, match=cause):
        glance_at(path)


def test_stating_the_unit_as_the_message_advises_settles_it(tmp_path):
    parts = {"feats": FEATURES, "coords": 500 * CELLS, "augmented": np.zeros(6, bool)}
    assert read_grid(write_hdf5(tmp_path / "a.h5", **parts, attributes={"unit": "px"}), MPP)[1] == 500


@pytest.mark.parametrize("name", ["gone.h5", "gone.pt", "gone.npy"])
def test_a_reason_names_no_folder(tmp_path, name):
    with pytest.raises(InputError, match="cannot be read") as refusal:
        glance_at(tmp_path / name)
    assert tmp_path.name not in str(refusal.value)


def test_a_virtual_matrix_whose_source_is_gone_is_not_read_as_zeros(tmp_path):
    source = write_hdf5(tmp_path / "source.h5", features=FEATURES)
    layout = h5py.VirtualLayout(FEATURES.shape, np.float32)
    layout[:] = h5py.VirtualSource("source.h5", "features", FEATURES.shape)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_virtual_dataset("features", layout)
    np.testing.assert_array_equal(bag_of(tmp_path / "a.h5").load(), FEATURES)
    source.unlink()
    with pytest.raises(InputError, match=r"source\.h5 that holds them"):
        glance_at(tmp_path / "a.h5")


@pytest.mark.parametrize(
    ("name", "encoder", "saw_tcga"),
    [
        ("phikon_v2", "phikon-v2", True),
        ("features_phikon", "phikon", True),
        ("midnight12k", "midnight", True),
        ("kaiko-vits16", "kaiko", True),
        ("kaiko-vitb8", "kaiko-vitb8", True),
        ("lunit-vits8", "lunit", True),
        (STAMP_1["extractor"], "ctranspath", True),
        ("chief-ctranspath-0a1b2c3d", "chief-ctranspath", True),
        ("uni_v1", "uni", False),
        ("uni_v2", "uni2-h", False),
        ("mahmood-uni2", "uni2-h", False),
        ("hibou_l", "hibou-l", False),
        ("university", None, False),
    ],
)
def test_other_tools_names_lead_to_the_encoder(name, encoder, saw_tcga):
    assert encoder_behind(name) == encoder
    assert pretrained_on_tcga([name, name]) == ([encoder] if saw_tcga else [])


@pytest.mark.parametrize(
    ("attributes", "on_coords"),
    [
        ({"unit": "micrometer", "tile_size": 128}, {}),
        ({"units": "um", "tile_size_um": 128}, {}),
        ({}, {"unit": "um", "tile_size": 128}),
        ({"unit": "um"}, {"unit": "misspelt", "tile_size": 128}),
    ],
)
def test_microns_are_known_however_and_wherever_they_are_stated(tmp_path, attributes, on_coords):
    path = write_hdf5(tmp_path / "a.h5", feats=FEATURES, coords=128 * CELLS, attributes=attributes, on_coords=on_coords)
    coords, side = read_grid(path, MPP)
    np.testing.assert_array_equal(coords, 512 * CELLS)
    assert side == 512


def test_scattered_tiles_of_stamp_1_are_known_by_their_stated_size(tmp_path):
    path = write_hdf5(tmp_path / "a.h5", feats=FEATURES, coords=448 * CELLS, attributes={"tile_size": 224})
    coords, side = read_grid(path, MPP)
    np.testing.assert_array_equal(coords, 2048 * CELLS)
    assert side == 1024


def test_a_magnification_may_end_in_x(tmp_path):
    scale = {"patch_size": 256, "level0_magnification": "40X", "target_magnification": "20x"}
    path = write_hdf5(tmp_path / "a.h5", features=FEATURES, coords=256 * CELLS, on_coords=scale)
    assert glance_at(path).origin["magnification"] == 20
    assert read_grid(path, MPP)[1] == 512
