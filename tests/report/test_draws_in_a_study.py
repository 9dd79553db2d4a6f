"""Whole studies on repeated draws: their tables, report, heat maps and viewer."""

import numpy as np
import pandas as pd
import pytest
from cohorts import make_classes, make_cohort, write_bag, write_study
from draws import write_split_folder
from sksurv.metrics import concordance_index_censored

import coverslip
from coverslip.store.contents import read_contents
from coverslip.store.maps import maps_path, read_maps
from coverslip.study.planning.draws import draw_cautions, draw_facts
from coverslip.study.planning.plan import plan_study
from coverslip.viewer.predictions import read_predictions

IDS = [f"P{index:03}" for index in range(60)]
TESTED = [IDS[:24], IDS[12:36], IDS[6:30]]
"""The last draw scores no one new."""
NEVER_SCORED = IDS[36:48]
HELD_OUT = IDS[48:]
SETTINGS = """
[validation]
splits = "splits"
holdout = { column = "set", value = "held" }
[models]
heads = ["prototypes"]
"""


def write_draws(folder, slides_of=lambda patient: [patient]):
    draws = []
    for test in TESTED:
        rest = [patient for patient in IDS if patient not in test]
        sides = {"train": rest[3:], "val": rest[:3], "test": test}
        draws.append({side: [slide for name in ids for slide in slides_of(name)] for side, ids in sides.items()})
    write_split_folder(folder / "splits", draws)
    table = pd.read_csv(folder / "clinical.csv")
    table["set"] = np.where(table["case"].isin(HELD_OUT), "held", "rest")
    table["half"] = np.where(table.index % 2, "odd", "even")
    table.to_csv(folder / "clinical.csv", index=False)


def figure_data(results, name):
    return pd.read_csv(min((results.out / "figures").glob(f"*-{name}.csv")))


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("draws")
    samples, _ = make_cohort(folder, 60)
    for name, bag in zip(IDS, samples.bags["bags"], strict=True):
        tiles = np.array(bag.load())
        write_bag(folder / "bags" / f"{name}.h5", tiles, 512 * np.indices((1, len(tiles))).reshape(2, -1).T)
    write_draws(folder)
    cohort = 'features = { bags = "bags" }\ncovariates = ["age"]\nsubgroups = ["half"]'
    return coverslip.run(write_study(folder, cohort=cohort, outcome='time_unit = "days"', rest=SETTINGS))


def test_each_draw_is_scored_by_itself_and_n_counts_patients(results):
    table = pd.read_csv(results.out.parent / "clinical.csv")
    written = pd.concat(
        [pd.read_csv(results.out / name, dtype={"fold": str}) for name in ("predictions.csv", "repeats.csv")]
    )
    scored = written.query("model == 'slides'").merge(table, left_on="patient", right_on="case")
    expected = []
    for draw, test in enumerate(TESTED):
        rows = scored[scored["fold"] == str(draw)]
        assert sorted(rows["patient"]) == test
        expected.append(concordance_index_censored(rows["status"] == "Dead", rows["days"], rows["risk"])[0])
    headline = "model == 'slides' and metric == 'c_index'"
    assert results.folds.query(headline)["value"].tolist() == pytest.approx(expected)
    metrics = results.metrics.query(headline).set_index("set")
    assert metrics.loc["cv", "value"] == pytest.approx(np.mean(expected))
    assert metrics["n"].to_dict() == {"cv": 36, "holdout": 12, "half=even": 18, "half=odd": 18}


def test_those_never_scored_train_and_are_listed(results):
    plan = plan_study(results.out.parent / "study.toml", scan=False)
    for split in plan.splits:
        assert set(NEVER_SCORED) <= set(plan.cohort.samples.patients[split.train])
        assert not set(HELD_OUT) & set(plan.cohort.samples.patients[split.train])
    assert draw_facts(plan)["Never scored"].endswith(", ".join(NEVER_SCORED))
    assert "24 patient(s) are scored more than once, up to 3 times" in draw_facts(plan)["Repeated draws"]
    assert draw_cautions(plan)[0].startswith("12 of the 60 patients are never scored")
    listed = pd.read_csv(results.out / "never_scored.csv")
    assert listed["patient"].tolist() == NEVER_SCORED
    assert listed["reason"].str.startswith("never scored").all()
    assert results.excluded.empty


def test_the_report_says_what_was_done_and_counts_each_patient_once(results):
    report = results.report.read_text(encoding="utf-8")
    assert all(text in report for text in ("jointly across the draws", "Cross-validated (n = 36)", *NEVER_SCORED))
    assert "3-fold" not in report
    assert figure_data(results, "kaplan-meier").groupby("group")["at_risk"].max().sum() == 36
    assert set(figure_data(results, "calibration").groupby("panel")["n"].sum()) == {36}
    assert figure_data(results, "flow")["remaining"].iloc[-1] == "36 scored"


def test_the_viewer_shows_the_first_draw_or_that_there_is_none(results):
    entries = read_contents(results.out)
    shown = {entry.patient: row for entry, row in zip(entries, read_predictions(results.out, entries), strict=True)}
    assert [shown[patient].get("fold") for patient in IDS] == ["0"] * 24 + ["1"] * 12 + [None] * 12 + ["holdout"] * 12
    assert "never scored" in shown[NEVER_SCORED[0]]["note"]


def test_a_slide_is_mapped_once_by_the_first_draw_that_scores_it(results):
    folder = results.out.parent
    paths = {patient: maps_path(results.out, "models", patient) for patient in IDS}
    assert [patient for patient in IDS if not paths[patient].exists()] == NEVER_SCORED
    written = {path: path.stat().st_mtime_ns for path in paths.values() if path.exists()}
    coverslip.run(folder / "study.toml")
    assert {path: path.stat().st_mtime_ns for path in written} == written

    # Ordinary folds, of which the first is the first draw.
    (folder / "halves.csv").write_text(
        "case,fold\n" + "".join(f"{name},{int(name not in TESTED[0])}\n" for name in IDS)
    )
    text = (folder / "study.toml").read_text()
    (folder / "halves.toml").write_text(text.replace('"splits"', '"halves.csv"').replace('"out"', '"halves"'))
    halves = coverslip.run(folder / "halves.toml")
    scored_thrice = IDS[20]
    expected = read_maps(maps_path(halves.out, "models", scored_thrice))
    np.testing.assert_array_equal(read_maps(paths[scored_thrice])[0].values, expected[0].values)
    assert not {"repeats.csv", "never_scored.csv"} & {path.name for path in halves.out.iterdir()}


def test_slides_as_samples_are_counted_once_in_the_confusion_matrix(tmp_path):
    make_classes(tmp_path, 60)
    for path in list((tmp_path / "bags").iterdir()):
        write_bag(path.with_stem(f"{path.stem}_b"), np.random.default_rng(int(path.stem[1:])).normal(size=(6, 12)))
    write_draws(tmp_path, lambda patient: [patient, f"{patient}_b"])
    cohort = 'features = { bags = "bags" }\nunit = "slide"'
    settings = '[validation]\nsplits = "splits"\n[models]\nheads = ["moments"]'
    results = coverslip.run(write_study(tmp_path, cohort=cohort, outcome='label = "label"', rest=settings))
    assert set(results.metrics["n"]) == {72}
    assert figure_data(results, "confusion")["n"].sum() == 72
    assert len(results.predictions.query("model == 'slides'")) == 72
    assert len(results.repeats.query("model == 'slides'")) == 3 * 48 - 72


def test_splits_may_list_slides_that_where_leaves_out(tmp_path):
    make_cohort(tmp_path, 60)
    write_draws(tmp_path, lambda patient: [f"scan{patient[1:]}"])
    table = pd.read_csv(tmp_path / "clinical.csv")
    table["file"] = "scan" + table["case"].str[1:]
    table.to_csv(tmp_path / "clinical.csv", index=False)
    for patient, file in zip(table["case"], table["file"], strict=True):
        (tmp_path / "bags" / f"{patient}.h5").rename(tmp_path / "bags" / f"{file}.h5")
    cohort = 'features = { bags = "bags" }\nslide = "file"\nwhere = { half = "odd" }'
    plan = plan_study(write_study(tmp_path, cohort=cohort, rest='[validation]\nsplits = "splits"'), scan=False)
    assert plan.cohort.samples.patients[plan.splits[0].scored].tolist() == TESTED[0][1::2]


def test_a_hospital_on_both_sides_of_a_draw_is_refused(tmp_path):
    make_cohort(tmp_path, 60)
    write_draws(tmp_path)
    cohort = 'features = { bags = "bags" }\nhospital = "site"'
    with pytest.raises(coverslip.InputError, match="hospitals on both sides"):
        coverslip.check(write_study(tmp_path, cohort=cohort, rest=SETTINGS))
