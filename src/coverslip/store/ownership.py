"""Claiming a folder for a command's results. Every command does so before it writes.

A claim is refused if the user's own files are in the way, or the results of another command or outcome. Once it holds,
the folder has a ledger, and every write beneath it leaves a receipt.
"""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from coverslip.errors import InputError
from coverslip.store.atomic import sweep, taking_turns, write_text
from coverslip.store.contents import CONTENTS
from coverslip.store.folder_record import (
    EXTRACT,
    PREDICT,
    RUN,
    SIMILAR,
    VALIDATE,
    FolderRecord,
    delete_record,
    read_record,
    write_record,
)
from coverslip.store.ledger import MARKER, Ledger, files_under
from coverslip.store.recognising import recognise, results_in_folders, starts_with, units_of_work
from coverslip.text import some

UNFINISHED = "UNFINISHED.txt"
SLIDE_TABLE = "pathomics.parquet"

_UNFINISHED_TEXT = (
    "The results in this folder are unfinished, so do not use them.\n"
    "`coverslip {command}` is still at work here, or was stopped. Run it again to finish, which removes this file.\n"
)


@dataclass(frozen=True)
class Outputs:
    """The names that a command writes at the top of its folder."""

    files: tuple[str, ...]
    folders: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.files, *self.folders)


_PREDICTION_FILES = ("predictions.csv", "excluded.csv", CONTENTS)
_STUDY_FILES = ("report.html", "metrics.csv", "folds.csv", "comparisons.csv", SLIDE_TABLE, *_PREDICTION_FILES)
_CACHES = ("fits", "vocabulary", "work")
_PAIR_TABLES = ("cases.csv", "pairs.csv", "regions.csv", "closest.csv", "features.csv")
OUTPUTS = {
    RUN: Outputs(
        (*_STUDY_FILES, "repeats.csv", "never_scored.csv"), ("model", "figures", "maps", "fits", "vocabulary")
    ),
    VALIDATE: Outputs(_STUDY_FILES, ("figures", "maps", "vocabulary")),
    PREDICT: Outputs(("curves.csv", *_PREDICTION_FILES), ("maps",)),
    SIMILAR: Outputs(("report.html", "excluded.csv", *_PAIR_TABLES), ("figures", "pairs", "work")),
    EXTRACT: Outputs((CONTENTS, SLIDE_TABLE)),
}
VIEWER_FILES = Outputs((CONTENTS, SLIDE_TABLE), ("maps",))
"""What `similar` adds to a study's `out`, beside the subfolder that holds its own results."""


@dataclass(frozen=True)
class ResultsFolder:
    """A folder whose results are either complete and consistent, or marked as unfinished."""

    root: Path
    command: str

    @property
    def ledger(self) -> Ledger:
        return Ledger(self.root)

    @contextlib.contextmanager
    def publishing(self, record: FolderRecord) -> Iterator[None]:
        """Replace the earlier results by those that the block writes. Until it ends well, the folder is marked.

        The earlier report and tables go first, so that none can stand beside newer ones. Whoever writes a subfolder
        prunes it.
        """
        with taking_turns(self.ledger.lock):
            self.mark_unfinished()
            write_record(self.root, record)
            for name in OUTPUTS[self.command].files:
                self.ledger.withdraw(self.root / name)
            yield
            self.ledger.withdraw(self.root / UNFINISHED)

    def mark_unfinished(self) -> None:
        write_text(self.root / UNFINISHED, _UNFINISHED_TEXT.format(command=self.command))

    def written_files(self) -> list[Path]:
        """Return the results that Coverslip wrote here, whether or not they were edited since."""
        names = (UNFINISHED, *OUTPUTS[self.command].names)
        return [path for name in names for path in files_under(self.root / name) if self.ledger.has_receipt(path)]

    def vacate(self) -> None:
        """Forget whose the folder was, once its results have been moved elsewhere, and clear what is empty."""
        delete_record(self.root)
        subfolders = [self.root / name for name in OUTPUTS[self.command].folders]
        for folder in (*subfolders, self.root):
            self._remove_if_spent(folder)

    def _remove_if_spent(self, folder: Path) -> None:
        """Remove a folder that holds nothing but empty folders and Coverslip's own hidden bookkeeping."""
        files = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
        is_spent = all(path.name == MARKER or path.parent == self.ledger.folder for path in files)
        if is_spent and folder.is_dir() and not folder.is_symlink() and folder != Path.cwd():
            shutil.rmtree(folder)


def holder_of(root: Path) -> FolderRecord | None:
    """Return the record of the results in `root`, or None if it holds none or the user has removed them all."""
    record = read_record(root)
    if record is None:
        return recognise(root)
    results = {*OUTPUTS[record.command].names, *VIEWER_FILES.names} - {*_CACHES}
    if any(any(files_under(root / name)) for name in results):
        return record
    # A first run that has only its fits so far still holds the folder, but binds it to no outcome.
    return FolderRecord(record.command) if (root / UNFINISHED).exists() and record.command == RUN else None


@contextlib.contextmanager
def claimed(
    root: Path, record: FolderRecord, inputs: Iterable[Path] = (), *, shared_with: Sequence[str] = ()
) -> Iterator[ResultsFolder]:
    """Claim `root` for the results that `record` describes. Earlier results stay as they are until `publishing`.

    Raises `InputError`, with nothing changed, for any cause that `require_available` gives.
    """
    holder = require_available(root, record, inputs, shared_with=shared_with)
    folder = ResultsFolder(root, record.command)
    open_ledger(root)
    sweep(root)
    if holder is None or holder.command != record.command:
        write_record(root, FolderRecord(record.command))
        folder.mark_unfinished()
    with folder.ledger.reporting_moves():
        yield folder


def require_available(
    root: Path,
    record: FolderRecord,
    inputs: Iterable[Path] = (),
    *,
    outputs: Outputs | None = None,
    shared_with: Sequence[str] = (),
) -> FolderRecord | None:
    """Return the record of the earlier results in `root`, if the results that `record` describes may follow them.

    Args:
        root: The folder to write to.
        record: The command that would write there, and its outcome.
        inputs: The files and folders that the command reads, none of which may be among its outputs.
        outputs: What it would write, if not the command's usual names.
        shared_with: The other commands whose results may be there.

    Raises:
        InputError: The folder holds another command's or another outcome's results, or the user's own files under
            the names that the command writes.
    """
    outputs = outputs or OUTPUTS[record.command]
    holder = holder_of(root)
    if holder and holder.command not in (record.command, *shared_with):
        raise InputError(_held_by_another_command(root, holder.command, record.command))
    earlier_outcome = holder.outcome if holder and holder.command == record.command else None
    if earlier_outcome and record.outcome and not earlier_outcome.is_same_as(record.outcome):
        raise InputError(
            f"{root} holds a study of {earlier_outcome}, and this one is of {record.outcome}. "
            "Choose another folder for `out`. Setting `store` to the same folder in both lets them share features."
        )
    require_no_input_among(root, outputs, inputs)
    require_free(root, (*outputs.names, UNFINISHED), _recognised_files(root))
    return holder


def require_free(root: Path, names: Iterable[str], recognised: Iterable[Path] = ()) -> None:
    """Refuse `root` if any of `names` is a file that Coverslip did not write, or a folder of only such files."""
    ledger = Ledger(root)
    recognised_files = set(recognised)
    in_the_way = []
    for name in names:
        is_ours = (path in recognised_files or ledger.has_receipt(path) for path in files_under(root / name))
        if any(files_under(root / name)) and not any(is_ours):
            in_the_way.append(name)
    if in_the_way:
        raise InputError(
            f"{root} already holds {some(in_the_way, 8)}, which Coverslip did not write and will not replace. "
            "Choose another folder for `out`, or move them away."
        )


def open_ledger(root: Path) -> Ledger:
    """Create `root` and its ledger. Results that were written with no ledger are entered in it, as unverified."""
    _require_outside_other_results(root)
    ledger = Ledger(root)
    try:
        recognised_files = _recognised_files(root)
        holder = holder_of(root)
        ledger.create()
        tempfile.TemporaryFile(dir=root).close()
        for path in recognised_files:
            ledger.adopt(path)
        if holder and holder != read_record(root):
            write_record(root, holder)
    except OSError as error:
        raise InputError(f"{root} cannot be written ({error.strerror}). Choose another folder for `out`.") from error
    return ledger


def require_replaceable(path: Path, our_start: bytes | None = None) -> None:
    """Refuse to write a file that users are meant to take away and edit, unless nothing of theirs would be lost.

    A file with no receipt that begins with `our_start` is taken for Coverslip's, and is moved aside if it differs.
    """
    ledger = Ledger(path.parent)
    if not os.path.lexists(path):
        return
    if ledger.is_edited(path):
        raise InputError(f"{path} has been edited since Coverslip wrote it. Move it away, or choose another --out.")
    is_ours = starts_with(path, our_start) if our_start else ledger.is_intact(path)
    if not is_ours:
        raise InputError(f"{path} exists, and this command did not write it. Move it away, or choose another --out.")


def require_finished(root: Path, commands: Iterable[str] = tuple(OUTPUTS)) -> None:
    """Refuse to read results that one of `commands` is writing, or was stopped in writing."""
    for command in commands:
        if starts_with(root / UNFINISHED, _UNFINISHED_TEXT.format(command=command).encode()):
            raise InputError(
                f"The results in {root} are unfinished: `coverslip {command}` is still at work there, or was stopped. "
                "Let it finish, or run it again."
            )


def _require_outside_other_results(root: Path) -> None:
    """Refuse a place such as a study's `model` or `figures`, all of which a rerun of that study replaces."""
    real_root = root.resolve()
    for subfolder in (real_root, *real_root.parents):
        record = read_record(subfolder.parent)
        if record and subfolder.name in OUTPUTS[record.command].folders:
            raise InputError(
                f"{subfolder} is part of the results of `coverslip {record.command}`. Choose a folder outside it."
            )


def _recognised_files(root: Path) -> list[Path]:
    """Return the files that only their content shows to be Coverslip's."""
    if read_record(root):
        return []
    files = list(units_of_work(root))
    if holder := recognise(root):
        names = (*OUTPUTS[holder.command].files, *VIEWER_FILES.files, UNFINISHED)
        files += [root / name for name in names if (root / name).is_file()]
        files += results_in_folders(root)
    elif files and (root / SLIDE_TABLE).is_file():  # A run that was stopped in training had written this already.
        files.append(root / SLIDE_TABLE)
    return files


def require_no_input_among(root: Path, outputs: Outputs, inputs: Iterable[Path]) -> None:
    """Refuse to write `outputs` to `root` if that would replace what the command itself reads."""
    written = {(root / name).resolve() for name in outputs.names}
    for path in inputs:
        real_path = path.resolve()
        if not written.isdisjoint([real_path, *real_path.parents]):
            raise InputError(
                f"{path} is an input, and lies where results are written in {root}. "
                "Choose another folder for `out`, or move that input elsewhere."
            )


def _held_by_another_command(root: Path, holder: str, command: str) -> str:
    remedy = "Choose another folder for `out`"
    if command == EXTRACT:
        remedy = f"To add slides to its store, use --out {root / 'store'}"
    elif holder == EXTRACT:
        remedy += ", and name this one as `store` to use its features"
    return f"{root} holds the results of `coverslip {holder}`, which `{command}` would overwrite. {remedy}."
