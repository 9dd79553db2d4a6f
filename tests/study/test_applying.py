"""A saved model on feature files."""

import shutil
import subprocess
import sys

import h5py
import numpy as np
import pandas as pd
import pytest
from cohorts import make_classes, make_cohort, write_bag, write_study
from sksurv.metrics import concordance_index_censored

import coverslip
from coverslip import InputError
from coverslip.cli import main

COHORT = 'features = { bags = "bags" }\ncovariates = ["age"]'
REST = """[models]
heads = ["hotspot", "moments", "prototypes", "mean", "max", "abmil"]
[training]
epochs = 2
[validation]
folds = 2
holdout = { column = "site", value = "A" }
"""


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    make_cohort(folder, 100)
    for path in (folder / "bags").iterdir():
        with h5py.File(path, "r+") as file:
            file["features"].attrs["encoder"] = "uni"
    return coverslip.run(write_study(folder, cohort=COHORT, outcome='time_unit = "days"', rest=REST))


@pytest.fixture
def external(tmp_path):
    """Another cohort, in months and with ids of its own."""
    make_cohort(tmp_path, 150, seed=1)
    table = pd.read_csv(tmp_path / "clinical.csv")
    table.assign(case="E" + table["case"], months=table["days"] / 30.4375).to_csv(tmp_path / "clinical.csv")
    for path in list((tmp_path / "bags").iterdir()):
        path.rename(path.with_name(f"E{path.name}"))
    study = write_study(tmp_path, cohort='features = { theirs = "bags" }')
    study.write_text(study.read_text().replace('"days"', '"months"'))
    return study


def test_a_model_in_a_new_process_and_folder_gives_the_runs_own_predictions(trained, tmp_path):
    expected = trained.predictions.query("fold == 'holdout'").drop(columns="fold").reset_index(drop=True)
    shutil.copytree(trained.out / "model", tmp_path / "copy")
    files = [shutil.copy(trained.out.parent / "bags" / f"{name}.h5", tmp_path) for name in expected["patient"].unique()]
    table = shutil.copy(trained.out.parent / "clinical.csv", tmp_path)
    command = [sys.executable, "-m", "coverslip", "predict", "copy", *files, "--out", "new", "--table", table]
    subprocess.run(command, cwd=tmp_path, check=True)
    pd.testing.assert_frame_equal(
        pd.read_csv(tmp_path / "new" / "predictions.csv"), expected, atol=1e-4, check_dtype=False
    )
    curves = pd.read_csv(tmp_path / "new" / "curves.csv")
    np.testing.assert_allclose(
        curves.query("time == 365")["survival"], expected.query("model == 'slides'")["survival_365"], atol=1e-4
    )


def test_each_file_is_its_own_patient_unless_a_table_groups_them(trained, tmp_path):
    tiles = np.random.default_rng(0).normal(size=(9, 12))
    for name, own in {"parts/Q1.a": tiles[:4], "parts/Q1.b": tiles[4:], "whole": tiles, "parts/far": 6 + tiles}.items():
        write_bag(tmp_path / f"{name}.h5", own)
    model = coverslip.load_model(trained.out)
    apart = model.predict(tmp_path / "parts")
    assert apart.headline.set_index("patient")["unfamiliar"].to_dict() == {"far": True, "Q1.a": False, "Q1.b": False}
    assert "clinical" not in set(apart.predictions["model"])
    (tmp_path / "table.csv").write_text("id,other\nQ1,1\n")
    grouped = model.predict(tmp_path / "parts", table=tmp_path / "table.csv", patient="id")
    assert grouped.headline["risk"].item() == pytest.approx(
        model.predict(tmp_path / "whole.h5").headline["risk"].item()
    )
    assert list(grouped.excluded["id"]) == ["far"]


def test_features_of_another_width_or_encoder_are_refused(trained, tmp_path):
    with pytest.raises(InputError, match="width is 13, and the model's is 12"):
        coverslip.predict(trained.out, write_bag(tmp_path / "a.h5", np.ones((3, 13))))
    with h5py.File(write_bag(tmp_path / "b.h5", np.ones((3, 12))), "r+") as file:
        file["features"].attrs["encoder"] = "conch"
    with pytest.raises(InputError, match="encoder is conch, and the model's is uni"):
        coverslip.predict(trained.out, tmp_path / "b.h5")
    write_bag(tmp_path / "c.h5", np.ones((3, 12)))
    assert list(coverslip.predict(trained.out, tmp_path).excluded["id"]) == ["a", "b"]


def test_a_damaged_model_and_a_folder_of_results_are_refused(trained, tmp_path):
    bag = str(write_bag(tmp_path / "a.h5", np.ones((3, 12))))
    assert main(["predict", str(trained.out / "model"), bag, "--out", str(trained.out)]) == 2
    weights = shutil.copytree(trained.out / "model", tmp_path / "model") / "weights.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + b"oops")
    with pytest.raises(InputError, match="damaged"):
        coverslip.load_model(tmp_path / "model")


def test_validation_converts_time_and_leaves_out_whom_the_model_has_seen(trained, external):
    first, second = trained.predictions.query("fold == '0'")["patient"].unique()[:2]
    folder, table = external.parent, pd.read_csv(external.parent / "clinical.csv")
    shutil.copy(trained.out.parent / "bags" / f"{first}.h5", folder / "bags" / "EP000.h5")
    (folder / "bags" / "EP001.h5").rename(folder / "bags" / f"{second}_new.h5")
    table.replace("EP001", second).to_csv(folder / "clinical.csv")
    results = coverslip.validate(trained.out / "model", external)
    reasons = results.excluded.query("kind == 'patient'").set_index("id")["reason"].to_dict()
    assert reasons == {
        "EP000": "the model was trained on this bags file",
        second: "the model was trained on this patient id",
    }
    joined = results.predictions.query("model == 'slides'").merge(table, left_on="patient", right_on="case")
    found = results.metrics.query("model == 'slides'").set_index("metric")["value"]
    assert found["c_index"] == pytest.approx(
        concordance_index_censored(joined["status"] == "Dead", joined["days"], joined["risk"])[0]
    )
    assert found["observed_expected_1095"] == pytest.approx(1, abs=0.25)
    assert found["calibration_slope"] == pytest.approx(1, abs=0.5)
    assert results.comparisons.iloc[0]["role"] == "primary"
    assert "Standardised difference" in results.report.read_text(encoding="utf-8")


def test_validation_refuses_times_of_no_known_unit_and_another_outcome(trained, external):
    table = external.parent / "clinical.csv"
    table.write_text(table.read_text().replace("months", "t"))
    external.write_text(external.read_text().replace('"months"', '"t"'))
    with pytest.raises(InputError, match="Set `time_unit`"):
        coverslip.validate(trained.out, external)
    with pytest.raises(InputError, match="predicts survival"):
        coverslip.validate(trained.out, write_study(external.parent, outcome='label = "sex"'))


def test_validating_on_the_training_study_scores_its_hold_out_set_and_keeps_its_results(trained):
    before = trained.report.read_bytes()
    results = coverslip.validate(trained.out, trained.out.parent / "study.toml")
    expected = trained.metrics.query("set == 'holdout' and model == 'slides' and metric == 'c_index'")
    assert results.metrics.iloc[0]["value"] == pytest.approx(expected["value"].item())
    assert trained.report.read_bytes() == before


def test_a_classifier_is_validated_on_a_cohort_that_lacks_a_class_and_has_a_new_one(tmp_path):
    make_classes(tmp_path / "a")
    make_classes(tmp_path / "b", 60, seed=1)
    table = pd.read_csv(tmp_path / "b" / "clinical.csv").replace({"lung": "skin", "colon": "COLON"})
    table.assign(case="E" + table["case"]).to_csv(tmp_path / "b" / "clinical.csv")
    for path in list((tmp_path / "b" / "bags").iterdir()):
        path.rename(path.with_name(f"E{path.name}"))
    first, second = (
        write_study(tmp_path / name, outcome='label = "label"', rest='[models]\nheads = "moments"') for name in "ab"
    )
    results = coverslip.validate(coverslip.run(first).out, second)
    found = results.metrics.query("model == 'slides'").set_index("metric")["value"]
    assert found["auc"] > 0.85
    assert np.isnan(found["auc_lung"])
    assert results.excluded.query("kind == 'patient'")["reason"].str.contains("skin").sum() == 12


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda table: table.assign(age=None), "age is missing for 100%"),
        (lambda table: table.assign(age=table["age"].where(table.index % 2 == 0)), "age is missing for 50%"),
        (lambda table: table.assign(age=365 * table["age"]), "its unit may differ"),
        (lambda table: table.assign(age=55 + table["age"] / 12), "its unit may differ"),
        (lambda table: table.drop(columns="age"), "the table has no age"),
    ],
)
def test_covariates_that_would_weaken_the_baseline_leave_it_out(trained, external, change, reason, caplog):
    table = external.with_name("clinical.csv")
    change(pd.read_csv(table)).to_csv(table)
    assert reason in str(coverslip.check(external, model=trained.out))
    caplog.clear()
    found = coverslip.predict(trained.out, external.with_name("bags").glob("EP00*"), table=table)
    assert not {"clinical", "slides+clinical"} & set(found.predictions["model"])
    assert reason in caplog.text


def test_covariates_may_be_named_and_spelled_otherwise(tmp_path, external, caplog):
    make_cohort(tmp_path / "first", 40)
    study = write_study(tmp_path / "first", cohort=COHORT.replace('"age"', '"sex"'), rest="[validation]\nfolds = 2")
    model, table = coverslip.load_model(coverslip.run(study).out), pd.read_csv(tmp_path / "clinical.csv")
    expected = model.predict(tmp_path / "bags", table=tmp_path / "clinical.csv").predictions.query(
        "model == 'clinical'"
    )
    spelled = table.pop("sex").map({"F": "Female", "M": "MALE"}).where(table.index > 0, "Other")
    table.assign(gender=spelled).to_csv(tmp_path / "clinical.csv")
    external.write_text(external.read_text().replace("[outcome]", 'covariate_columns = { sex = "gender" }\n[outcome]'))
    results = coverslip.validate(model, external)
    np.testing.assert_allclose(results.predictions.query("model == 'clinical'")["risk"][1:], expected["risk"][1:])
    assert "count as missing" in results.report.read_text(encoding="utf-8")


def test_a_validation_is_not_overwritten_by_a_prediction_or_a_run(trained, external):
    results = coverslip.validate(trained.out, external)
    report = results.report.read_bytes()
    with pytest.raises(InputError, match="overwrite"):
        coverslip.predict(trained.out, external.with_name("bags"), results.out)
    assert "± nan" not in coverslip.compare([results.out]).to_string()
    coverslip.run(external)
    assert (results.out / "validation" / "report.html").read_bytes() == report


def test_a_patients_bag_is_chosen_by_the_training_studys_pattern(tmp_path):
    make_cohort(tmp_path, 30)
    cohort = 'features = { bags = "bags" }\nslide_pattern = "P???"'
    model = coverslip.run(write_study(tmp_path, cohort=cohort, rest="[validation]\nfolds = 2")).out
    expected = coverslip.predict(model, tmp_path / "bags", table=tmp_path / "clinical.csv").predictions
    write_bag(tmp_path / "bags" / "P000-normal.h5", np.ones((50, 12)))
    found = coverslip.predict(model, tmp_path / "bags", table=tmp_path / "clinical.csv")
    pd.testing.assert_frame_equal(found.predictions, expected)
    assert list(found.excluded["id"]) == ["P000-normal"]
