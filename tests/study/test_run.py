import shutil

import numpy as np
import pandas as pd
import pytest
from cohorts import make_classes, make_cohort, write_bag, write_study
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sksurv.metrics import concordance_index_censored
from sksurv.nonparametric import kaplan_meier_estimator

import coverslip
from coverslip.cli import main

pytest_plugins = ["browser"]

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


def test_the_report_gives_the_answer_and_keeps_text_as_text(finished, page):
    study, results = finished
    page.goto(results.report.as_uri())
    assert page.inner_text(".answer").startswith("The slides predict survival")
    page.get_by_text("each with its reason").click()
    for expected in (
        "The slides add to the clinical data",
        "<script>",
        "Hold-out set",
        "TRIPOD+AI",
        "REMARK",
        "3-fold",
    ):
        assert expected in page.inner_text("body")
    assert page.locator("script").count() == 0
    assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
    assert len(list(results.out.glob("figures/*.svg"))) == page.locator("figure").count() >= 5
    assert str(study.parent) not in page.content() + (results.out / "model" / "model.json").read_text()
    assert "<script>" not in results._repr_html_()


def test_a_figures_data_is_saved_beside_it(finished):
    study, results = finished
    curve = pd.read_csv(min(results.out.glob("figures/*kaplan-meier.csv"))).query("group == 'High risk'")
    high = results.predictions.query("model == 'slides' and fold != 'holdout' and risk_group == 'high'")["patient"]
    truth = pd.read_csv(study.parent / "clinical.csv").set_index("case").loc[high]
    expected = kaplan_meier_estimator(truth["status"] == "Dead", truth["days"])
    np.testing.assert_allclose(curve[["time", "survival"]].T, expected, atol=1e-6)


def test_classes_are_scored_from_the_written_predictions(tmp_path):
    make_classes(tmp_path)
    results = coverslip.run(write_study(tmp_path, outcome='label = "label"', rest="[validation]\nfolds = 3"))
    written = pd.read_csv(results.out / "predictions.csv").query("model == 'slides'")
    assert list(written)[3:] == ["predicted", "p_breast", "p_colon", "p_lung", "set", "unfamiliar"]
    joined = written.merge(pd.read_csv(tmp_path / "clinical.csv"), left_on="patient", right_on="case")
    folds = joined.groupby("fold")
    auc = np.mean([roc_auc_score(own["label"], own.filter(like="p_"), multi_class="ovr") for _, own in folds])
    balanced = balanced_accuracy_score(joined["label"], joined["predicted"])
    found = results.metrics.query("model == 'slides'").set_index("metric")["value"]
    assert [found["auc"], found["balanced_accuracy"]] == pytest.approx([auc, balanced], abs=1e-3)
    assert auc > 0.9
    assert pd.read_csv(next(results.out.glob("figures/*confusion.csv")))["n"].sum() == 90


def test_a_misspelt_label_is_refused_by_name(tmp_path):
    make_classes(tmp_path)
    table = tmp_path / "clinical.csv"
    table.write_text(table.read_text().replace("breast", "brest", 1))
    with pytest.raises(coverslip.InputError, match="with brest"):
        coverslip.check(write_study(tmp_path, outcome='label = "label"'))


def test_a_second_run_redoes_only_what_is_missing_and_gives_the_same_numbers(finished, tmp_path):
    study, results = finished
    moved = shutil.copytree(study.parent, tmp_path / study.parent.name)
    fits = sorted((moved / "out" / "fits").iterdir())
    for path in fits[::2]:
        path.unlink()
    kept = [path.stat().st_mtime_ns for path in fits[1::2]]
    assert main(["run", str(moved / "study.toml")]) == 0
    assert [path.stat().st_mtime_ns for path in fits[1::2]] == kept
    for name in ("predictions.csv", "metrics.csv", "report.html", "model/weights.safetensors"):
        assert (moved / "out" / name).read_bytes() == (results.out / name).read_bytes()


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
