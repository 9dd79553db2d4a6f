"""What a study and its model make of the encoders and scales behind their feature sets."""

import h5py
import numpy as np
import pandas as pd
import pytest
from cohorts import write_bag, write_study, write_table
from images import tissue, write_aperio

import coverslip
from coverslip.store.maps import maps_path, read_maps

QUICK = '[models]\nheads = "moments"\n[validation]\nfolds = 2\n'


def test_a_model_of_two_scales_of_one_encoder_predicts_and_validates_from_slides(tmp_path, tiny_encoder):
    names = [f"P{index}" for index in range(12)]
    for index, name in enumerate(names):
        write_aperio(tmp_path / "slides" / f"{name}.svs", tissue(index % 2, 260, index))
    write_table(tmp_path / "clinical.csv", {"case": names, "label": ["a", "b"] * 6, "set": ["test"] * 2 + ["x"] * 10})
    weights = {"tiny": tiny_encoder}
    fine, coarse = (
        coverslip.extract(
            tmp_path / "slides", tmp_path / "store", encoders="tiny", weights=weights, tiles={"mpp": mpp, "size": 64}
        ).features["tiny"]
        for mpp in (0.5, 1.0)
    )
    holdout = 'holdout = { column = "set", value = "test" }'
    cohort = f"features = {{ fine = '{fine}', coarse = '{coarse}' }}"
    results = coverslip.run(write_study(tmp_path, cohort=cohort, outcome='label = "label"', rest=QUICK + holdout))
    expected = results.predictions.query("fold == 'holdout'").drop(columns="fold").reset_index(drop=True)

    slides = [tmp_path / "slides" / f"{name}.svs" for name in names[:2]]
    predicted = coverslip.predict(results.out, slides, weights=weights, store=tmp_path / "store").predictions
    pd.testing.assert_frame_equal(predicted, expected, atol=1e-4, check_dtype=False)

    rest = f"[models]\nweights = {{ tiny = '{tiny_encoder}' }}"
    study = write_study(
        tmp_path, top='store = "store"', cohort='slides = "slides"', outcome='label = "label"', rest=rest
    )
    validated = coverslip.validate(results.out, study).predictions
    np.testing.assert_allclose(validated["p_a"], expected["p_a"], atol=1e-4)


def write_cohort(folder, ids, subfolder="bags"):
    rng = np.random.default_rng(0)
    coords = 512 * np.indices((3, 3)).reshape(2, -1).T
    paths = [write_bag(folder / subfolder / f"{name}.h5", rng.normal(size=(9, 4)), coords) for name in ids]
    write_table(folder / "clinical.csv", {"case": ids, "label": ["a", "b"] * (len(ids) // 2)})
    cohort = f'features = {{ bags = "{subfolder}" }}'
    return paths, write_study(folder, cohort=cohort, outcome='label = "label"', rest=QUICK)


@pytest.mark.parametrize(("stated", "folder"), [("phikon_v2", "bags"), (None, "features_phikon_v2")])
def test_tridents_name_for_an_encoder_brings_the_caution_about_tcga(tmp_path, stated, folder):
    paths, study = write_cohort(tmp_path, [f"TCGA-AA-{index:04}" for index in range(12)], folder)
    for path in paths if stated else []:
        with h5py.File(path, "r+") as file:
            file["features"].attrs["encoder"] = stated
    assert "phikon-v2 was pretrained on TCGA" in str(coverslip.check(study))


def test_a_heat_map_follows_coordinates_that_were_repaired_in_place(tmp_path):
    paths, study = write_cohort(tmp_path, [f"P{index:02}" for index in range(12)])
    coverslip.run(study)
    with h5py.File(paths[0], "r+") as file:
        file["coords"][:] = 2 * file["coords"][:]
    assert read_maps(maps_path(coverslip.run(study).out, "models", "P00"))[0].side == 1024
