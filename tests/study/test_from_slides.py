"""Whole studies on pixels, and their saved models on raw slides."""

import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from cohorts import write_study, write_table
from images import tissue, write_aperio

import coverslip
from coverslip.store.maps import maps_path, read_maps

REST = """[models]
encoders = ["tiny"]
heads = ["hotspot", "transmil"]
weights = {{ tiny = '{}' }}
[training]
epochs = 1
[densenet]
epochs = 1
patches = 2
mpp = 0.5
[handcrafted]
repeats = 1
[validation]
folds = 2
holdout = {{ column = "set", value = "test" }}
"""


@pytest.fixture(scope="module")
def origin(tmp_path_factory, tiny_encoder):
    """The origin preset with an encoder besides, on patients who each have a primary and a metastasis."""
    folder, slides = tmp_path_factory.mktemp("origin"), np.arange(16)
    names = [f"P{index // 2}-{index % 2}" for index in slides]
    for index, name in enumerate(names):
        write_aperio(folder / "slides" / f"{name}.svs", tissue(index % 2, 260, index))
    columns = {
        "case": [name[:2] for name in names],
        "slide": names,
        "kind": np.where(slides % 2, "metastasis", "primary"),
    }
    write_table(folder / "clinical.csv", columns | {"set": np.where(slides < 2, "test", "train")})
    cohort, rest = 'slides = "slides"\nslide = "slide"', REST.format(tiny_encoder)
    return coverslip.run(
        write_study(folder, top='preset = "origin-paper"', cohort=cohort, outcome='label = "kind"', rest=rest)
    )


def held_out(results):
    return results.predictions.query("fold == 'holdout'").drop(columns=["fold", "patient"]).reset_index(drop=True)


def test_a_label_may_belong_to_the_slide_while_folds_keep_patients_whole(origin):
    assert {"slides", "pathomics", "densenet", "pathomics+densenet", "tiny/transmil"} < set(origin.predictions["model"])
    assert (origin.predictions.groupby("patient")["fold"].nunique() == 1).all()
    assert origin.metrics.query("set == 'cv' and model == 'slides' and metric == 'auc'")["value"].item() > 0.9
    assert len(read_maps(maps_path(origin.out, "gradcam", "P3-0"))) == 2


def test_every_kind_of_learner_predicts_from_raw_slides_in_a_new_process(origin, tmp_path, tiny_encoder):
    shutil.copytree(origin.out / "model", tmp_path / "model")
    files = [shutil.copy(path, tmp_path) for path in origin.out.parent.glob("slides/P0-*")]
    command = ["predict", "model", *files, "--out", "new", "--weights", f"tiny={tiny_encoder}"]
    subprocess.run([sys.executable, "-m", "coverslip", *command], cwd=tmp_path, check=True)
    found = pd.read_csv(tmp_path / "new" / "predictions.csv").drop(columns="patient")
    pd.testing.assert_frame_equal(found, held_out(origin), atol=1e-4, check_dtype=False)
    assert (tmp_path / "model" / "nuclei" / "weights.safetensors").exists()
    assert coverslip.export(tmp_path / "new", tmp_path / "qupath")


def test_and_from_the_stores_features(origin):
    found = coverslip.predict(origin.out, origin.out.glob("store/features/*/P0-*.h5")).predictions
    pd.testing.assert_frame_equal(found.drop(columns="patient"), held_out(origin), atol=1e-4, check_dtype=False)


def test_other_weights_and_another_scale_are_refused(origin, tmp_path, tiny_encoder):
    from checkpoints import write_tiny_encoder

    slide = origin.out.parent / "slides" / "P0-0.svs"
    with pytest.raises(coverslip.InputError, match="tiny cannot be made here"):
        coverslip.predict(origin.out, slide, weights={"tiny": write_tiny_encoder(tmp_path / "other", "test_byobnet")})
    store = coverslip.extract(
        slide, tmp_path / "store", encoders="tiny", weights={"tiny": tiny_encoder}, tiles={"mpp": 1.0}
    )
    with pytest.raises(coverslip.InputError, match=r"tiles\.mpp is 1\.0, and the model's is 0\.5"):
        coverslip.predict(origin.out, store.out)


def test_a_model_of_features_extracted_beforehand_predicts_from_slides(origin, tmp_path, tiny_encoder):
    slides, weights = origin.out.parent / "slides", {"tiny": tiny_encoder}
    store = coverslip.extract(
        slides, tmp_path / "store", encoders="tiny", weights=weights, tiles={"mpp": 1.0, "size": 64}
    )
    shutil.copy(origin.out.parent / "clinical.csv", tmp_path)
    cohort = f"features = {{ mine = '{store.features['tiny']}' }}\nslide = 'slide'\nunit = 'slide'"
    study = write_study(
        tmp_path, cohort=cohort, outcome='label = "kind"', rest=REST[REST.index("[validation]") :].format()
    )
    results = coverslip.run(study)
    found = coverslip.predict(results.out, slides.glob("P0-*"), weights=weights).predictions
    pd.testing.assert_frame_equal(found.drop(columns="patient"), held_out(results), atol=1e-4, check_dtype=False)
