"""Files that earlier releases wrote, which every later one must open."""

from pathlib import Path

import pandas as pd
import pytest

import coverslip
from coverslip.cohort.bags import Bag
from coverslip.nuclei import read_nuclei
from coverslip.store.contents import read_contents
from coverslip.store.features import describe
from coverslip.store.maps import maps_path, read_maps
from coverslip.tissue import read_tissue

VERSIONS = sorted((Path(__file__).parents[1] / "stored").glob("[0-9]*"))
pytestmark = pytest.mark.parametrize("version", VERSIONS, ids=lambda folder: folder.name)


@pytest.mark.parametrize("task", ["survival", "classes"])
def test_a_saved_model_gives_the_predictions_that_it_gave_when_new(version, task):
    folder = version / task
    found = coverslip.predict(folder / "model", folder / "bags", table=folder / "clinical.csv").predictions
    pd.testing.assert_frame_equal(found, pd.read_csv(folder / "expected.csv"), atol=1e-3, check_dtype=False)


def test_a_slides_files_open(version):
    (entry,) = read_contents(version / "slide")
    file = describe(next(version.glob("slide/store/features/*/*.h5")))
    assert Bag(((file,),)).load().shape == (file.tiles, 1024)
    assert file.origin["settings"]["tiles"]["mpp"] == 0.5
    assert len(read_nuclei(entry.nuclei)) == len(pd.read_parquet(entry.nuclei)) > 20
    assert read_tissue(entry.tissue).is_valid
    first = read_maps(maps_path(version / "slide", "models", entry.name))[0]
    assert (first.name, first.signed, len(first.values)) == ("slides: contribution to risk", True, file.tiles)
