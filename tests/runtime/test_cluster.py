import shutil
import socket
import threading
from pathlib import Path

import psutil
import pytest
from clusters import dask_cluster, has_ended, results_in, wait_for, write_small_study
from units import behave, linger

import coverslip
from coverslip import InputError, RunError
from coverslip.runtime.shared import require_visible
from coverslip.runtime.workers import Workers, seats
from coverslip.study.clusters.connection import connected
from coverslip.study.file.cluster import ClusterSection

pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """One worker, which has a device that this machine has not."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=":")
        patch.setenv("COVERSLIP_DEVICE", "cuda:7")
        with dask_cluster(tmp_path_factory.mktemp("dask"), 1) as (address, _):
            patch.undo()
            yield address


def test_a_study_gives_the_local_results_though_a_worker_is_killed(tmp_path, tiny_encoder, caplog, monkeypatch):
    monkeypatch.setenv("COVERSLIP_THREADS", "1")
    study = write_small_study(tmp_path, tiny_encoder, 8)
    coverslip.run(study)
    expected = results_in(tmp_path / "out")
    shutil.rmtree(tmp_path / "out")

    def kill_at_work(worker):
        wait_for(lambda: list(tmp_path.glob("out/store/features/*/P*.h5")) and psutil.Process(worker.pid).children())
        worker.kill()

    with dask_cluster(tmp_path, 2) as (address, workers), connected(address, ClusterSection()):
        threading.Thread(target=kill_at_work, args=workers[:1], daemon=True).start()
        coverslip.run(study)
    assert "was lost" in caplog.text
    assert results_in(tmp_path / "out") == expected
    assert not list(tmp_path.glob("out/store/**/.draft*"))


def test_a_crash_or_a_hang_costs_one_unit_and_devices_are_the_workers(cluster, caplog):
    with connected(cluster, ClusterSection()), Workers(seats(4, bytes_each=1), silence=3) as workers:
        found = dict(workers.map(behave, ["crash", "hang", "refuse", "fine"], "Testing"))
    assert "crashed" in found["crash"].reason
    assert "no progress" in found["hang"].reason
    assert found["refuse"].bad_input
    assert found["fine"][1] == "cuda:7"
    assert "did fine" in caplog.text


def test_work_that_is_abandoned_stops_on_the_cluster(cluster, tmp_path, monkeypatch):
    def interrupt(*_):
        if (tmp_path / "pid").exists():
            raise KeyboardInterrupt

    monkeypatch.setattr("coverslip.runtime.progress.Progress.update", interrupt)
    with connected(cluster, ClusterSection()), pytest.raises(KeyboardInterrupt):
        # The pool is never cleared, as when the command is killed.
        list(Workers(seats(1, bytes_each=1)).map(linger, [tmp_path / "pid"], "Testing"))
    wait_for(lambda: has_ended(int((tmp_path / "pid").read_text())), 30)


def test_a_path_that_workers_cannot_see_stops_the_run(cluster, tmp_path):
    with (
        connected(cluster, ClusterSection()),
        Workers(seats(1, bytes_each=1)) as workers,
        pytest.raises(RunError, match=r"cannot see .*store"),
    ):
        list(workers.map(require_visible, [tmp_path / "store"], "Testing"))


def test_a_scheduler_that_does_not_answer_is_refused(monkeypatch):
    monkeypatch.setattr("coverslip.runtime.cluster.dask_pool._CONNECT_SECONDS", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(InputError, match="No Dask scheduler answers"), connected(address, ClusterSection()):
            pass
