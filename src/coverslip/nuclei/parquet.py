"""Nuclei as a Parquet table: x, y, type and geometry (WKB), in level-0 pixels."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import shapely
from numba import njit
from numpy.typing import NDArray

from coverslip.errors import InputError
from coverslip.nuclei.outlines import CELL_TYPES, Nuclei
from coverslip.nuclei.polygons import from_polygons, type_codes

FORMAT_KEY, FORMAT = "coverslip.nuclei.format", "1"
ROWS_PER_GROUP = 32_768
SCHEMA = pa.schema([("x", pa.float32()), ("y", pa.float32()), ("type", pa.string()), ("geometry", pa.binary())])
# GeoParquet's header lets GeoPandas open the file; a null `crs` says that the units are not degrees.
GEOPARQUET = {
    "version": "1.0.0",
    "primary_column": "geometry",
    "columns": {"geometry": {"encoding": "WKB", "geometry_types": ["Polygon"], "crs": None}},
}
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
    with _opened(path) as file:
        return Nuclei.concatenate([_from_batch(batch) for batch in file.iter_batches(ROWS_PER_GROUP)])


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    remedy = "Segment the slide again, or supply other tools' nuclei as GeoJSON or a label image."
    try:
        with pq.ParquetFile(path) as file:
            if (file.schema_arrow.metadata or {}).get(FORMAT_KEY.encode()) != FORMAT.encode():
                raise InputError(f"{path} is not a Coverslip nuclei file of format {FORMAT}. {remedy}")
            yield file
    except (OSError, ValueError, KeyError, pa.ArrowException, shapely.errors.ShapelyError) as error:
        raise InputError(f"{path} cannot be read as a nuclei file: {error}. {remedy}") from error


def _from_batch(batch: pa.RecordBatch) -> Nuclei:
    centres = np.stack([batch[axis].to_pylist() for axis in "xy"], axis=1)
    polygons = shapely.from_wkb(np.array(batch["geometry"].to_pylist(), object))
    return from_polygons(polygons, type_codes(batch["type"].to_pylist()), centres)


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
    headers = np.ones(len(nuclei), [("order", "u1"), ("kind", "<u4"), ("rings", "<u4"), ("points", "<u4")])
    headers["kind"], headers["points"] = 3, np.diff(nuclei.offsets) + 1
    data = np.empty(starts[-1], np.uint8)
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
