"""What each feature file holds."""

from collections.abc import Sequence
from pathlib import Path

from coverslip.runtime.workers import Failure
from coverslip.store.features import FeatureFile, describe, require_finite
from coverslip.study.extraction.remembering import Header, remembered

_READER_VERSION = "1"


def read_feature_files(
    paths: Sequence[Path], task: str, *, scan: bool, unless: str | None = None
) -> list[FeatureFile | Failure]:
    """With `scan`, a file fails if any value is not a number, `unless` that names its encoder."""
    found = remembered(_read_features, _READER_VERSION, [(path, scan, unless) for path in paths], task)
    return [
        own if isinstance(own, Failure) else FeatureFile(path, **own) for path, own in zip(paths, found, strict=True)
    ]


def _read_features(request: tuple[Path, bool, str | None]) -> Header:
    path, scan, unless = request
    found = describe(path)
    if scan and not (unless and found.origin.get("encoder") == unless):
        require_finite(path)
    return {key: value for key, value in vars(found).items() if key != "path"}
