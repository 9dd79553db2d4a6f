import h5py
import numpy as np
import pytest
from cohorts import make_cohort, write_bag, write_study

import coverslip
from coverslip.store.grids import read_grid
from coverslip.store.maps import maps_path, read_maps

FAR = np.array([151_552, 90_112])


def test_a_far_marker_is_painted_at_its_own_box_by_a_model_that_did_not_see_it(tmp_path):
    make_cohort(tmp_path, 60)
    tiles = np.random.default_rng(0).normal(size=(41, 12))
    tiles[-1, :3] = 6
    coords = np.vstack([512 * np.indices((5, 8)).reshape(2, -1).T, FAR])
    write_bag(tmp_path / "bags" / "P000.h5", tiles[:20], coords[:20])
    write_bag(tmp_path / "bags" / "P000.second.h5", tiles[20:], coords[20:])
    write_bag(tmp_path / "bags" / "P001.h5", tiles[:9], coords[:9])
    splits = "case,fold\n" + "".join(f"P{index:03},{index % 2}\n" for index in range(60))
    (tmp_path / "folds.csv").write_text(splits)
    study = write_study(tmp_path, rest='[validation]\nsplits = "folds.csv"')

    def maps(slide):
        return {own.name: own for own in read_maps(maps_path(tmp_path / "out", "models", slide))}

    coverslip.run(study)
    before, other = maps("P000.second"), maps("P001")
    for name in ("slides: contribution to risk", "bags/hotspot: attention"):
        assert (before[name].side, *before[name].coords[before[name].values.argmax()]) == (512, *FAR)
    header, first, *rest = (tmp_path / "clinical.csv").read_text().splitlines()
    cells = first.split(",")
    (tmp_path / "clinical.csv").write_text(
        "\n".join([header, ",".join([*cells[:2], "9000", "Alive", *cells[4:]]), *rest])
    )
    coverslip.run(study)
    name = "slides: contribution to risk"
    np.testing.assert_array_equal(maps("P000.second")[name].values, before[name].values)
    assert not np.allclose(maps("P001")[name].values, other[name].values)


@pytest.mark.parametrize("tool", ["clam", "trident", "stamp"])
def test_other_tools_tiles_are_placed_in_level_0_pixels(tmp_path, tool):
    coords = np.array([[1000, 3], [1512, 3], [2024, 3], [1000, 515], [7031, 88]])
    with h5py.File(write_bag(tmp_path / "a.h5", np.ones((5, 2)), coords / (4 if tool == "stamp" else 1)), "r+") as file:
        file.attrs.update({"unit": "um", "tile_size_um": 128} if tool == "stamp" else {})
        file["coords"].attrs.update({"patch_size": 256, "patch_size_level0": 512} if tool == "trident" else {})
    found, side = read_grid(tmp_path / "a.h5", 0.25)
    assert (found.tolist(), side) == (coords.tolist(), 512)
