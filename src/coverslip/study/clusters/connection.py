"""Sending a command's heavy work to a cluster."""

import contextlib
from collections.abc import Iterator
from importlib.util import find_spec

from coverslip.errors import InputError
from coverslip.runtime.pool import Cluster, current_cluster
from coverslip.study.file.cluster import ClusterSection

_LIBRARIES = ("distributed", "dask_jobqueue", "cryptography")


@contextlib.contextmanager
def connected(address: str | None, section: ClusterSection) -> Iterator[None]:
    """Within this, units of work go to the Dask scheduler at `address`, or else to the jobs that `section` describes.

    With neither, they stay on this machine. Jobs are submitted only once there is work for them.
    """
    if not (address or section.scheduler):
        yield
        return
    if not all(map(find_spec, _LIBRARIES[:1] if address else _LIBRARIES)):
        raise InputError('A cluster needs Dask. Install Coverslip with its extra: pip install ".[cluster]".')
    with _cluster(address, section) as cluster:
        token = current_cluster.set(cluster)
        try:
            yield
        finally:
            current_cluster.reset(token)


@contextlib.contextmanager
def _cluster(address: str | None, section: ClusterSection) -> Iterator[Cluster]:
    from coverslip.runtime.cluster.dask_pool import DaskCluster, connect

    patience = 3600 * section.wait_hours
    if address:
        with connect(address) as client:
            yield DaskCluster(client, patience)
    else:
        from coverslip.study.clusters.batch_jobs import batch_jobs

        with batch_jobs(section) as jobs, jobs.client() as client:
            yield DaskCluster(client, patience, jobs)
