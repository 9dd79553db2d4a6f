"""Short, stable names for settings and for the contents of files."""

import hashlib
import json
from pathlib import Path
from typing import Any

_SAMPLE_BYTES = 16_384


def digest(*values: Any) -> str:
    """Sixteen hex digits that change when any of the JSON-like `values`, or an array among them, does."""
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=_plain).encode()).hexdigest()[:16]


def _plain(value: Any) -> Any:
    if hasattr(value, "tobytes"):  # An array's text leaves out its middle.
        return [value.shape, str(value.dtype), hashlib.sha256(value.tobytes()).hexdigest()]
    return str(value)


def fingerprint(path: Path, samples: int = 64) -> str:
    """Identifies a file by its size and by `samples` of 16 kB spread over it, so that it survives a move or a copy."""
    size = path.stat().st_size
    stride = max(_SAMPLE_BYTES, size // samples)
    hashed = hashlib.sha256(str(size).encode())
    with path.open("rb", buffering=0) as file:
        for offset in [*range(0, size, stride), max(0, size - _SAMPLE_BYTES)]:
            file.seek(offset)
            hashed.update(file.read(_SAMPLE_BYTES))
    return hashed.hexdigest()[:16]


def checksum(path: Path) -> str:
    """The SHA-256 of a whole file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
