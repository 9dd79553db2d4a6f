import os
import shlex
import sys
import threading
from pathlib import Path

import psutil
import pytest
from clusters import wait_for
from units import linger

from coverslip import InputError, RunError
from coverslip.runtime.workers import Workers, seats
from coverslip.study.clusters.connection import connected
from coverslip.study.file.cluster import ClusterSection
from coverslip.study.file.reading import validated

dask = pytest.importorskip("dask")
pytest.importorskip("dask_jobqueue")


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    """A stand-in for Slurm, whose `sbatch` is the given shell text. Each job leads a process group."""

    def install(sbatch='cp "$1" job.$$; setsid bash job.$$ >/dev/null 2>&1 & echo $! | tee -a jobs', **keys):
        for name, text in {"sbatch": sbatch, "scancel": 'grep -qx "$1" jobs && kill -- "-$1"'}.items():
            (tmp_path / name).write_text(f"#!/bin/bash\ncd {shlex.quote(str(tmp_path))}\n{text}\n")
            (tmp_path / name).chmod(0o755)
        return ClusterSection(scheduler="slurm", workers=1, cores=1, logs=tmp_path / "logs", **keys)

    if sys.platform != "linux":
        pytest.skip("the stand-in needs setsid")
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=os.pathsep)
    monkeypatch.setattr("socket.gethostname", lambda: "127.0.0.1")
    return install


def linger_on(section, marker):
    with connected(None, section), Workers(seats(1, bytes_each=1)) as workers:
        return [result for _, result in workers.map(linger, [marker], "Testing")]


def test_a_job_that_ends_is_replaced_and_each_node_listens_on_one_port(slurm, tmp_path, caplog):
    def ports(process):
        return [own.laddr.ip for own in process.net_connections() if own.status == psutil.CONN_LISTEN]

    def end_the_job():
        wait_for((tmp_path / "pid").exists)
        worker = psutil.Process(int((tmp_path / "pid").read_text())).parent()
        seen.extend([ports(psutil.Process()), ports(worker), worker.cmdline()[3][:6]])
        worker.kill()

    seen = []
    threading.Thread(target=end_the_job, daemon=True).start()
    with dask.config.set({"distributed.deploy.lost-worker-timeout": "0s"}):
        assert linger_on(slurm(), tmp_path / "pid") == ["done"]
    assert seen == [["127.0.0.1"], ["127.0.0.1"], "tls://"]
    assert len(list(tmp_path.glob("job.*"))) == 2


@pytest.mark.parametrize(
    ("sbatch", "keys", "message"),
    [
        ("echo 'invalid partition' >&2; exit 1", {}, "invalid partition"),
        ('head -n -1 "$1" | bash; echo 1234', {}, "ended before its worker connected"),
        ("echo 1234", {"wait_hours": 1e-4}, "no worker"),
    ],
)
def test_jobs_that_never_work_stop_the_run_with_the_cause(slurm, tmp_path, sbatch, keys, message):
    with pytest.raises(RunError, match=message):
        linger_on(slurm(sbatch, **keys), tmp_path / "pid")


@pytest.mark.parametrize(
    ("bsub", "reason"),
    [
        ('grep -q "^#BSUB -q short" && echo "short: No such queue." >&2', "short: No such queue"),
        ("echo 'Name a project.'", "Name a project"),
        ("", "`bsub` ended with status 255"),
    ],
)
def test_a_job_that_lsf_refuses_stops_the_run_with_the_reason(slurm, tmp_path, bsub, reason):
    section = slurm(queue="short").model_copy(update={"scheduler": "lsf"})
    (tmp_path / "bsub").write_text(f"#!/bin/bash\n{bsub}\nexit 255\n")
    (tmp_path / "bsub").chmod(0o755)
    with pytest.raises(RunError, match=reason):
        linger_on(section, tmp_path / "pid")


@pytest.mark.parametrize(
    ("directives", "expected"),
    [
        ([], ["-M 32768MB", '-R "rusage[mem=32768MB/host]"']),
        (["-M 4000", "-R rusage[mem=4000]"], ["-M 4000", "-R rusage[mem=4000]"]),
    ],
)
def test_lsf_is_asked_once_to_reserve_memory_and_once_to_limit_it(tmp_path, directives, expected):
    from coverslip.study.clusters.batch_jobs import CLUSTERS
    from coverslip.study.clusters.job_script import job_options

    options = job_options(ClusterSection(scheduler="lsf", directives=directives), tmp_path)
    header = CLUSTERS["lsf"].job_cls("tls://127.0.0.1:1", name="a", **options).job_header
    requests = [line.removeprefix("#BSUB ") for line in header.splitlines()]
    assert [request for request in requests if request.startswith("-M") or "rusage" in request] == expected


def test_no_job_is_submitted_without_work(slurm, tmp_path):
    with connected(None, slurm()), Workers(seats(0, bytes_each=1)) as workers:
        assert not list(workers.map(linger, [], "Testing"))
    assert not list(tmp_path.glob("job.*"))


@pytest.mark.parametrize(
    ("scheduler", "lines"),
    [
        ("slurm", ["-p gpu", "-A lab", "--cpus-per-task=8", "--mem=32G", "-t 01:30:00", "--gres=gpu:1"]),
        ("pbs", ["-q gpu", "-A lab", "-l select=1:ncpus=8:mem=32768MB:ngpus=1", "-l walltime=01:30:00"]),
        ("lsf", ["-q gpu", '-P "lab"', "-n 8", "-W 01:30", '-gpu "num=1"']),
    ],
)
def test_each_batch_system_is_asked_in_its_own_words(tmp_path, scheduler, lines):
    from coverslip.study.clusters.batch_jobs import CLUSTERS
    from coverslip.study.clusters.job_script import job_options

    section = ClusterSection(scheduler=scheduler, gpu=True, hours=1.5, queue="gpu", account="lab", modules="cuda/12")
    script = CLUSTERS[scheduler].job_cls("tls://127.0.0.1:1", name="a", **job_options(section, tmp_path)).job_script()
    assert set(lines) <= {line.partition(" ")[2] for line in script.splitlines()}
    assert "\nmodule load cuda/12\n" in script


@pytest.mark.parametrize("key", ["queue", "account", "interface", "modules", "directives"])
@pytest.mark.parametrize("text", ["a\necho", "a\n", "a;echo", "a$(echo)", "a`echo`", 'a"', "a|echo"])
def test_text_that_a_shell_would_act_on_is_refused(key, text):
    with pytest.raises(InputError, match=key):
        validated(ClusterSection, {"scheduler": "slurm", key: "--" * (key == "directives") + text}, "cluster")


def test_a_log_folder_that_a_script_cannot_name_and_keys_without_a_scheduler_are_refused(slurm, tmp_path):
    with pytest.raises(InputError, match="logs"):
        linger_on(slurm().model_copy(update={"logs": tmp_path / "a; b"}), tmp_path / "pid")
    with pytest.raises(InputError, match="scheduler"):
        validated(ClusterSection, {"workers": 8}, "cluster")
