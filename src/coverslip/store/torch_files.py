"""Reading the one tensor or NumPy array of a `.pt` file, without PyTorch and without running any of the file's code.

`torch.save` writes a pickle that names the functions which rebuild its object. None of those is imported or called
here. The few names that describe an array lead to stand-ins that only note their arguments, and any other name refuses
the file. `torch.load` would cost every worker the import of PyTorch, and it can take a NumPy array only by letting the
file call NumPy's constructors.
"""

import math
import pickle
import struct
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from coverslip.errors import InputError

_BFLOAT16 = "BFloat16Storage"
_STORAGE_TYPES = {
    "DoubleStorage": "<f8",
    "FloatStorage": "<f4",
    "HalfStorage": "<f2",
    _BFLOAT16: "<u2",  # NumPy has no such type, so its bits are read and widened.
    "LongStorage": "<i8",
    "IntStorage": "<i4",
    "ShortStorage": "<i2",
    "CharStorage": "i1",
    "ByteStorage": "u1",
}
_ZIP_SIGNATURE = b"PK\x03\x04"
_ZIP_ENTRY_HEADER = struct.Struct("<26xHH")
"""The fixed part of an entry's header, which ends with the lengths of the name and the extra field that follow it."""
_LEGACY_PREAMBLE_PICKLES = 3
"""Before PyTorch 1.6, a file began with a magic number, a version and a description of the machine."""
_LEGACY_COUNT_BYTES = 8
_DAMAGE = (pickle.UnpicklingError, zipfile.BadZipFile, struct.error, EOFError, LookupError, TypeError, ValueError)


@dataclass(frozen=True)
class _Storage:
    kind: str
    key: str
    length: int


@dataclass(frozen=True)
class _Tensor:
    """A view of a storage. The offset and the strides count values."""

    storage: _Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _Noted:
    """Stands in for a NumPy array or type, and keeps what the pickle would have built it from."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments
        self.state: tuple = ()

    def __setstate__(self, state: tuple) -> None:
        self.state = state


class _NamesCodeError(Exception):
    """The pickle names something that is no part of a bare array."""


class _ArrayUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        match module, name:
            case "torch", _ if name in _STORAGE_TYPES:
                return name
            case "torch._utils", "_rebuild_tensor_v2":
                return lambda storage, offset, shape, strides, *_: _Tensor(storage, offset, shape, strides)
            case "torch._utils", "_rebuild_parameter":
                return lambda tensor, *_: tensor
            case "collections", "OrderedDict":
                return lambda *_: {}
            case "_codecs", "encode":
                return lambda text, _: text.encode("latin-1")
            case "__builtin__", "bytes":
                return lambda: b""
            case ("numpy", "ndarray" | "dtype") | ("numpy.core.multiarray" | "numpy._core.multiarray", "_reconstruct"):
                return lambda *arguments: _Noted(*arguments)
        raise _NamesCodeError

    def persistent_load(self, reference: Any) -> _Storage:
        _, kind, key, _device, length, *_ = reference
        return _Storage(kind, key, length)


def read_torch_file(path: Path) -> np.ndarray:
    """Return the array in a file that `torch.save` wrote. A tensor is mapped from disk, and a NumPy array is read.

    Raises `InputError` if the file is damaged, or holds anything else.
    """
    try:
        with path.open("rb") as file:
            is_archive = file.read(len(_ZIP_SIGNATURE)) == _ZIP_SIGNATURE
            file.seek(0)
            saved, data_start = _read_archive(file) if is_archive else _read_legacy(file)
        if isinstance(saved, _Tensor):
            return _mapped_tensor(path, saved, data_start)
        if isinstance(saved, _Noted):
            return _numpy_array(saved)
        raise _NamesCodeError
    except _NamesCodeError:
        raise InputError(
            f"{path.name} is not a bare tensor or array of numbers, and loading other pickled objects could run code. "
            "Use its .h5 file, or save the matrix of features by itself."
        ) from None
    except (*_DAMAGE, AttributeError) as error:
        raise InputError(f"{path.name} is damaged, or is not PyTorch's ({error}). Copy or extract it again.") from error


def _read_archive(file: IO[bytes]) -> tuple[object, int]:
    """Return the saved object, and where in the file a tensor's values start."""
    with zipfile.ZipFile(file) as archive:
        entries = {entry.filename.partition("/")[2]: entry for entry in archive.infolist()}
        if any(entry.compress_type != zipfile.ZIP_STORED for entry in entries.values()):
            raise ValueError("it is a compressed archive")
        if "byteorder" in entries and archive.read(entries["byteorder"]) != b"little":
            raise ValueError("it is from a big-endian machine")
        with archive.open(entries["data.pkl"]) as pickled:
            saved = _ArrayUnpickler(pickled).load()
    if not isinstance(saved, _Tensor):
        return saved, 0
    file.seek(entries[f"data/{saved.storage.key}"].header_offset)
    name_length, extra_length = _ZIP_ENTRY_HEADER.unpack(file.read(_ZIP_ENTRY_HEADER.size))
    return saved, file.tell() + name_length + extra_length


def _read_legacy(file: IO[bytes]) -> tuple[object, int]:
    """Return the saved object, and where a tensor's values start: after the list of storages, and their count."""
    for _ in range(_LEGACY_PREAMBLE_PICKLES):
        _ArrayUnpickler(file).load()
    saved = _ArrayUnpickler(file).load()
    _ArrayUnpickler(file).load()
    return saved, file.tell() + _LEGACY_COUNT_BYTES


def _mapped_tensor(path: Path, tensor: _Tensor, data_start: int) -> np.ndarray:
    dtype = np.dtype(_STORAGE_TYPES[tensor.storage.kind])
    if not math.prod(tensor.shape):
        return np.empty(tensor.shape, dtype)
    storage = np.memmap(path, dtype, "r", data_start, (tensor.storage.length,))
    strides = [stride * dtype.itemsize for stride in tensor.strides]
    # This constructor, unlike `as_strided`, refuses a view that reaches outside the storage.
    array = np.ndarray(tensor.shape, dtype, storage, tensor.offset * dtype.itemsize, strides)
    if tensor.storage.kind == _BFLOAT16:
        return (array.astype(np.uint32) << 16).view(np.float32)
    return array


def _numpy_array(array: _Noted) -> np.ndarray:
    _version, shape, noted_type, is_column_major, data = array.state
    byte_order = noted_type.state[1]
    dtype = np.dtype(byte_order + noted_type.arguments[0])
    if dtype.kind not in "fiu":
        raise _NamesCodeError
    return np.frombuffer(data, dtype).reshape(shape, order="F" if is_column_major else "C")
