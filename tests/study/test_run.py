import shutil

import numpy as np
import pandas as pd
import pytest
from cohorts import make_cohort, write_bag, write_study
from sksurv.metrics import concordance_index_censored

import coverslip
from coverslip.cli import main
from coverslip.study.plan import plan_study
from coverslip.study.saved_model import SavedModel

COHORT = 'features = { bags = "bags" }\ncovariates = ["age", "sex"]\nsubgroups = ["sex"]'
REST = """[models]
heads = ["hotspot", "abmil"]
[training]
epochs = 2
[validation]
folds = 3
holdout = { column = "site", value = "A" }
"""


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    make_cohort(folder, 120)
    table = (folder / "clinical.csv").read_text().replace("P001", "=1+1") + "<script>,50,10,Dead,F,B\n"
    (folder / "clinical.csv").write_text(table)
    (folder / "bags" / "P001.h5").rename(folder / "bags" / "=1+1.h5")
    write_bag(folder / "bags" / "P002.h5", np.full((3, 12), np.nan))
    write_bag(folder / "bags" / "P003.second.h5", np.ones((3, 12)))
    write_bag(folder / "bags" / "P0033.h5", np.ones((4, 12)))
    study = write_study(folder, cohort=COHORT, rest=REST)
    return study, coverslip.run(study)


def test_the_reported_c_index_is_the_mean_over_folds_of_the_written_predictions(finished):
    study, results = finished
    metrics, predictions = (pd.read_csv(results.out / f"{name}.csv") for name in ("metrics", "predictions"))
    assert list(metrics) == ["set", "model", "metric", "value", "low", "high", "n"]
    assert list(predictions)[:5] == ["patient", "fold", "model", "risk", "survival_365"]
    assert set(metrics["set"]) == {"cv", "holdout", "sex=F", "sex=M"}
    assert set(metrics["model"]) == {"slides", "clinical", "slides+clinical", "bags/hotspot", "bags/abmil"}
    truth = pd.read_csv(study.parent / "clinical.csv").replace("=1+1", "'=1+1")
    joined = predictions.query("model == 'slides'").merge(truth, left_on="patient", right_on="case", validate="1:1")
    assert ((joined["fold"] == "holdout") == (joined["site"] == "A")).all()
    folds = joined.query("fold != 'holdout'").groupby("fold")
    expected = np.mean(
        [concordance_index_censored(own["status"] == "Dead", own["days"], own["risk"])[0] for _, own in folds]
    )
    assert metrics.iloc[0].to_dict() | {"low": 0, "high": 0} == {
        "set": "cv",
        "model": "slides",
        "metric": "c_index",
        "value": pytest.approx(expected),
        "low": 0,
        "high": 0,
        "n": folds.size().sum(),
    }
    assert expected > 0.72


def test_every_slide_and_patient_is_used_or_listed(finished):
    _, results = finished
    reasons = {(row.kind, row.id): row.reason for row in results.excluded.itertuples()}
    assert set(reasons) == {("patient", "P002"), ("patient", "<script>"), ("slide", "P002"), ("slide", "P0033")}
    assert "NaN" in reasons["slide", "P002"]
    assert results.predictions["patient"].nunique() == 119


def test_the_report_gives_the_answer_and_keeps_text_as_text(finished):
    study, results = finished
    page = results.report.read_text(encoding="utf-8")
    for expected in (
        "The slides predict survival",
        "The slides add to the clinical data",
        "&lt;script&gt;",
        "Hold-out set",
    ):
        assert expected in page
    assert "<script>" not in page
    assert str(study.parent) not in page + (results.out / "model" / "model.json").read_text()


def test_the_saved_model_gives_the_runs_own_predictions(finished):
    study, results = finished
    plan = plan_study(study, scan=True)
    found = SavedModel.load(results.out / "model").predict(plan.cohort.samples.take(plan.splits[-1].scored))
    for model, expected in results.predictions.query("fold == 'holdout'").groupby("model"):
        for column in ("risk", "survival_1095"):
            np.testing.assert_allclose(found[model][column], expected[column], atol=1e-4)


def test_a_second_run_redoes_only_what_is_missing_and_gives_the_same_numbers(finished, tmp_path):
    study, results = finished
    shutil.copytree(study.parent, tmp_path / "moved")
    fits = sorted((tmp_path / "moved" / "out" / "fits").iterdir())
    for path in fits[::2]:
        path.unlink()
    kept = [path.stat().st_mtime_ns for path in fits[1::2]]
    assert main(["run", str(tmp_path / "moved" / "study.toml")]) == 0
    assert [path.stat().st_mtime_ns for path in fits[1::2]] == kept
    for name in ("predictions.csv", "metrics.csv", "report.html", "model/weights.safetensors"):
        assert (tmp_path / "moved" / "out" / name).read_bytes() == (results.out / name).read_bytes()


def test_runs_are_tabled_together_as_fold_mean_and_sd(finished, tmp_path):
    _, results = finished
    (tmp_path / "other").mkdir()
    results.folds.assign(value=0.5).to_csv(tmp_path / "other" / "folds.csv")
    row = coverslip.compare([results.out, tmp_path / "other"]).set_index(["features", "head"]).loc["bags", "abmil"]
    own = results.folds.query("model == 'bags/abmil' and metric == 'c_index'")["value"]
    assert row["out"] == f"{own.mean():.3f} ± {own.std():.3f}"
    assert row["average"] == f"{(own.mean() + 0.5) / 2:.3f} ± {own.std() / 2**0.5:.3f}"


def test_a_slide_may_be_the_sample_while_folds_hold_out_hospitals(tmp_path):
    make_cohort(tmp_path, 60)
    for index in range(20):
        write_bag(tmp_path / "bags" / f"P{index:03}_b.h5", np.random.default_rng(index).normal(size=(4, 12)))
    results = coverslip.run(
        write_study(tmp_path, cohort='features = { bags = "bags" }\nunit = "slide"\nhospital = "site"')
    )
    joined = results.predictions.query("model == 'slides'").merge(
        pd.read_csv(tmp_path / "clinical.csv"), left_on="patient", right_on="case"
    )
    assert joined["slide"].nunique() == len(joined) == 80
    assert (joined.groupby("site")["fold"].nunique() == 1).all()
    assert "was not tested" in results.answer[1]
