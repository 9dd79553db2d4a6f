"""The scale at which `predict` reads slides, where the model's study overruled their headers."""

from types import SimpleNamespace

import pytest
from cohorts import write_table
from images import tissue, write_aperio

from coverslip.cohort.clinical import Clinical
from coverslip.study.applying.inputs import gather, stated_scale

WRONG_MPP = 1.0
TRUE_MPP = 0.5


def scale_in_prediction(folder, name, trained, with_table=True):
    """Return the scale of a slide whose header is wrong. The table's column `scale` corrects only slide `a`."""
    cohort = trained | {"slide_pattern": None}
    saved = SimpleNamespace(about={"cohort": cohort, "features": {"tiny": {"settings": {}}}})
    write_table(folder / "table.csv", {"case": ["a", "b"], "scale": [TRUE_MPP, None]})
    clinical = Clinical([folder / "table.csv"], ["case"], {}) if with_table else None
    path = write_aperio(folder / f"{name}.svs", tissue(side_um=130), mpp=WRONG_MPP)
    (slide,) = gather(saved, [path], clinical, None, *stated_scale(saved, clinical, None, False)).slides
    return slide.mpp


@pytest.mark.parametrize(("name", "mpp"), [("a", TRUE_MPP), ("b", WRONG_MPP)])
def test_a_column_overrules_the_headers_that_it_has_values_for_as_in_training(tmp_path, caplog, name, mpp):
    assert scale_in_prediction(tmp_path, name, {"mpp": "scale", "overrule_mpp": True}) == mpp
    assert "--overrule-mpp" not in caplog.text


def test_a_model_that_does_not_record_overruling_believes_headers(tmp_path):
    assert scale_in_prediction(tmp_path, "a", {"mpp": "scale"}) == WRONG_MPP


def test_a_single_number_does_not_carry_over_and_the_user_is_told(tmp_path, caplog):
    assert scale_in_prediction(tmp_path, "a", {"mpp": TRUE_MPP, "overrule_mpp": True}, with_table=False) == WRONG_MPP
    assert "pass --slide-mpp with --overrule-mpp" in caplog.text
