"""What a rerun keeps, replaces and refuses."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import h5py
import numpy as np
import pandas as pd
import pytest
from clusters import wait_for
from cohorts import make_cohort, training_of, write_study

import coverslip
from coverslip.evaluation.fitting import FitUnit
from coverslip.learners.learner import _MODULES, Model
from coverslip.store import versions
from coverslip.store.atomic import write_text
from coverslip.store.folder_record import RUN, FolderRecord, StatedOutcome
from coverslip.store.ledger import LEDGER, files_under
from coverslip.store.ownership import require_available
from coverslip.store.results_folder import claimed
from coverslip.viewer.site import Site

FOLDS = "[validation]\nfolds = 2"


def make_cohort_with_coordinates(folder, prefix, seed):
    make_cohort(folder, 30, seed=seed)
    table = folder / "clinical.csv"
    table.write_text(table.read_text().replace("P0", f"{prefix}0"))
    for bag in list(folder.glob("bags/*")):
        with h5py.File(bag, "r+") as file:
            file["coords"] = [(256 * tile, 0) for tile in range(len(file["features"]))]
        bag.rename(bag.with_name(bag.name.replace("P0", f"{prefix}0")))


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A finished study, whose `out` also holds a validation of its model on another cohort."""
    folder = tmp_path_factory.mktemp("original")
    make_cohort_with_coordinates(folder, "P", seed=0)
    results = coverslip.run(write_study(folder, rest=FOLDS))
    make_cohort_with_coordinates(folder / "other", "E", seed=1)
    external = write_study(folder / "other")
    external.write_text(external.read_text().replace('"out"', '"../out"'))
    coverslip.validate(results.out / "model", external)
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / original.name)


def contents_of(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files_under(folder)}


def dates_of(folder):
    return {path: path.stat().st_mtime_ns for path in files_under(folder)}


def remove_ledgers(folder):
    for ledger in list(folder.rglob(LEDGER)):
        shutil.rmtree(ledger)


def stop(*_, **__):
    raise KeyboardInterrupt


def test_an_unchanged_study_redoes_nothing_and_moves_nothing(folder):
    out = folder / "out"
    before = contents_of(out)
    dates = dates_of(out / "fits") | dates_of(out / "maps")
    coverslip.run(folder / "study.toml")
    assert contents_of(out) == before
    assert dates_of(out / "fits") | dates_of(out / "maps") == dates


@pytest.mark.parametrize("has_ledger", [True, False])
def test_another_outcome_is_refused_the_same_out(folder, has_ledger):
    if not has_ledger:
        remove_ledgers(folder)
    before = contents_of(folder / "out")
    study = write_study(folder, outcome='label = "sex"', rest=FOLDS)
    for command in (coverslip.check, coverslip.run):
        with pytest.raises(coverslip.InputError, match=r"holds a study of days and status \(the event Dead\)"):
            command(study)
    assert contents_of(folder / "out") == before


SURVIVAL = {"time": "OS.time", "event": "OS", "event_value": ["Dead of disease"]}
GRADE = {"label": "grade", "event_value": []}


@pytest.mark.parametrize(
    ("keys", "classes", "edit", "new_classes", "is_same"),
    [
        (SURVIVAL, [], {"time": "os.time", "horizons": [365], "time_unit": "days"}, [], True),
        (SURVIVAL, [], {"censored_time": "last_contact"}, [], True),
        (SURVIVAL, [], {"time": "PFI.time", "event": "PFI"}, [], False),
        (SURVIVAL, [], {"event_value": ["Dead of disease", "Dead of other causes"]}, [], False),
        (GRADE, ["G1", "G2", "G3"], {"coverage": 0.8}, ["G1", "G3"], True),
        (GRADE, ["G1", "G2"], {}, ["MSI", "MSS"], False),
        (GRADE, ["high", "low"], {"label": "budding"}, ["high", "low"], False),
    ],
)
def test_an_edit_is_told_from_another_outcome(keys, classes, edit, new_classes, is_same):
    assert StatedOutcome.of(keys, classes).is_same_as(StatedOutcome.of(keys | edit, new_classes)) == is_same


def test_a_folder_whose_results_were_removed_is_free_for_another_outcome(folder):
    for path in list(files_under(folder / "out")):
        path.unlink()
    assert coverslip.check(write_study(folder, outcome='label = "sex"', rest=FOLDS)).facts


def test_a_rerun_leaves_nothing_of_the_old_model_and_loses_nothing_of_the_users(folder, caplog):
    out = folder / "out"
    validation = contents_of(out / "validation")
    (out / "report.html").write_text("my annotated report")
    (out / "figures" / "panel.ai").write_text("my figure")
    (out / "model" / "notes.txt").write_text("my notes")
    (folder / "bags" / "P000.h5").unlink()
    coverslip.run(folder / "study.toml")
    assert not (out / "validation").exists()
    assert sorted(path.stem for path in out.glob("maps/models/*")) == [f"P{index:03}" for index in range(1, 30)]
    assert (out / "figures" / "panel.ai").read_text() == "my figure"
    assert (out / "model" / "notes.txt").read_text() == "my notes"
    (batch,) = out.glob("moved-aside/[!.]*")
    moved = {f"validation/{name}": content for name, content in validation.items()}
    assert contents_of(batch) == moved | {"report.html": b"my annotated report"}
    assert "moved aside" in caplog.text


def test_results_with_no_ledger_are_recognised_and_moved_aside_whole(folder):
    out = folder / "out"
    remove_ledgers(folder)
    with (out / "metrics.csv").open("a") as file:
        file.write("my,own,row\n")
    before = contents_of(out)
    coverslip.run(write_study(folder, top="seed = 1", rest=FOLDS))
    assert set(before.values()) <= set(contents_of(out).values())
    assert "my,own,row" not in (out / "metrics.csv").read_text()
    assert not (out / "validation").exists()
    moved = contents_of(out / "moved-aside")
    coverslip.run(write_study(folder, top="seed = 2", rest=FOLDS))
    assert contents_of(out / "moved-aside") == moved


def test_a_cohort_with_no_patient_in_common_moves_the_earlier_study_aside(folder):
    out = folder / "out"
    results = {name: content for name, content in contents_of(out).items() if not name.startswith("fits/")}
    coverslip.run(folder / "other" / "study.toml")
    (batch,) = out.glob("moved-aside/[!.]*")
    assert contents_of(batch) == results


def test_a_validation_goes_aside_with_its_model_even_if_the_run_was_deleted_by_hand(folder):
    out = folder / "out"
    for path in list(files_under(out)):
        if "validation" not in path.relative_to(out).parts:
            path.unlink()
    coverslip.run(write_study(folder, top="seed = 1", rest=FOLDS))
    assert not (out / "validation").exists()
    assert any(out.glob("moved-aside/*/validation/report.html"))


def test_a_second_command_waits_for_the_first_and_then_sees_its_results(tmp_path, caplog):
    def claim(label):
        record = FolderRecord(RUN, StatedOutcome([label], [], ["a", "b"]))
        return claimed(tmp_path, RUN, partial(require_available, tmp_path, record)), record

    def second_study():
        with claim("grade")[0]:
            pass

    first_claim, first_record = claim("subtype")
    with ThreadPoolExecutor() as pool:
        with first_claim as results:
            second = pool.submit(second_study)
            wait_for(lambda: "Waiting for another command" in caplog.text)
            with results.publishing(first_record):
                write_text(tmp_path / "report.html", "the first study")
        with pytest.raises(coverslip.InputError, match="holds a study of subtype"):
            second.result()


def test_a_rerun_that_stops_in_training_leaves_the_old_results_whole(folder, monkeypatch):
    before = contents_of(folder / "out")
    monkeypatch.setattr("coverslip.study.run.fit_study", stop)
    with pytest.raises(KeyboardInterrupt):
        coverslip.run(write_study(folder, top="seed = 1", rest=FOLDS))
    assert contents_of(folder / "out") == before


def test_a_rerun_that_stops_while_writing_is_marked_and_no_command_trusts_it(folder, monkeypatch):
    out = folder / "out"
    study = write_study(folder, top="seed = 1", rest=FOLDS)
    with monkeypatch.context() as patch:
        patch.setattr("coverslip.study.modelling.write_heat_maps", stop)
        with pytest.raises(KeyboardInterrupt):
            coverslip.run(study)
    assert "unfinished" in (out / "UNFINISHED.txt").read_text()
    assert not (out / "report.html").exists()
    readers = [
        lambda: coverslip.compare([out]),
        lambda: Site(out),
        lambda: coverslip.export(out, folder / "exported"),
        lambda: coverslip.predict(out, folder / "bags"),
        lambda: coverslip.predict(out / "model", folder / "bags"),
    ]
    for read in readers:
        with pytest.raises(coverslip.InputError, match="unfinished"):
            read()
    coverslip.run(study)
    assert not (out / "UNFINISHED.txt").exists()
    for read in readers:
        read()


def test_an_open_viewer_never_joins_old_risks_to_new_maps(folder):
    site = Site(folder / "out")
    old_page = json.loads(site.get("study")[1])
    old_slide = f"editions/{old_page['edition']}/slides/0"
    site.get(old_slide)
    results = coverslip.run(write_study(folder, top="seed = 1", rest=FOLDS))
    with pytest.raises(coverslip.InputError, match="Reload"):
        site.get(old_slide)
    new_page = json.loads(site.get("study")[1])
    risk = results.predictions.query("model == 'slides' and patient == 'P000'")["risk"].item()
    assert new_page["slides"][0]["prediction"]["risk"] == pytest.approx(risk)
    site.get(f"editions/{new_page['edition']}/slides/0")
    with pytest.raises(coverslip.InputError, match="Reload"):  # The old page may still be open in another tab.
        site.get(old_slide)


def test_a_steps_version_redoes_that_step_alone(folder, monkeypatch):
    out = folder / "out"
    fits = dates_of(out / "fits")
    maps = dates_of(out / "maps")
    monkeypatch.setattr(versions, "HEAT_MAPS", versions.HEAT_MAPS + 1)
    coverslip.run(folder / "study.toml")
    assert dates_of(out / "fits") == fits
    assert not dates_of(out / "maps").items() & maps.items()


def test_a_fit_is_keyed_by_its_own_learners_version(tmp_path, monkeypatch):
    samples, outcome = make_cohort(tmp_path, 20)

    def paths():
        models = [Model(kind, kind, "bags") for kind in ("hotspot", "abmil")]
        return np.array([FitUnit(model, training_of(samples, outcome), samples).path for model in models])

    before = paths()
    monkeypatch.setitem(versions.LEARNERS, "abmil", versions.LEARNERS["abmil"] + 1)
    assert (paths() == before).tolist() == [True, False]
    assert versions.LEARNERS.keys() == _MODULES.keys()


def test_compare_names_its_metric_and_both_spreads_and_averages_only_like_with_like(tmp_path):
    runs = {"seed-0": ("c_index", [0.6, 0.7]), "seed-1": ("c_index", [0.7, 0.8]), "grade": ("auc", [0.9, 1.0])}
    for name, (metric, values) in runs.items():
        (tmp_path / name).mkdir()
        pd.DataFrame({"model": "slides", "metric": metric, "value": values}).to_csv(tmp_path / name / "folds.csv")
    table = coverslip.compare([tmp_path / name for name in runs]).set_index("metric")
    assert table.loc["c_index", ["seed-0", "grade", "average"]].tolist() == ["0.650 ± 0.071", "", "0.700 ± 0.071"]
    assert table.loc["c_index", "sd_between_runs"] == f"{np.std([0.65, 0.75], ddof=1):.3f}"
    assert table.loc["auc", ["grade", "average"]].tolist() == ["0.950 ± 0.071", ""]
    assert set(table["cells"]) == {"mean ± SD between folds"}
