"""Files that earlier releases wrote, which every later one must open."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from coverslip.cohort.bags import Bag
from coverslip.cohort.samples import Samples
from coverslip.cohort.values import Column
from coverslip.nuclei import read_nuclei
from coverslip.store.features import describe
from coverslip.study.saved_model import SavedModel
from coverslip.tissue import read_tissue

VERSIONS = sorted((Path(__file__).parents[1] / "stored").iterdir())


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_a_saved_model_gives_the_predictions_that_it_gave_when_new(folder):
    model, expected = SavedModel.load(folder / "model"), pd.read_csv(folder / "expected.csv")
    patients = expected.drop_duplicates("patient").astype(str)
    ids = patients["patient"].to_numpy()
    covariates = np.hstack([own.encode(Column(own.name, list(patients[own.name]), list(ids))) for own in model.codings])
    bags = [Bag(((describe(folder / "bags" / f"{name}.h5"),),)) for name in ids]
    found = model.predict(Samples(ids, ids, ids, covariates, {"bags": bags}))
    for name, rows in expected.groupby("model"):
        for column in ("risk", "survival_1095"):
            np.testing.assert_allclose(found[name][column], rows[column], atol=1e-3)


@pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)
def test_a_slides_files_open(folder):
    file, nuclei = describe(folder / "a.h5"), read_nuclei(folder / "a.parquet")
    assert Bag(((file,),)).load().shape == (file.tiles, file.width)
    assert file.origin["settings"]["tiles"]["mpp"] == 0.5
    assert len(nuclei) == len(pd.read_parquet(folder / "a.parquet")) > 20
    assert read_tissue(folder / "a.geojson").is_valid
