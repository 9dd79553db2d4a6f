"""Kills, full disks, shared stores and file systems without locks."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from clusters import has_ended, results_in, wait_for, write_small_study
from units import crash_on_p1, die_once, lapse_once

import coverslip
from coverslip.runtime import hardware
from coverslip.runtime.workers import Seat, Workers
from coverslip.store.atomic import creating_folder, sweep, taking_turns, write_text

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these use Linux's signals and limits")


@pytest.fixture(scope="module")
def finished(tmp_path_factory, tiny_encoder):
    folder = tmp_path_factory.mktemp("finished")
    coverslip.run(write_small_study(folder, tiny_encoder, 8))
    return folder


@pytest.fixture
def study(finished, tmp_path):
    shutil.copytree(finished, tmp_path, ignore=shutil.ignore_patterns("out"), dirs_exist_ok=True)
    return tmp_path / "study.toml"


def start(*arguments, before=()):
    command = [*before, sys.executable, "-m", "coverslip", *map(str, arguments)]
    return psutil.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True, start_new_session=True)


def dates(folder):
    return {path: path.stat().st_mtime_ns for path in folder.glob("out/store/features/*/P*.h5")}


def test_a_run_that_is_killed_or_interrupted_resumes_to_the_same_results(finished, study, tmp_path):
    kept = {}
    moments = {"store/tissue/*/P*": signal.SIGKILL, "store/features/*/P*": signal.SIGINT, "fits/[!.]*": signal.SIGKILL}
    for pattern, how in moments.items():
        process = start("run", study)
        wait_for(lambda pattern=pattern: list(tmp_path.glob(f"out/{pattern}")))
        workers = process.children()
        (os.killpg if how == signal.SIGINT else os.kill)(process.pid, how)
        assert "Traceback" not in process.communicate()[1]
        assert process.returncode == (130 if how == signal.SIGINT else -how)
        wait_for(lambda workers=workers: all(has_ended(worker.pid) for worker in workers))
        kept = dates(tmp_path) | kept
    coverslip.run(study)
    assert results_in(tmp_path / "out") == results_in(finished / "out")
    assert kept.items() <= dates(tmp_path).items()


def test_a_full_disk_stops_the_run_and_costs_no_slide(finished, study, tmp_path):
    shutil.copytree(finished / "out" / "store", tmp_path / "out" / "store", ignore=shutil.ignore_patterns("*.h5"))
    process = start("run", study, before=["prlimit", "--fsize=4000"])
    said = process.communicate()[1]
    assert (process.returncode, "Make room" in said, "set aside" in said) == (1, True, False), said
    assert not list(tmp_path.glob("out/store/features/*/P*"))


def test_two_runs_share_a_store(finished, study, tmp_path):
    for process in [start("run", study), start("run", study)]:
        said = process.communicate()[1]
        assert process.returncode == 0, said
    assert results_in(tmp_path / "out") == results_in(finished / "out")


def test_slides_added_to_a_finished_study_are_the_only_ones_extracted(finished, tmp_path, tiny_encoder):
    shutil.copytree(finished / "out", tmp_path / "out")
    before = dates(tmp_path)
    coverslip.run(write_small_study(tmp_path, tiny_encoder, 18))
    assert (len(dates(tmp_path)), dates(tmp_path).items() >= before.items()) == (18, True)


def test_a_read_only_store_serves_what_it_holds_and_refuses_the_rest(finished, tmp_path, monkeypatch):
    store = Path(shutil.copytree(finished / "out" / "store", tmp_path / "store"))
    before = {path: path.stat().st_mtime_ns for path in store.rglob("*")}
    monkeypatch.setattr(os, "access", lambda path, mode: path != store)  # Permissions do not bind root.
    assert len(coverslip.extract(finished / "slides", store).slides) == 8
    with pytest.raises(coverslip.InputError, match="read-only"):
        coverslip.extract(finished / "slides", store, tiles={"tissue": "clam"})
    assert {path: path.stat().st_mtime_ns for path in store.rglob("*")} == before


@pytest.mark.parametrize("unit", [die_once, lapse_once])
def test_a_fault_of_the_machine_is_tried_again(tmp_path, unit):
    with Workers([Seat("cpu", 1)]) as workers:
        assert [result for _, result in workers.map(unit, [tmp_path / "tried"], "Testing")] == ["done"]


def test_a_decoders_crash_costs_one_slide_aloud_and_only_until_the_next_run(finished, tmp_path, monkeypatch, caplog):
    def statuses():
        slides = [finished / "slides" / name for name in ("P0.svs", "P1.svs")]
        return [row["status"] for row in coverslip.extract(slides, tmp_path).slides]

    with monkeypatch.context() as patch:
        patch.setattr("coverslip.study.extraction.supervise._process", crash_on_p1)
        assert statuses() == ["ok", "failed"]
    assert "the work failed: P1" in caplog.text
    assert statuses() == ["ok", "ok"]


def test_a_killed_writers_draft_is_removed_and_live_drafts_and_finished_folders_are_spared(tmp_path):
    write_text(tmp_path / "model" / "a", "old")
    code = """import os, pathlib, sys
from coverslip.store.atomic import creating_folder
with creating_folder(pathlib.Path(sys.argv[1])): os.kill(os.getpid(), 9)"""
    assert subprocess.run([sys.executable, "-c", code, tmp_path / "killed"]).returncode == -9
    assert len(list(tmp_path.iterdir())) == 2
    with creating_folder(tmp_path / "model") as draft:
        (draft / "a").write_text("new")
        sweep(tmp_path)
        assert sorted(tmp_path.iterdir()) == [draft, tmp_path / "model"]
    assert (tmp_path / "model" / "a").read_text() == "old"


def test_another_machines_draft_is_removed_only_when_old(tmp_path):
    fresh, old = (tmp_path / f".draft-{'0' * 16}-1-{digit * 32}.h5" for digit in "12")
    fresh.touch(), old.touch()
    os.utime(old, (0, time.time() - 2 * 86_400))
    sweep(tmp_path)
    assert list(tmp_path.iterdir()) == [fresh]


@pytest.mark.parametrize("number", [errno.ENOLCK, errno.ENOSYS])
def test_a_file_system_without_locks_stops_nothing(tmp_path, monkeypatch, number):
    def refuse(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr("fcntl.flock", refuse)
    with taking_turns(tmp_path / "lock"), taking_turns(tmp_path / "lock"):
        pass


def test_feature_files_open_while_another_program_holds_their_lock(finished):
    import fcntl

    from coverslip.store.features import describe, recorded

    with next(finished.glob("out/store/features/*/P0.h5")).open() as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        assert describe(Path(file.name)).tiles
        assert recorded(Path(file.name))


@pytest.mark.parametrize(
    ("own", "files"),
    [
        ("0::/job/step", {"job/memory.max": "1000", "job/step/memory.max": "max", "job/cpu.max": "100 100"}),
        (
            "4:memory:/job/step\n2:cpu,cpuacct:/job",
            {"memory/job/memory.limit_in_bytes": "1000", "cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}
            | {"cpu/job/cpu.cfs_quota_us": "100", "cpu/job/cpu.cfs_period_us": "100"},
        ),
    ],
)
def test_a_jobs_limits_are_found_above_its_own_cgroup(tmp_path, monkeypatch, own, files):
    for name, text in (files | {"own": own}).items():
        write_text(tmp_path / name, text)
    monkeypatch.delenv("COVERSLIP_THREADS", raising=False)
    monkeypatch.setattr(hardware, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(hardware, "_GROUPS", tmp_path)
    assert (hardware.cores(), hardware.memory_bytes()) == (1, 1000)
