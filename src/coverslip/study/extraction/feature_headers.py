"""What each feature file holds, read in workers and remembered for as long as the file is unchanged."""

from collections.abc import Sequence
from pathlib import Path

from coverslip.errors import RunError
from coverslip.runtime.progress import report_progress
from coverslip.runtime.workers import Failure
from coverslip.store import versions
from coverslip.store.features import FeatureFile, glance_at, scanned
from coverslip.study.extraction.remembering import COMPANION_STATES, Header, remembered, states_of


def read_feature_files(paths: Sequence[Path], task: str, *, scan: bool) -> list[FeatureFile | Failure]:
    """Return each file's description, or why it cannot be used. Without `scan`, only a few rows of each are read."""
    requests = [(path.absolute(), scan) for path in paths]
    headers = remembered(_read_header, f"features {versions.FEATURE_HEADERS}", requests, task, reads_whole=scan)
    return [
        header if isinstance(header, Failure) else FeatureFile(path=path, **header["file"])
        for path, header in zip(paths, headers, strict=True)
    ]


def read_stored_features(paths: Sequence[Path]) -> list[FeatureFile]:
    """Return the full description of each file that Coverslip has extracted. Raises `RunError` if one is damaged."""
    files = []
    for path, result in zip(paths, read_feature_files(paths, "Reading stored features", scan=True), strict=True):
        if isinstance(result, Failure):
            raise RunError(f"{result.reason}\nDelete {path} and run again, so that it is extracted afresh.")
        files.append(result)
    return files


def refused_unless_finite(result: FeatureFile | Failure) -> FeatureFile | Failure:
    """Return a failure in place of a file that is known to hold a value which no model can use."""
    if isinstance(result, Failure) or result.is_finite:
        return result
    reason = f"{result.path.name} holds NaN or infinite values, or some too large for float32 arithmetic."
    return Failure(f"{reason} Extract it again, in float32 if need be.", bad_input=True)


def _read_header(request: tuple[Path, bool]) -> Header:
    path, scan = request
    file = glance_at(path)
    companion_states = states_of(file.companions)  # Taken first, so that a change during the scan is noticed next time.
    if scan:
        file = scanned(file, report_progress)
    fields = {name: value for name, value in vars(file).items() if name != "path"}
    return {"file": fields, COMPANION_STATES: companion_states}
