"""Nuclei as a Parquet table: x, y, type and geometry (WKB), in level-0 pixels."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numba import njit
from numpy.typing import NDArray

from coverslip.errors import InputError
from coverslip.nuclei.outlines import CELL_TYPES, Nuclei
from coverslip.nuclei.polygons import type_codes

FORMAT_KEY, FORMAT = "coverslip.nuclei.format", "1"
ROWS_PER_GROUP = 32_768
SCHEMA = pa.schema([("x", pa.float32()), ("y", pa.float32()), ("type", pa.string()), ("geometry", pa.binary())])
# GeoParquet's header lets GeoPandas open the file; a null `crs` says that the units are not degrees.
GEOPARQUET = {
    "version": "1.0.0",
    "primary_column": "geometry",
    "columns": {"geometry": {"encoding": "WKB", "geometry_types": ["Polygon"], "crs": None}},
}
WKB_HEADER = np.dtype([("order", "u1"), ("kind", "<u4"), ("rings", "<u4"), ("points", "<u4")])
WKB_HEADER_BYTES, WKB_POINT_BYTES = 13, 16


def write_nuclei(path: Path, nuclei: Nuclei, metadata: Mapping[str, str] | None = None) -> None:
    """Writes one row for each nucleus, with `metadata` in the schema. An unknown type is null."""
    schema = SCHEMA.with_metadata({**(metadata or {}), FORMAT_KEY: FORMAT, "geo": json.dumps(GEOPARQUET)})
    with pq.ParquetWriter(path, schema, use_dictionary=["type"], write_statistics=["x", "y"]) as writer:
        for start in range(0, len(nuclei), ROWS_PER_GROUP):
            part = nuclei.take(np.arange(start, min(start + ROWS_PER_GROUP, len(nuclei))))
            # Building arrays from buffers keeps pyarrow from importing pandas.
            x, y = (_array(pa.float32(), len(part), axis) for axis in part.centres.T.astype(np.float32, order="C"))
            writer.write_batch(pa.record_batch([x, y, _type_names(part.types), _wkb(part)], schema=schema))


def read_nuclei_metadata(path: Path) -> dict[str, str]:
    """What was given to `write_nuclei` as `metadata`. Only the file's footer is read."""
    with _opened(path) as file:
        stored = {key.decode(): value.decode() for key, value in file.schema_arrow.metadata.items()}
    return {key: value for key, value in stored.items() if key not in (FORMAT_KEY, "geo")}


def read_nuclei(path: Path) -> Nuclei:
    """The nuclei that `write_nuclei` wrote, exactly."""
    return Nuclei.concatenate(list(stream_nuclei(path)))


def stream_nuclei(path: Path, groups: list[int] | None = None) -> Iterator[Nuclei]:
    """The nuclei of these row groups, or of all, a few at a time."""
    with _opened(path) as file:
        for batch in file.iter_batches(ROWS_PER_GROUP, groups, use_threads=False):
            yield Nuclei(*_rings(batch["geometry"]), _centres(batch), _types(batch["type"]))


def read_centres(path: Path) -> list[tuple[NDArray[np.float32], NDArray[np.int8]]]:
    """Each row group's centres and types, without its outlines, which are nearly all of the file."""
    with _opened(path) as file:
        tables = (file.read_row_group(group, ["x", "y", "type"], False) for group in range(file.num_row_groups))
        batches = (table.combine_chunks().to_batches()[0] for table in tables)
        return [(_centres(batch), _types(batch["type"])) for batch in batches]


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    remedy = "Segment the slide again, or supply other tools' nuclei as GeoJSON or a label image."
    try:
        with pq.ParquetFile(path, pre_buffer=False) as file:
            if (file.schema_arrow.metadata or {}).get(FORMAT_KEY.encode()) != FORMAT.encode():
                raise InputError(f"{path} is not a Coverslip nuclei file of format {FORMAT}. {remedy}")
            yield file
    except (OSError, ValueError, KeyError, pa.ArrowException) as error:
        raise InputError(f"{path} cannot be read as a nuclei file: {error}. {remedy}") from error


def _centres(batch: pa.RecordBatch) -> NDArray[np.float32]:
    return np.stack([np.from_dlpack(batch[axis]) for axis in "xy"], axis=1, dtype=np.float32)


def _types(names: pa.Array) -> NDArray[np.int8]:
    coded = names.dictionary_encode(null_encoding="encode")
    return type_codes(coded.dictionary.to_pylist()).take(np.from_dlpack(coded.indices).astype(np.intp))


def _rings(wkb: pa.Array) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """The vertices and offsets of what `_wkb` laid out."""
    _, starts, data = wkb.cast(pa.large_binary()).buffers()
    starts = np.frombuffer(starts, np.int64, len(wkb) + 1, 8 * wkb.offset)

    def items_at(places: NDArray, size: int) -> NDArray:
        return np.ndarray(len(data) - size + 1, f"V{size}", data, strides=(1,))[places]

    counts, spare = np.divmod(np.diff(starts) - WKB_HEADER_BYTES - WKB_POINT_BYTES, WKB_POINT_BYTES)
    well_sized = (counts > 0).all() and not spare.any()
    if not well_sized or (items_at(starts[:-1], WKB_HEADER_BYTES).view(WKB_HEADER) != _headers(counts)).any():
        raise ValueError("an outline is not a little-endian polygon of one ring")
    offsets = np.concatenate([[0], counts.cumsum()])
    places = np.repeat(starts[:-1] + WKB_HEADER_BYTES - WKB_POINT_BYTES * offsets[:-1], counts)
    places += WKB_POINT_BYTES * np.arange(len(places))
    return items_at(places, WKB_POINT_BYTES).view("<f8").astype(np.float32).reshape(-1, 2), offsets


def _headers(counts: NDArray[np.int64]) -> NDArray:
    headers = np.ones(len(counts), WKB_HEADER)
    headers["kind"], headers["points"] = 3, counts + 1
    return headers


def _array(kind: pa.DataType, length: int, *buffers: NDArray | bytes, valid: NDArray | None = None) -> pa.Array:
    bitmap = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    return pa.Array.from_buffers(kind, length, [bitmap, *map(pa.py_buffer, buffers)])


def _type_names(types: NDArray[np.int8]) -> pa.Array:
    ends = np.cumsum([0, *map(len, CELL_TYPES)], dtype=np.int32)
    names = _array(pa.string(), len(CELL_TYPES), ends, "".join(CELL_TYPES).encode())
    return names.take(_array(pa.int8(), len(types), types, valid=types >= 0))


def _wkb(nuclei: Nuclei) -> pa.Array:
    """Little-endian polygons of one closed ring, laid out without making a geometry object for each."""
    starts = WKB_POINT_BYTES * nuclei.offsets + (WKB_HEADER_BYTES + WKB_POINT_BYTES) * np.arange(len(nuclei) + 1)
    data, headers = np.empty(starts[-1], np.uint8), _headers(np.diff(nuclei.offsets))
    _interleave(data, headers.view(np.uint8), nuclei.vertices.astype("<f8").ravel().view(np.uint8), nuclei.offsets)
    return _array(pa.binary(), len(nuclei), starts.astype(np.int32), data)


@njit(cache=True, nogil=True)
def _interleave(data: NDArray, headers: NDArray, points: NDArray, offsets: NDArray) -> None:
    at = 0
    for i in range(len(offsets) - 1):
        header = headers[i * WKB_HEADER_BYTES : (i + 1) * WKB_HEADER_BYTES]
        ring = points[offsets[i] * WKB_POINT_BYTES : offsets[i + 1] * WKB_POINT_BYTES]
        for piece in (header, ring, ring[:WKB_POINT_BYTES]):
            target = data[at : at + len(piece)]
            for k in range(len(piece)):
                target[k] = piece[k]
            at += len(piece)
