"""Pathomic features as a table with one row per slide."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np

from coverslip.store.atomic import replacing, taking_turns
from coverslip.store.contents import SlideEntry, listed_slides
from coverslip.store.features import open_matrix, recorded
from coverslip.store.keys import digest
from coverslip.store.layout import Store
from coverslip.store.outputs import SLIDE_TABLE
from coverslip.study.extraction.order import PATHOMICS, Job, Order

_SETTINGS = b"coverslip_settings"
"""The table's metadata holds a digest of its settings here, so that rows made in different ways are never mixed."""
_UNKNOWN_SETTINGS = b""
"""A table that was edited, or has no such digest, is rebuilt from the feature files when slides are added."""


def write_slide_table(jobs: Sequence[Job], folder: Path) -> None:
    """Write the table of a study's slides, if the study has pathomics."""
    if jobs and jobs[0].order.pathomics:
        order = jobs[0].order
        vectors = {job.file.name: _slide_vector(order, job.features_path(PATHOMICS)) for job in jobs}
        _write(folder / SLIDE_TABLE, vectors, _settings_of(order))


def add_to_store_table(order: Order, jobs: Sequence[Job]) -> None:
    """Add the slides of `jobs` to the store's table. The rows of earlier extractions stay."""
    ledger = order.store.ledger
    path = ledger.root / SLIDE_TABLE
    new_vectors = {job.file.name: _slide_vector(order, job.features_path(PATHOMICS)) for job in jobs}
    with taking_turns(ledger.lock):
        vectors, settings = _read(path) if ledger.is_intact(path) else ({}, _UNKNOWN_SETTINGS)
        if settings != _settings_of(order):
            if settings != _UNKNOWN_SETTINGS:  # The new table cannot hold slides that were measured otherwise.
                ledger.move_aside(path)
            vectors = {}
        vectors |= _stored_vectors(order, skip=vectors.keys() | new_vectors.keys())
        _write(path, dict(sorted((vectors | new_vectors).items())), _settings_of(order))


def drop_from_store_table(store: Store, slides: Collection[str]) -> None:
    """Remove the rows of slides that were replaced, or can no longer be used."""
    path = store.root / SLIDE_TABLE
    if not slides or not store.ledger.has_receipt(path):
        return
    with taking_turns(store.ledger.lock):
        try:
            vectors, settings = _read(path)
            current_vectors = {name: vector for name, vector in vectors.items() if name not in slides}
            if len(current_vectors) < len(vectors):
                _write(path, current_vectors, settings if store.ledger.is_intact(path) else _UNKNOWN_SETTINGS)
        except (FileNotFoundError, KeyError, ValueError):  # The user has removed the table, or made it into another.
            store.ledger.withdraw(path)


def _settings_of(order: Order) -> bytes:
    return digest(order.feature_settings[PATHOMICS], order.cells.representative_tiles).encode()


def _stored_vectors(order: Order, skip: Collection[str]) -> dict[str, np.ndarray]:
    """Return the vectors of the slides that earlier extractions or studies measured with the settings of `order`."""
    entries = listed_slides(order.store.root)
    paths = (path for path in order.feature_folders[PATHOMICS].glob("[!.]*.h5") if path.stem not in skip)
    return {
        path.stem: _slide_vector(order, path)
        for path in paths
        if order.store.has_usable_slide(path.stem) and not _is_outdated(path, entries.get(path.stem))
    }


def _is_outdated(path: Path, entry: SlideEntry | None) -> bool:
    """Return whether a file of pathomics comes from an image that `extract` has since seen replaced."""
    if entry is None:
        return False
    measured_image = recorded(path).get("slide_fingerprint", entry.fingerprint)
    # An entry loses its nuclei when its slide is made again without them.
    return not entry.nuclei or entry.fingerprint not in (None, measured_image)


def _slide_vector(order: Order, path: Path) -> np.ndarray:
    from coverslip.pathomics import slide_vector

    with open_matrix(path) as matrix:
        return slide_vector(matrix[:], representative=order.cells.representative_tiles).astype(np.float32)


def _read(path: Path) -> tuple[dict[str, np.ndarray], bytes]:
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as file:
        table = file.read()
    rows = np.column_stack([column.to_numpy() for column in table.columns[1:]])  # (slides, features)
    vectors = dict(zip(table["slide"].to_pylist(), rows, strict=True))
    metadata = table.schema.metadata or {}
    return vectors, metadata.get(_SETTINGS, _UNKNOWN_SETTINGS)


def _write(path: Path, vectors: Mapping[str, np.ndarray], settings: bytes) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    from coverslip.pathomics import feature_names

    names = feature_names()
    columns = np.empty((len(names), len(vectors)), np.float32)  # (features, slides)
    for index, vector in enumerate(vectors.values()):
        columns[:, index] = vector
    arrays = [pa.array(list(vectors), pa.string()), *columns]
    table = pa.Table.from_arrays(arrays, ["slide", *names], metadata={_SETTINGS: settings})
    with replacing(path) as draft:
        pq.write_table(table, draft, use_dictionary=False, write_statistics=False)
