"""No key is ignored in silence, and no advice points to one that would be."""

import re
from pathlib import Path

import pytest
from cohorts import make_cohort, write_study

import coverslip
from coverslip import InputError
from coverslip.study.file.reading import read_study
from coverslip.study.file.unused_keys import ignored_key_cautions

FEATURES = 'features = { bags = "bags" }'
SLIDES = 'slides = "slides"'


@pytest.fixture
def read(tmp_path):
    def read(cohort, rest, top=""):
        path = write_study(tmp_path, top=top, cohort=cohort, outcome='label = "origin"', rest=rest)
        return ignored_key_cautions(read_study(path))

    return read


@pytest.mark.parametrize(
    ("cohort", "key", "unused_with", "used_with"),
    [
        (FEATURES, "[training]\nlearning_rate = 0.01", "", 'heads = "abmil"'),
        (SLIDES, "[training]\nepochs = 3", "densenet = true", 'heads = ["hotspot", "max"]'),
        (f'{FEATURES}\ncovariates = "age"', "[training]\nguided = true", 'heads = "abmil"', ""),
        (SLIDES, "[handcrafted]\nrepeats = 5", "", "handcrafted = true"),
        (SLIDES, "[densenet]\nlearning_rate = 0.01", "", "densenet = true"),
        (SLIDES, "[pathomics]\ncell_filter = true", "pathomics = false", ""),
        (SLIDES, "[tiles]\nmpp = 1.0", "encoders = []", 'encoders = "uni"'),
        (f"{SLIDES}\n{FEATURES}", '[tiles]\ntissue = "clam"', 'encoders = "bags"\npathomics = false', ""),
        (SLIDES, 'heads = "abmil"', "encoders = []", ""),
        (SLIDES, "handcrafted = true", "pathomics = false", ""),
        (SLIDES, 'weights = { uni = "folder" }', "", 'encoders = "resnet50+UNI"'),
    ],
)
def test_a_key_is_pointed_out_until_a_model_reads_it(read, cohort, key, unused_with, used_with):
    name = key.splitlines()[-1].split()[0]
    (caution,) = read(cohort, f"[models]\n{unused_with}\n{key}")
    assert re.match(rf"`{name}` under \[\w+\] does nothing: .*Remove it", caution)
    assert read(cohort, f"[models]\n{unused_with}") == []
    assert read(cohort, f"[models]\n{used_with}\n{key}") == []


def test_a_presets_keys_and_a_step_that_is_turned_off_are_let_pass(read):
    assert read(FEATURES, '[models]\nencoders = "bags"', top='preset = "survival-paper"') == []
    assert read(SLIDES, "[models]\nhandcrafted = false", top='preset = "origin-paper"') == []
    assert read(FEATURES, "[training]\nguided = false\nmemory_gb = 1") == []


def test_check_the_log_and_the_report_all_say_that_a_key_does_nothing(tmp_path, caplog):
    make_cohort(tmp_path, 24)
    study = write_study(tmp_path, rest="[training]\nlearning_rate = 0.1\n[validation]\nfolds = 2")
    expected = "`learning_rate` under [training] does nothing"
    assert expected in str(coverslip.check(study))
    assert expected in coverslip.run(study).report.read_text(encoding="utf-8")
    assert expected in caplog.text


@pytest.mark.parametrize(
    ("rest", "advice"),
    [
        ("[validation]\nrepeats = 5", "No model of this study has such a setting. Remove it."),
        ("[validation]\nrepeats = 5\n[outcomes]", "No model of this study has such a setting. Remove it."),
        ("[validation]\nrepeats = 5\n[models]\nhandcrafted = true", "It belongs under [handcrafted]."),
        ("[models]\nlearning_rate = 0.1", "No model of this study has such a setting. Remove it."),
        ('[models]\nlearning_rate = 0.1\nheads = "abmil"', "It belongs under [training]."),
        ("[models]\nlearning_rate = 0.1\ndensenet = true", "It belongs under [densenet]."),
        ("[models]\nfolds = 3", "It belongs under [validation]."),
        ("[training]\nepoch = 3", "Known keys: memory_gb"),
        ('[training]\nepoch = 3\n[models]\nheads = "max"', "Did you mean 'epochs'?"),
    ],
)
def test_advice_on_an_unknown_key_names_only_keys_that_would_take_effect(read, rest, advice):
    with pytest.raises(InputError) as refusal:
        read(SLIDES, rest)
    assert f"is not a known key. {advice}" in str(refusal.value)


@pytest.mark.parametrize("path", sorted(Path(__file__).parents[2].glob("examples/*.toml")), ids=lambda path: path.name)
def test_every_key_of_the_examples_takes_effect(path):
    assert ignored_key_cautions(read_study(path)) == []
