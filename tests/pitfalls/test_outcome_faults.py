"""Outcomes and baselines that a table makes easy to get wrong, and the reasons given for those left out."""

import dataclasses
import json
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest
from cohorts import write_table

import coverslip
from coverslip import InputError
from coverslip.cohort.clinical import Exclusion, by_reason
from coverslip.cohort.covariates import Coding
from coverslip.cohort.follow_up import time_unit_in
from coverslip.study.applying.validation_plan import plan_validation
from coverslip.study.planning.description import hospitals_of
from coverslip.study.planning.plan import plan_study
from coverslip.study.saved_model import SavedModel

STORED = Path(__file__).parents[1] / "stored" / "1"
COUNT = 40
RNG = np.random.default_rng(0)
CASES = [f"E{index:02}" for index in range(COUNT)]
DAYS = RNG.integers(100, 3000, COUNT)
DEAD = np.arange(COUNT) % 2
PROGRESSED = (np.arange(COUNT) % 4 > 0).astype(int)
AGES = RNG.integers(40, 85, COUNT)
TABLE = {
    "case": CASES,
    "age": AGES,
    "site": list("ABCDE") * 8,
    "OS": DEAD,
    "OS.time": DAYS,
    "PFI": PROGRESSED,
    "PFI.time": np.where(PROGRESSED, DAYS * RNG.uniform(0.2, 0.9, COUNT), DAYS).round(),
    "vital_status": np.where(DEAD, "Dead", "Alive"),
}


def survival(time="OS.time", event="OS", value=1):
    return f'time = "{time}"\ntime_unit = "days"\nevent = "{event}"\nevent_value = {json.dumps(value)}'


OVERALL = survival()


@pytest.fixture
def study(tmp_path):
    def study(columns=(), *, cohort="", outcome=OVERALL, files=CASES, width=2):
        (tmp_path / "bags").mkdir(exist_ok=True)
        for index, name in enumerate(files):
            np.save(tmp_path / "bags" / f"{name}.npy", np.full((2, width), index, np.float32))
        write_table(tmp_path / "a.csv", TABLE | dict(columns))
        (tmp_path / "study.toml").write_text(
            f'out = "out"\n[cohort]\ntable = "a.csv"\npatient = "case"\nfeatures.bags = "bags"\n{cohort}\n'
            f"[outcome]\n{outcome}"
        )
        return tmp_path / "study.toml"

    return study


@pytest.fixture
def model(tmp_path):
    """Return a maker of stored models, with changes to what they record, and of the width of their features."""

    def model(kind="survival", change=lambda manifest: None, **outcome):
        folder = shutil.copytree(STORED / kind / "model", tmp_path / "model")
        manifest = json.loads((folder / "model.json").read_text())
        manifest["about"]["outcome"] |= outcome
        change(manifest)
        (folder / "model.json").write_text(json.dumps(manifest))
        return folder, manifest["about"]["features"]["bags"]["width"]

    return model


def cohort_of(path):
    return plan_study(path, scan=False).cohort


def reasons(cohort, kind="patient"):
    return {exclusion.id: exclusion.reason for exclusion in cohort.excluded if exclusion.kind == kind}


def proposed(path, **options):
    written = coverslip.init(
        path.with_name("a.csv"), features=path.with_name("bags"), out=path.with_name("new.toml"), **options
    )
    return tomllib.loads(written.read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    ("columns", "outcome"),
    [
        ({}, survival("OS.time", "PFI")),
        ({}, survival("PFI.time", "OS")),
        ({}, survival("PFI.time", "vital_status", "Dead")),
        ({"DFI": PROGRESSED}, survival("PFI.time", "DFI")),
        ({"DSS": DEAD, "DSS.time": DAYS[::-1]}, survival("OS.time", "DSS")),
        ({"followed": DAYS}, survival("followed", "PFI")),
        ({"status": TABLE["vital_status"]}, survival("PFI.time", "status", "Dead")),
        ({"days_to_death": DAYS, "relapse": PROGRESSED}, survival("days_to_death", "relapse")),
        ({"bcr": PROGRESSED}, survival("OS.time", "bcr")),
        ({"metastasis_event": PROGRESSED}, survival("OS.time", "metastasis_event")),
        ({"freedom_from_relapse": DAYS}, survival("freedom_from_relapse", "OS")),
    ],
)
def test_a_time_and_an_event_of_different_endpoints_are_refused(study, columns, outcome):
    with pytest.raises(InputError, match="a time and an event of one endpoint"):
        cohort_of(study(columns, outcome=outcome))


@pytest.mark.parametrize(
    ("columns", "outcome"),
    [
        ({}, survival("PFI.time", "PFI")),
        ({}, survival("OS.time", "vital_status", "Dead")),
        ({"DSS": DEAD, "DSS.time": DAYS}, survival("OS.time", "DSS")),
        ({"recurrence": PROGRESSED}, survival("PFI.time", "recurrence")),
        ({"days": TABLE["PFI.time"]}, survival("days", "PFI")),
        ({"days_from_relapse_to_death": DAYS}, survival("days_from_relapse_to_death", "OS")),
        ({"post_progression_survival": DAYS}, survival("post_progression_survival", "OS")),
    ],
)
def test_a_time_and_an_event_of_one_endpoint_are_used(study, columns, outcome):
    assert len(cohort_of(study(columns, outcome=outcome)).samples) == COUNT


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("vital_status", TABLE["vital_status"]),
        ("DSS", PROGRESSED),
        ("PFI.time", TABLE["PFI.time"]),
        ("FollowUpMonths", AGES),
        ("age_at_death", AGES),
        ("months", (DAYS / 30.44).round(1)),
        ("x", np.log(DAYS).round(4)),
        ("x", np.where(DEAD, DAYS, "")),
        ("x", np.where(np.arange(COUNT) % 3, DAYS, 50)),
        ("flag", 1 - DEAD),
        ("state", np.where(DEAD, "gone", ["well", "well", "ill", "ill"] * 10)),
        ("tumour", ["With tumor", "With tumor", "Tumor free", "Tumor free"] * 10),
    ],
)
def test_a_covariate_that_restates_survival_is_refused(study, name, values):
    with pytest.raises(InputError, match=f"'{name}'.* restates the outcome.*Remove it"):
        cohort_of(study({name: values}, cohort=f'covariates = ["{name}"]'))


def test_strong_factors_that_are_known_beforehand_stay_covariates(study):
    columns = {"stage": np.where(DEAD, "IV", "I"), "grade": 1 + 2 * DEAD, "recurrence_score": AGES, "5-FU": PROGRESSED}
    columns |= {
        "baseline recurrence": PROGRESSED,
        "year_of_diagnosis": np.where(DEAD, 2020 - AGES // 9, 2020 - DAYS // 365),
    }
    cohort = cohort_of(study(columns, cohort=f"covariates = {list(columns)}"))
    assert cohort.samples.covariates.shape == (COUNT, len(columns))


@pytest.mark.parametrize(
    ("label", "name", "values"),
    [("msi", "score", AGES + 100 * DEAD), ("high_grade", "grade", 1 + np.arange(COUNT) % 4 // 2 + 2 * DEAD)],
)
def test_a_covariate_that_the_label_was_made_from_is_refused(study, label, name, values):
    with pytest.raises(InputError, match="restates the outcome"):
        cohort_of(study({label: DEAD, name: values}, cohort=f'covariates = "{name}"', outcome=f'label = "{label}"'))


def test_a_model_is_validated_on_its_own_endpoint_under_any_name_and_on_no_other(study, model):
    folder, width = model()
    with pytest.raises(InputError, match=r"predicts overall survival .* is progression-free survival"):
        coverslip.check(study(outcome=survival("PFI.time", "PFI"), width=width), model=folder)
    assert plan_validation(folder, study(width=width))[2] == []
    unnamed = study({"t": DAYS, "e": DEAD}, outcome=survival("t", "e"), width=width)
    assert "check that they are" in plan_validation(folder, unnamed)[2][0]


def test_a_model_of_overall_survival_is_not_validated_on_deaths_from_the_disease(study, model):
    folder, width = model(time="OS_DAYS", event="OS_STATUS")
    with pytest.raises(InputError, match="is disease-specific survival"):
        coverslip.check(study({"DSS": DEAD}, outcome=survival(event="DSS"), width=width), model=folder)


def test_a_model_that_took_its_months_for_days_is_validated_in_months(study, model):
    folder, width = model(time="months_from_day0")
    outcome = plan_validation(folder, study(width=width))[1].cohort.outcome
    np.testing.assert_allclose(outcome.time, DAYS / 30.4375)


def test_validation_keeps_only_the_stated_classes_of_the_models_own_label(study, model):
    folder, width = model("classes")
    labels = {"label": ["breast", "colon", "lung", "lung"] * 10}
    path = study(labels, outcome='label = "label"\nclasses = ["breast", "colon"]', width=width)
    assert plan_validation(folder, path)[1].cohort.outcome.labels.tolist() == [0, 1] * 10
    with pytest.raises(InputError, match='Set `label = "label"`'):
        plan_validation(
            folder, study(labels | {"guess": labels["label"][::-1]}, outcome='label = "guess"', width=width)
        )


def test_an_impossible_age_is_refused_by_every_command(study, model, caplog):
    folder, width = model()
    path = study({"age": [6191666667, *AGES[1:]], "sex": list("FFMM") * 10}, cohort='covariates = "age"', width=width)
    commands = [
        lambda: coverslip.check(path),
        lambda: coverslip.run(path),
        lambda: coverslip.validate(folder, path),
        lambda: coverslip.predict(folder, path.with_name("bags"), table=path.with_name("a.csv")),
    ]
    for command in commands:
        with pytest.raises(InputError, match=r"'6191666667' in row 2 of a\.csv, which cannot be an age"):
            command()
    assert "covariates" not in proposed(path)["cohort"]
    assert "'6191666667' in row 2" in caplog.text


@pytest.mark.parametrize("age", [615, 999, 0])
def test_an_age_that_a_study_would_doubt_is_refused_for_a_saved_model_too(study, model, age):
    folder, width = model()
    with pytest.raises(InputError, match=f"'{age}' in row 2"):
        plan_validation(folder, study({"age": [age, *AGES[1:]]}, width=width))


def test_a_model_that_was_trained_with_ptis_as_t1_keeps_that_rank_and_says_so(study, model):
    def with_stage(manifest):
        manifest["covariates"][0] = {"name": "pT", "kind": "stage", "levels": []}

    folder, width = model(change=with_stage)
    _, plan, cautions = plan_validation(folder, study({"pT": ["pTis", "pT2"] * 20}, width=width))
    assert plan.cohort.samples.covariates[:2, 0].tolist() == [1, 2]
    assert "Train it again" in cautions[0]


def test_a_saved_model_keeps_its_units_and_stage_ranks_in_a_format_of_their_own(tmp_path):
    codings = [Coding("size", "number", unit="cm"), Coding("pT", "stage"), Coding("old", "stage", stage_ranks=1)]
    dataclasses.replace(SavedModel.load(STORED / "survival"), codings=codings).save(tmp_path)
    assert SavedModel.load(tmp_path).codings == codings
    assert json.loads((tmp_path / "model.json").read_text())["format"] == 2


@pytest.mark.parametrize(
    ("time", "hints"),
    [("months_from_day0", ['"months_from_day0"', '"months"']), ("RFS_months", ['"days"', '"days"'])],
)
def test_the_time_that_init_hints_at_suits_the_event_and_has_its_own_unit(study, time, hints):
    path = study()
    write_table(path.with_name("a.csv"), {"case": CASES, time: DAYS / 30, "vital_status": TABLE["vital_status"]})
    proposed(path)
    written = path.with_name("new.toml").read_text(encoding="utf-8")
    assert f"# time = {hints[0]}" in written
    assert f"# time_unit = {hints[1]}" in written


def test_a_measurement_is_no_label_but_numbered_classes_are(study):
    path = study(outcome='label = "age"')
    for command in (lambda: coverslip.check(path), lambda: proposed(path, label="age")):
        with pytest.raises(InputError, match="a measurement and not a class"):
            command()
    numbered = study({"origin": np.arange(COUNT) % 12}, outcome='label = "origin"')
    assert len(plan_study(numbered, scan=False, folds=False).cohort.outcome.target.classes) == 12


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["G1", "G2", "G3", "GX"], ("G1", "G2", "G3")),
        (["pN0", "pN1", "pNX", "Not assessed"], ("pN0", "pN1")),
        (["X", "Y", "X", "Y"], ("X", "Y")),
        (["wild-type", "overexpression", "null", "NULL"], ("null", "overexpression", "wild-type")),
        (["MSI", "MSS", "NULL", "NA"], ("MSI", "MSS")),
        (["None", "Focal", "Extensive", ""], ("Extensive", "Focal", "None")),
    ],
)
def test_only_true_labels_become_classes(study, labels, classes):
    path = study({"y": labels * 10}, outcome='label = "y"')
    assert cohort_of(path).outcome.target.classes == classes
    assert "classes" not in proposed(path, label="y")["outcome"]


@pytest.mark.parametrize("labels", [["wt", "mutant", "null"], ["AD", "SQ", "NA"], ["0", "1", "None"]])
def test_a_label_that_may_be_missing_is_settled_by_listing_the_classes(study, labels):
    columns = {"y": (labels * 14)[:COUNT]}
    with pytest.raises(InputError, match=f"'{labels[2]}' may be a class.*`classes = "):
        cohort_of(study(columns, outcome='label = "y"'))
    for classes in (labels, labels[:2]):
        cohort = cohort_of(study(columns, outcome=f'label = "y"\nclasses = {classes}'))
        assert set(cohort.outcome.target.classes) == set(classes)


@pytest.mark.parametrize(
    ("name", "unit"),
    [
        ("months_from_day0", "months"),
        ("Years since birthday", "years"),
        ("day_1_to_death_weeks", "weeks"),
        ("days_from_year_of_diagnosis", "days"),
        ("OSMONTHS", "months"),
        ("os_yrs", "years"),
        ("os_5_yr", None),
        ("time_from_day0", None),
        ("os_5year", None),
    ],
)
def test_the_unit_of_a_time_is_not_taken_from_its_origin(name, unit):
    assert time_unit_in(name) == unit


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (
            {"dss_censorship": DEAD, "dss_survival_days": DAYS, "os_censorship": DEAD, "os_survival_days": DAYS},
            {"time": "os_survival_days", "event": "os_censorship", "event_value": "0"},
        ),
        (
            {"pfs_censorship": DEAD, "pfs_survival_days": DAYS},
            {"time": "pfs_survival_days", "event": "pfs_censorship", "event_value": "0"},
        ),
        ({"days_os": DAYS, "event_os": DEAD}, {"time": "days_os", "event": "event_os", "event_value": "1"}),
        (
            {"Overall survival, days": DAYS, "Survival status (1, dead; 0, alive)": DEAD},
            {"time": "Overall survival, days", "event": "Survival status (1, dead; 0, alive)", "event_value": "1"},
        ),
        (
            {
                "Vital Status": TABLE["vital_status"],
                "Collection To Last Contact Days": DAYS - 9,
                "Path Diag To Last Contact Days": DAYS,
                "Path Diag To Death Days": np.where(DEAD, DAYS, ""),
            },
            {
                "time": "Path Diag To Death Days",
                "censored_time": "Path Diag To Last Contact Days",
                "event": "Vital Status",
                "event_value": "Dead",
            },
        ),
    ],
)
def test_init_finds_the_time_that_goes_with_the_event(study, columns, expected):
    path = study()
    write_table(path.with_name("a.csv"), {"case": CASES} | columns)
    assert proposed(path)["outcome"] == expected | {"time_unit": "days"}


def test_redacted_patients_are_left_out_with_a_note_unless_where_keeps_them(study):
    columns = {"Redaction": ["Redacted", *[""] * (COUNT - 1)]}
    checked = coverslip.check(study(columns))
    assert reasons(checked) == {"E00": "TCGA has redacted their data"}
    assert '1 patient(s) whom TCGA has redacted are left out. To keep them, set `Redaction = ["Redacted", ""]`' in str(
        checked
    )
    kept = coverslip.check(study(columns, cohort='where.Redaction = ["Redacted", ""]'))
    assert not kept.excluded
    assert "1 patient(s) whom TCGA has redacted are used" in str(kept)


@pytest.mark.parametrize("barcode_column", ["case", "file"])
def test_the_hospital_is_read_from_tcga_barcodes(study, barcode_column):
    sites = np.repeat(["05", "A7", "NA", "3Z", "BH"], 8)
    files = [*(f"TCGA-{site}-{index:04}" for index, site in enumerate(sites[:-1])), "other"]
    keys = 'hospital = "TCGA site"\nslide = "file"'
    plan = plan_study(study({"file": files, barcode_column: files}, cohort=keys, files=files), scan=False)
    hospitals = np.char.upper(hospitals_of(plan))
    assert sorted(hospitals) == sorted(sites[:-1])
    assert [len(set(hospitals[fold.scored])) for fold in plan.splits[:-1]] == [1] * 5
    assert list(reasons(plan.cohort).values()) == ["there is no TCGA barcode to give the hospital"]


def test_tcga_sites_need_barcodes(study):
    with pytest.raises(InputError, match="no patient or slide is named so"):
        coverslip.check(study(cohort='hospital = "TCGA site"'))


def test_exclusions_of_one_cause_form_one_group(study):
    times = np.where(np.arange(COUNT) < 4, -DAYS, DAYS)
    files = [*CASES[:30], "E-30", "E-31", "stray"]
    checked = coverslip.check(study({"OS.time": times, "file": CASES}, cohort='slide = "file"', files=files))
    assert {group: len(ids) for group, ids in by_reason(checked.excluded).items()} == {
        ("slide", "the table lists it, but there is no such file"): 10,
        ("patient", "they have no usable slide"): 10,
        ("patient", "OS.time is negative"): 4,
        ("slide", "its patient is excluded: OS.time is negative"): 4,
        ("slide", "no row of the cohort has it in file"): 3,
    }


def test_reasons_that_all_differ_do_not_flood_a_summary():
    groups = by_reason(Exclusion("slide", f"S{index}", f"it is a copy of T{index}") for index in range(100))
    assert len(groups) == 13
    assert groups["slide", "of other reasons"][-1] == "S99 (it is a copy of T99)"


@pytest.mark.parametrize("slide", ["", 'slide = "file"'])
def test_a_slide_that_where_drops_is_said_to_be(study, slide):
    path = study({"file": CASES}, cohort=f'where.site.exclude = "A"\n{slide}', files=[*CASES, "stray"])
    slides = reasons(cohort_of(path), "slide")
    assert "`where`" not in slides.pop("stray")
    assert sorted(slides) == CASES[::5]
    assert all(reason.endswith("`where` wants site to be other than A") for reason in slides.values())
