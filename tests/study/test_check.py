import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cohorts import make_cohort, write_bag, write_study, write_table

import coverslip
from coverslip import InputError
from coverslip.cli import main
from coverslip.learners.learner import PAPER_HEADS
from coverslip.simulation.studies import simulate_origin_cohort
from coverslip.study.file.reading import read_study
from coverslip.study.planning.plan import models_of, plan_study

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def folder(tmp_path):
    make_cohort(tmp_path, 30)
    return tmp_path


def with_bags(folder, names):
    for index, name in enumerate(names):
        write_bag(folder / "bags" / f"{name}.h5", np.full((2, 3), index))


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"rest": "[models]\nhead = ['abmil']"}, "`head` under [models] is not a known key. Did you mean 'heads'?"),
        ({"rest": "[models]\nheads = ['abmill']"}, "Did you mean 'abmil'?"),
        ({"rest": "[validaton]"}, "Did you mean 'validation'?"),
        ({"outcome": "seed = 1"}, "It belongs at the top"),
        ({"rest": "[validation]\nfolds = 1"}, "`folds` under [validation] is 1"),
        ({"rest": "[models]\nencoders = ['bag']"}, "Did you mean 'bags'?"),
        ({"rest": "[validation]\nholdout = { column = 'site', value = 'Z' }"}, "No patient has 'site' equal to Z"),
        ({"cohort": ""}, "it needs `slides`"),
        ({"cohort": "features = { bags = 'bags' }\ncovariates = ['agee']"}, "Did you mean 'age'?"),
        ({"cohort": "features = { bags = 'bags' }\ncovariates = ['days']"}, "part of the outcome"),
        ({"cohort": "features = { bags = 'bags' }\nhospital = 'sex'"}, "5 folds need 5 hospitals"),
        ({"cohort": "features = { bags = 'nowhere' }"}, "does not exist"),
        (
            {"cohort": "features = { bags = 'bags' }\nwhere = { age = { mn = 1 } }"},
            "[cohort.where.age] is not a known key. Did you mean 'min'?",
        ),
        ({"cohort": "features = { bags = 'bags' }\nwhere = { age = [] }"}, "`where.age` under [cohort]: it needs"),
        ({"cohort": 'features = { bags = "data\\new" }'}, "Write / instead"),
        ({"outcome": "start_date = 'a'"}, "`time` is for lengths of time, and `start_date` is for dates"),
        ({"outcome": "censored_value = 'dead'"}, "in both"),
        ({"top": "note = " + "[" * 5000}, "not valid TOML"),
        ({"top": "#" * 1_000_000}, "over 1 MB"),
        ({"top": "seed = "}, "not valid TOML"),
    ],
)
def test_a_bad_study_is_refused_with_its_cause_before_any_work(folder, capsys, parts, message):
    assert main(["run", str(write_study(folder, **parts))]) == 2
    assert message in capsys.readouterr().err
    assert not (folder / "out").exists()


def test_one_file_under_two_patients_serves_neither_and_mixed_widths_are_refused(folder):
    shutil.copy(folder / "bags" / "P000.h5", folder / "bags" / "P001.h5")
    shutil.copy(folder / "bags" / "P002.h5", folder / "bags" / "P002 copy.h5")
    excluded = coverslip.check(write_study(folder)).excluded
    assert {own.id for own in excluded if own.kind == "slide"} == {"P000", "P001", "P002 copy"}
    write_bag(folder / "bags" / "P005.h5", np.ones((2, 7)))
    with pytest.raises(InputError, match="differ in width"):
        coverslip.check(folder / "study.toml")


def test_tcga_slides_of_mixed_kinds_need_a_pattern_and_tcga_pretraining_is_flagged(tmp_path):
    cases = [f"TCGA-AA-{number:04}" for number in range(20)]
    write_table(tmp_path / "clinical.csv", {"case": cases, "days": range(1, 21), "status": ["Dead", "Alive"] * 10})
    with_bags(tmp_path, [f"{case}-{kind}.UUID" for case in cases for kind in ("01Z-00-DX1", "11A-01-TS1")])
    with pytest.raises(InputError, match="20 diagnostic, 20 normal"):
        coverslip.check(write_study(tmp_path))
    found = coverslip.check(write_study(tmp_path, cohort='features = { phikon = "bags" }\nslide_pattern = "*-DX1.*"'))
    assert found.facts["Slides"].startswith("20 used, 20 excluded")
    assert "phikon was pretrained on TCGA" in found.cautions[0]


@pytest.mark.parametrize(
    ("name", "rate", "decay", "patience"), [("blca", 2e-4, 1e-3, 10), ("luad", 1e-4, 5e-4, 5), ("brca", 5e-5, 5e-4, 10)]
)
def test_the_examples_hold_the_papers_grid_and_settings(name, rate, decay, patience):
    study = read_study(EXAMPLES / f"{name}.toml")
    assert (study.training.learning_rate, study.training.weight_decay, study.training.patience) == (
        rate,
        decay,
        patience,
    )
    assert sum(model.kind in PAPER_HEADS for model in models_of(study)) == 7 * 4
    assert (study.tiles.mpp, study.tiles.tissue) == (1.0, "clam")


@pytest.mark.parametrize(("name", "label"), [("origin", "origin"), ("primary-or-metastasis", "site")])
def test_the_origin_examples_read_the_table_that_the_manual_describes(tmp_path, name, label):
    simulate_origin_cohort(tmp_path, 15)
    (tmp_path / "clinical.csv").rename(tmp_path / "origin.csv")
    (tmp_path / "planted").rename(tmp_path / "tumour")
    shutil.copytree(tmp_path / "slides", tmp_path / "slides" / "origin")
    plan = plan_study(shutil.copy(EXAMPLES / f"{name}.toml", tmp_path), scan=False)
    assert plan.study.outcome.label == label
    assert (len(plan.splits[-1].train), len(plan.splits[-1].scored)) == (20, 5 * (name == "origin"))


def test_a_bag_far_larger_than_the_rest_is_pointed_out(tmp_path):
    make_cohort(tmp_path, 20, width=4)
    write_bag(tmp_path / "bags" / "P003.h5", np.ones((60_000, 4)))
    assert "P003 (60,000)" in str(coverslip.check(write_study(tmp_path)))


def test_the_brca_example_reads_the_tcga_workbook_and_a_gdc_download(real_data, tmp_path):
    names = pd.read_csv(real_data / "tables" / "gdc_manifest.tsv", sep="\t")["filename"].str.removesuffix(".svs")
    with_bags(tmp_path, names)
    text = (EXAMPLES / "brca.toml").read_text().replace('preset = "survival-paper"', "")
    (tmp_path / "study.toml").write_text(text.replace('slides = "slides/brca"', 'features = { bags = "bags" }'))
    shutil.copy(real_data / "tables" / tomllib.loads(text)["cohort"]["table"], tmp_path)
    assert 1055 <= len(plan_study(tmp_path / "study.toml", scan=False).cohort.samples) <= 1061


@pytest.mark.parametrize(
    ("table", "splits", "fault"),
    [
        ("BLCA_processed.csv", "splits_blca", None),
        ("faulty/BRCA_df.csv", None, "914 of the 914 censored patients have a time of 0"),
        ("BRCA_processed.csv", "faulty/splits_brca", r"39 id\(s\) are not in the table"),
    ],
)
def test_the_communitys_files_are_used_and_the_papers_faulty_ones_refused(real_data, tmp_path, table, splits, fault):
    table = real_data / "tables" / table
    with_bags(tmp_path, pd.read_csv(table)["slide_id"].str.removesuffix(".svs"))
    study = coverslip.init(table, features=tmp_path / "bags", out=tmp_path)
    study.write_text(study.read_text() + (f"splits = '{(real_data / 'tables' / splits).absolute()}'" if splits else ""))
    if fault:
        with pytest.raises(InputError, match=fault):
            coverslip.check(study)
    else:
        assert "from your files" in coverslip.check(study).facts["Folds"]


def test_help_and_check_import_no_heavy_library(folder):
    script = "import sys, coverslip.cli as c; c.parser(); assert 'numpy' not in sys.modules; c.main(sys.argv[1:]); "
    script += "assert not {'torch', 'openvino', 'matplotlib', 'pandas', 'numba'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script, "check", write_study(folder)], check=True)
