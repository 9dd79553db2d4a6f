"""Pathomic features as a table with one row per slide."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from coverslip.store.atomic import replacing
from coverslip.store.features import open_matrix
from coverslip.study.extraction.order import PATHOMICS, Job, Order


def write_slide_table(order: Order, jobs: Sequence[Job], folder: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    from coverslip.pathomics import feature_names, slide_vector

    names = feature_names()
    columns = np.empty((len(names), len(jobs)), np.float32)
    for index, job in enumerate(jobs):
        with open_matrix(job.features_path(PATHOMICS)) as matrix:
            columns[:, index] = slide_vector(matrix[:], representative=order.cells.representative_tiles)
    table = pa.Table.from_arrays([pa.array([job.file.name for job in jobs], pa.string()), *columns], ["slide", *names])
    with replacing(folder / "pathomics.parquet") as draft:
        pq.write_table(table, draft, use_dictionary=False, write_statistics=False)
