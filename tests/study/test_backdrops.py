"""Slides that a study of ready-made features names only to draw on."""

import pandas as pd
import pytest
from cohorts import make_cohort, write_study
from images import tissue, write_aperio

import coverslip
from coverslip.study.planning.plan import plan_study

COHORT = 'features = { bags = "bags" }\nslides = "slides"\nmpp = "scale"\noverrule_mpp = true'
MODELS = '[models]\nencoders = ["bags"]\npathomics = false'


def test_they_take_their_scale_from_the_table_and_cost_no_patient(tmp_path):
    make_cohort(tmp_path, 24)
    pd.read_csv(tmp_path / "clinical.csv").assign(scale=0.25).to_csv(tmp_path / "clinical.csv", index=False)
    write_aperio(tmp_path / "slides" / "P000.svs", tissue(side_um=160), mpp=0.5)
    plan = plan_study(write_study(tmp_path, cohort=COHORT, rest=MODELS), scan=False)
    assert [(file.name, file.mpp) for file in plan.inventory.backdrops] == [("P000", 0.25)]
    assert len(plan.cohort.samples) == 24


def test_a_missing_folder_of_them_fails_in_check_and_not_after_training(tmp_path):
    make_cohort(tmp_path, 24)
    with pytest.raises(coverslip.InputError, match="slides does not exist"):
        coverslip.check(write_study(tmp_path, cohort=COHORT, rest=MODELS))
