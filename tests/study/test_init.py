import tomllib
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from cohorts import write_table

import coverslip
from coverslip import InputError
from coverslip.store.table_reader import read_table
from coverslip.study.planning.plan import plan_study

CASES = [f"P{index:02}" for index in range(20)]
DAYS, DEAD = [30 * index + 11 for index in range(20)], [True, False] * 10
STATUS = ["Dead" if dead else "Alive" for dead in DEAD]
START = [date(2015, 1, 5) + timedelta(40 * index) for index in range(20)]
END = [start + timedelta(days) for start, days in zip(START, DAYS, strict=True)]
SURVIVAL = {"case": CASES, "days": DAYS, "status": STATUS}


def only(values, dead):
    return [value if own == dead else "" for value, own in zip(values, DEAD, strict=True)]


@pytest.fixture
def init(tmp_path):
    def init(*tables, files=CASES, **options):
        (tmp_path / "bags").mkdir(exist_ok=True)
        for index, name in enumerate(files):
            np.save(tmp_path / "bags" / f"{name}.npy", np.full((2, 3), index, np.float32))
        paths = [write_table(tmp_path / f"{i}.csv", t) if isinstance(t, dict) else t for i, t in enumerate(tables)]
        return coverslip.init(paths, features=tmp_path / "bags", out=tmp_path, **options)

    return init


def written(study):
    return tomllib.loads(study.read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    "columns",
    [
        {"days": DAYS, "status": STATUS},
        {"Overall Survival (Days)": DAYS, "Overall Survival Status": ["1:DECEASED", "0:LIVING"] * 10},
        {"PFS_days": DAYS[::-1], "PFS": [0, 1] * 10, "OS_days": DAYS, "OS": [1, 0] * 10},
        {"vital_status": STATUS[::-1], "DFS_DAYS": DAYS, "DFS_STATUS": ["1:Recurred", "0:DiseaseFree"] * 10},
        {"FollowUpDays": DAYS, "Died": ["Yes", "No"] * 10, "fixation_time": DAYS[::-1]},
        {"days_to_death": only(DAYS, True), "days_to_last_followup": only(DAYS, False), "vital_status": STATUS},
        {"Date of surgery": START, "Last follow-up": END, "Status": STATUS},
        {"dx_date": [f"{day:%d.%m.%Y}" for day in START], "DOD": only(END, True), "last_seen": only(END, False)},
    ],
    ids=lambda columns: next(iter(columns)),
)
def test_each_way_of_recording_survival_gives_the_same_outcome(init, columns):
    outcome = plan_study(init({"Patient ID": CASES} | columns), scan=False).cohort.outcome
    assert (outcome.time.tolist(), outcome.event.tolist(), outcome.target.unit) == (DAYS, DEAD, "days")


@pytest.mark.parametrize(
    ("columns", "key"),
    [
        ({"days": DAYS, "status": [1, 0] * 10}, "event_value"),
        ({"days": DAYS, "censor": [1, 0] * 10}, "event_value"),
        ({"days_to_birth": DAYS, "status": STATUS}, "time"),
        ({"PFS_months": DAYS, "vital_status": STATUS}, "time"),
        ({"er": "ab" * 10, "her2": "cd" * 10}, "time"),
    ],
)
def test_what_a_table_leaves_open_is_left_for_the_user(init, columns, key):
    with pytest.raises(InputError, match=rf"\[outcome\]: `{key}` is missing"):
        coverslip.check(init({"case": CASES} | columns))


def test_covariates_are_proposed_and_no_file_is_replaced(init):
    study = init(SURVIVAL | {"Age": range(50, 70), "sex": "FM" * 10, "stage": ["I"] * 19 + ["II"], "grade": "1223" * 5})
    assert written(study)["cohort"]["covariates"] == ["Age", "sex", "grade"]
    with pytest.raises(InputError, match="exists"):
        init(SURVIVAL)


def test_a_slide_table_and_a_patient_table_are_joined(init):
    files = [f"scan{index}" for index in range(40)]
    slides = {"id": [f"D:\\scans\\{name}.svs" for name in files], "PatientID": CASES * 2}
    patients = {"PatientID": range(20), "subject": CASES, "days": DAYS, "status": STATUS}
    study = init(patients, slides, files=files)
    assert [len(own) for own in plan_study(study, scan=False).cohort.slides] == [2] * 20


def test_tables_that_share_no_patient_are_refused(init):
    with pytest.raises(InputError, match=r"No column of 1\.csv holds the patient ids of 0\.csv"):
        init(SURVIVAL, {"case": ["X", "Y"], "age": [1, 2]})


def test_a_column_of_slides_is_taken_for_patients_only_with_a_warning(init, caplog):
    study = init({"age": [10, 11] * 10, "slide_id": range(20), "label": "ab" * 10}, files=range(20))
    assert written(study)["cohort"]["patient"] == "slide_id"
    assert "No column names the patients" in caplog.text


@pytest.mark.parametrize(
    ("columns", "label", "expected"),
    [
        ({"sex": "FM" * 10, "er": "ab" * 10, "origin": "ccdd" * 5}, None, {"label": "origin"}),
        ({"sex": "FM" * 10, "msi_status": "aabb" * 5, "fold": "01234" * 4}, None, {"label": "msi_status"}),
        ({"label": "ab" * 9 + "cd"}, None, {"label": "label", "classes": ["a", "b"]}),
        (SURVIVAL | {"sex": "FM" * 10}, "sex", {"label": "sex"}),
    ],
)
def test_a_table_without_survival_gives_classes(init, columns, label, expected):
    study = init({"case": CASES} | columns, label=label)
    assert written(study)["outcome"] == expected
    assert "Patients by class" in coverslip.check(study).facts


def test_labels_that_differ_within_patients_make_the_slide_the_sample(init):
    files = [f"{case}_{kind}" for kind in "ab" for case in CASES]
    study = init({"case": CASES * 2, "file": files, "label": "a" * 20 + "b" * 20}, files=files)
    assert len(plan_study(study, scan=False).cohort.samples) == 40


@pytest.mark.parametrize(
    ("files", "expected"),
    [(CASES[:10], {"where": {"type": "LUAD"}}), (CASES, {"covariates": ["type"], "subgroups": ["type"]})],
)
def test_a_table_of_many_cancers_is_narrowed_to_the_files_or_else_the_baseline_knows_the_cancer(init, files, expected):
    cohort = written(init(SURVIVAL | {"type": ["LUAD"] * 10 + ["LUSC"] * 10}, files=files))["cohort"]
    assert {key: cohort[key] for key in ("where", "covariates", "subgroups") if key in cohort} == expected


@pytest.mark.parametrize(
    ("name", "patient", "dead", "times"),
    [
        ("gdc_brca_old_layout.tsv", "submitter_id", "vital_status", ("days_to_death", "days_to_last_follow_up")),
        (
            "gdc_coad_new_layout.tsv",
            "cases.submitter_id",
            "demographic.vital_status",
            ("demographic.days_to_death", "diagnoses.days_to_last_follow_up"),
        ),
        ("cbioportal_lihc.txt", "PATIENT_ID", "OS_STATUS", ("OS_MONTHS", "OS_MONTHS")),
    ],
)
def test_downloaded_tables_give_the_outcomes_that_pandas_reads(init, real_data, name, patient, dead, times):
    table = real_data / "tables" / name
    rows = pd.read_csv(table, sep="\t", skiprows=4 * ("cbio" in name), na_values=["--", "'--"], low_memory=False)
    rows = rows[rows.get("diagnoses.diagnosis_is_primary_disease", rows[patient].notna())].groupby(patient).first()
    cohort = plan_study(init(table, files=rows.index), scan=False).cohort
    event = rows[dead].str.contains("dead|deceased", case=False)
    time = rows[times[0]].where(event, rows[times[1]])
    assert set(cohort.samples.ids) == set(time.index[time >= 0])
    assert cohort.outcome.event.tolist() == event[cohort.samples.ids].tolist()
    np.testing.assert_allclose(cohort.outcome.time, time[cohort.samples.ids])


def test_the_tcga_workbook_gives_the_cancer_of_the_files(init, real_data):
    path = real_data / "tables" / "TCGA-CDR-SupplementalTableS1.xlsx"
    table = read_table(path)
    ovarian = [
        own for own, kind in zip(*map(table.column, ["bcr_patient_barcode", "type"]), strict=True) if kind == "OV"
    ]
    study = written(init(path, files=ovarian[:100]))
    assert study["cohort"]["where"] == {"type": "OV"}
    assert "clinical_stage" in study["cohort"]["covariates"]
    assert study["outcome"] == {"time": "OS.time", "time_unit": "days", "event": "OS", "event_value": "1"}
