"""Faults of ids, outcomes and folds that other tools let through, most of them in silence."""

import numpy as np
import pandas as pd
import pytest
from cohorts import write_bag, write_table

import coverslip
from coverslip import InputError
from coverslip.study.planning.plan import plan_study

CASES = [f"P{index:02}" for index in range(20)]
DAYS, STATUS = [10 * index + 5 for index in range(20)], ["Dead", "Alive"] * 10
OUTCOME = 'time = "days"\nevent = "status"\nevent_value = "Dead"'
DATES = 'start_date = "start"\nend_date = "died"\ncensored_date = "seen"'
DATED = {"start": ["2020-01-01"] * 20, "died": ["2020-03-01", ""] * 10, "seen": ["2020-02-01", "2020-04-01"] * 10}


def changed(values, **at):
    return [at.get(case, value) for case, value in zip(CASES, values, strict=True)]


@pytest.fixture
def study(tmp_path):
    def study(columns=(), *, files=CASES, cohort="", outcome=OUTCOME, rest=""):
        for index, name in enumerate(files):
            write_bag(tmp_path / "bags" / f"{name}.h5", np.random.default_rng(index).normal(size=(3, 4)))
        write_table(tmp_path / "a.csv", {"case": CASES, "days": DAYS, "status": STATUS} | dict(columns))
        (tmp_path / "study.toml").write_text(
            'out = "deep/down/out"\n[cohort]\ntable = "a.csv"\npatient = "case"\n'
            f"{'' if 'features' in cohort else 'features.bags = ' + repr('bags')}\n{cohort}\n"
            f"[outcome]\n{outcome}\n{rest}"
        )
        return tmp_path / "study.toml"

    return study


def cohort_of(study, scan=False):
    return plan_study(study, scan=scan).cohort


def reasons(cohort):
    return {own.id: own.reason for own in cohort.excluded}


def test_dots_in_names_make_no_two_slides_one_and_true_duplicates_are_refused(study, tmp_path):
    files = [*CASES[1:], "P00.1", "P00.2", "P00.svs.2"]
    assert [match.name for match in cohort_of(study(files=files)).slides[0]] == files[-3:]
    write_bag(tmp_path / "bags" / "again" / "p00.1.h5", np.ones((3, 4)))
    with pytest.raises(InputError, match="stand for the same slide"):
        coverslip.check(tmp_path / "study.toml")


def test_zero_padded_ids_stay_text_and_near_matches_are_pointed_out(study, tmp_path, caplog):
    ids = [f"{index:03}" for index in range(20)]
    cohort = cohort_of(study({"case": ["0", *ids[1:]]}, files=ids))
    assert cohort.samples.ids.tolist() == ids[1:]
    assert "is it '0'" in reasons(cohort)["000"]
    assert "nearly match" in caplog.text
    write_table(tmp_path / "folds.csv", {"case": range(20), "fold": "0011" * 5})
    with pytest.raises(InputError, match=r"not in the table: 0 \(is it '000'"):
        coverslip.check(study({"case": ids}, files=ids, rest="[validation]\nsplits = 'folds.csv'"))


def test_ids_spelled_differently_in_two_tables_are_pointed_out(study, tmp_path, caplog):
    write_table(tmp_path / "b.csv", {"case": changed(CASES, P07="P7"), "age": range(20)})
    path = study()
    path.write_text(path.read_text().replace('"a.csv"', '["a.csv", "b.csv"]'))
    coverslip.check(path)
    assert "'P07' and 'P7'" in caplog.text


def test_a_patients_slides_stay_on_one_side_even_in_supplied_folds(study, tmp_path):
    files = [f"{case}_{kind}" for case in CASES for kind in "ab"]
    plan = plan_study(study(files=files, cohort="unit = 'slide'"), scan=False)
    patients = plan.cohort.samples.patients
    assert not any(set(patients[split.train]) & set(patients[split.scored]) for split in plan.splits)
    write_table(tmp_path / "folds.csv", {"slide": files, "fold": "01" * 20})
    with pytest.raises(InputError, match=r"20 patient\(s\) are on both sides"):
        coverslip.check(study(files=files, cohort="unit = 'slide'", rest="[validation]\nsplits = 'folds.csv'"))


def test_samples_of_one_tcga_patient_cannot_pass_for_two_patients(study):
    ids = [f"TCGA-AA-{index // 2:04}-0{index % 2 + 1}" for index in range(20)]
    with pytest.raises(InputError, match="from one TCGA patient"):
        coverslip.check(study({"case": ids}, files=ids))


@pytest.mark.parametrize(
    ("slides", "words"),
    [
        ({"P03": "P04_a"}, r"P03 in row 5 of a\.csv, and to P04 in row 6"),
        ({"P03": "P04_b"}, r"row 5 of a\.csv, slide P04_b is given to patient P03, but by its name it belongs to P04"),
    ],
)
def test_a_slide_of_another_patient_is_refused_by_its_row(study, slides, words):
    listed = changed([f"{case}_a" for case in CASES], **slides)
    with pytest.raises(InputError, match=words):
        coverslip.check(study({"file": listed}, files=listed, cohort="slide = 'file'"))


def test_a_cell_may_list_several_slides(study):
    path = study({"file": changed(CASES, P00="P00.svs; extra.svs")}, files=[*CASES, "extra"], cohort="slide = 'file'")
    assert len(cohort_of(path).slides[0]) == 2


def test_the_meaning_of_a_flag_is_stated_counted_and_questioned(study, caplog):
    columns, outcome = {"censorship": [1] * 13 + [0] * 7}, 'time = "days"\nevent = "censorship"\nevent_value = '
    assert coverslip.check(study(columns, outcome=outcome + "0")).facts["Events"] == "7 (censorship is 0); 13 censored"
    assert "WARNING" not in caplog.text
    coverslip.check(study(columns, outcome=outcome + "1"))
    assert "usually means that the event was not seen" in caplog.text


def test_a_negative_time_is_left_out_and_named_by_its_row(study, caplog):
    cohort = cohort_of(study({"days": changed(DAYS, P03=-7)}))
    assert reasons(cohort)["P03"].endswith("days is negative: '-7' in row 5 of a.csv")
    assert "P03 (days is negative: '-7' in row 5" in caplog.text


def test_dates_give_times_and_doubtful_ones_give_reasons(study):
    died = changed(DATED["died"], P00="2019-12-31", P01="unknown", P03="NA")
    cohort = cohort_of(study(DATED | {"died": died, "start": changed(DATED["start"], P02="")}, outcome=DATES))
    assert (cohort.outcome.time[:2].tolist(), cohort.outcome.event[:2].tolist()) == ([91, 60], [False, True])
    assert "negative: died is '2019-12-31' in row 2 of a.csv, and start is later" in reasons(cohort)["P00"]
    assert "died is unknown" in reasons(cohort)["P01"]
    assert "start is missing" in reasons(cohort)["P02"]
    in_weeks = cohort_of(study(DATED, outcome=DATES + "\ntime_unit = 'weeks'"))
    assert in_weeks.outcome.time[0] == 60 / 7


def test_a_living_patient_with_a_date_of_death_is_left_out(study):
    path = study(DATED | {"status": changed(STATUS, P02="Alive")}, outcome=OUTCOME.replace('time = "days"', DATES))
    assert "status is Alive, but died is '2020-03-01' in row 4" in reasons(cohort_of(path))["P02"]


def test_an_empty_status_is_censored_only_when_that_is_stated(study):
    columns = {"status": changed(["Dead", ""] * 10, P01="unknown")}
    with pytest.raises(InputError, match="holds only events"):
        coverslip.check(study(columns))
    event = cohort_of(study(columns, outcome=OUTCOME + "\ncensored_value = ''")).outcome.event
    assert (event.sum(), len(event)) == (10, 19)


@pytest.mark.parametrize(
    ("columns", "keys", "words"),
    [
        ({}, {"outcome": OUTCOME.replace('"Dead"', '["Dead", "Deceased"]')}, "No row has 'status' equal to 'Deceased'"),
        ({}, {"outcome": OUTCOME.replace("Dead", "Alive")}, "means that there was no event"),
        ({"type": "AB" * 10}, {"cohort": "where.type = ['A', 'C']"}, "No row has 'type' equal to 'C'"),
        ({"days": ["", 50] * 10}, {}, "10 of the 10 patients with an event"),
        ({"days": [-days for days in DAYS]}, {}, "Most times are negative.*row 2"),
        ({"days": changed(DAYS, P01=99999)}, {}, "over 100 years: '99999' in row 3"),
        ({"days": DATED["seen"]}, {}, "has dates.*`start_date`"),
        ({"months": DAYS}, {"outcome": OUTCOME + "\ncensored_time = 'months'"}, "in days and 'months' is in months"),
        (
            DATED | {"died": ["9999-12-31"] * 20},
            {"outcome": OUTCOME.replace('time = "days"', DATES)},
            "10 patients.*alive.*row 3",
        ),
        (DATED | {"seen": ["01/02/2020"] * 20}, {"outcome": DATES}, "'01/02/2020' in row 2.*date_order"),
        ({"age": changed(range(50, 70), P01=-99)}, {"cohort": "covariates = 'age'"}, "'-99' in row 3.*missing value"),
    ],
)
def test_a_table_that_would_give_a_wrong_cohort_is_refused_with_the_cause(study, columns, keys, words):
    with pytest.raises(InputError, match=words):
        coverslip.check(study(columns, **keys))


@pytest.mark.parametrize("marked", [["P03"], ["P03", "P06"], ["P19"]])
def test_a_stray_quote_swallows_no_patient(study, tmp_path, marked):
    path = study({"note": changed([""] * 20, **dict.fromkeys(marked, "DITTO"))})
    (tmp_path / "a.csv").write_text((tmp_path / "a.csv").read_text().replace("DITTO", '"'))
    with pytest.raises(InputError, match=f"Row {int(marked[0][1:]) + 2} of a.csv opens a quote"):
        coverslip.check(path)


def test_a_dash_beside_a_plus_is_a_value(study):
    cohort = cohort_of(study({"her2": ["-", "+", "++", "-"] * 5}, cohort="covariates = 'her2'"))
    assert cohort.codings[0].levels == ("-", "+", "++")


def test_features_that_are_no_numbers_are_named_before_any_training(study, tmp_path):
    path = study()
    write_bag(tmp_path / "bags" / "P04.h5", [[1, 2, np.inf, 4]])
    cohort = cohort_of(path, scan=True)
    assert "P04" in reasons(cohort)
    assert "P04" not in cohort.samples.ids


def test_folds_with_no_comparable_pair_are_refused_before_any_training(study):
    with pytest.raises(InputError, match="No fold holds two patients whose outcomes can be compared"):
        coverslip.check(study({"days": [900, 5] * 10}))


def test_tied_times_and_collinear_covariates_are_fitted(study):
    age = np.arange(50, 70)
    columns = {"days": [12, 12, 12, 24] * 5, "age": age, "months": 12 * age, "rare": changed("0" * 20, P01="1")}
    rest = "[validation]\nfolds = 2"
    path = study(columns, cohort="covariates = ['age', 'months', 'rare']", rest=rest)
    coverslip.run(path)
    predictions = pd.read_csv(path.parent / "deep/down/out/predictions.csv")
    assert {"clinical", "slides"} <= set(predictions["model"])
    assert np.isfinite(predictions["risk"]).all()


def test_no_id_class_or_name_writes_outside_the_output_folder(study, tmp_path):
    ids = changed(CASES, P00="../../up", P01=str(tmp_path / "rooted"), P02="..\\..\\back", P03="../..")
    columns = {"case": ids, "file": CASES, "label": ["../../a", str(tmp_path / "b")] * 10}
    cohort, rest = "slide = 'file'\nfeatures = { '../../../x' = 'bags' }", "[validation]\nfolds = 2"
    path = study(columns, cohort=cohort, outcome="label = 'label'", rest=rest)
    out, before = tmp_path / "deep/down/out", set(tmp_path.rglob("*"))
    coverslip.run(path)
    assert set(pd.read_csv(out / "predictions.csv")["patient"]) == set(ids)
    assert {own for own in set(tmp_path.rglob("*")) - before if not own.is_relative_to(out)} == set(out.parents[:2])
