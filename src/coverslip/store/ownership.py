"""Deciding whether a command may write to a folder. Every command asks before it writes.

It may not if the user's own files are in the way, or the results of another command or outcome. If it may, the folder
gets a ledger, and every write beneath it leaves a receipt.
"""

import dataclasses
import os
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from coverslip.errors import InputError
from coverslip.store.folder_record import AROUND_SIMILAR, EXTRACT, SIMILAR, FolderRecord, read_record, write_record
from coverslip.store.ledger import Ledger, files_under
from coverslip.store.outputs import OUTPUTS, UNFINISHED
from coverslip.store.recognising import is_marked_unfinished, is_store, recognise, recognised_files, starts_with
from coverslip.text import some


def holder_of(root: Path) -> FolderRecord | None:
    """Return the record of the command whose results, finished or not, are in `root`. None means that it is free."""
    record = read_record(root)
    if record is None:
        return recognise(root)
    if any(any(files_under(root / name)) for name in OUTPUTS[record.command].results):
        return record
    # A command that has written no result yet holds the folder, but binds it to no outcome.
    return dataclasses.replace(record, outcome=None) if is_marked_unfinished(root) else None


def require_available(
    root: Path, record: FolderRecord, inputs: Iterable[Path] = (), *, shared_with: Sequence[str] = ()
) -> FolderRecord | None:
    """Return the record of the earlier results in `root`, if the results that `record` describes may follow them.

    Args:
        root: The folder to write to.
        record: The command that would write there, and its outcome.
        inputs: The files and folders that the command reads, none of which may be among its outputs.
        shared_with: The other commands whose results may be there.

    Raises:
        InputError: The folder holds another command's or another outcome's results, or the user's own files under
            the names that the command writes.
    """
    _require_outside_other_results(root)
    holder = holder_of(root)
    if holder and holder.command not in (record.command, *shared_with):
        raise InputError(_held_by_another_command(root, holder.command, record.command))
    earlier_outcome = holder.outcome if holder and holder.command == record.command else None
    if earlier_outcome and record.outcome and not earlier_outcome.is_same_as(record.outcome):
        store = root / "store"
        sharing = f' To reuse its features, set `store = "{store.as_posix()}"`.' if is_store(store) else ""
        raise InputError(
            f"{root} holds a study of {earlier_outcome}, and this one is of {record.outcome}. "
            f"Choose another folder for `out`, or move those results away if they were a mistake.{sharing}"
        )
    names = OUTPUTS[record.command].names
    require_no_input_among(root, names, inputs)
    require_free(root, (*names, UNFINISHED), recognised=_files_without_receipts(root))
    return holder


def require_free(root: Path, names: Iterable[str], *, recognised: Iterable[Path] = (), role: str = "`out`") -> None:
    """Refuse `root` if any of `names` is a file that Coverslip did not write, or a folder of only such files.

    The `recognised` files count as Coverslip's although they have no receipt. The message calls the folder `role`.
    """
    ledger = Ledger(root)
    ours_by_content = set(recognised)
    in_the_way = []
    for name in names:
        is_ours = (path in ours_by_content or ledger.has_receipt(path) for path in files_under(root / name))
        if any(files_under(root / name)) and not any(is_ours):
            in_the_way.append(name)
    if in_the_way:
        raise InputError(
            f"{root} already holds {some(in_the_way, 8)}, which Coverslip did not write and will not replace. "
            f"Choose another folder for {role}, or move them away."
        )


def require_no_input_among(root: Path, names: Iterable[str], inputs: Iterable[Path], role: str = "`out`") -> None:
    """Refuse to write `names` to `root` if that would replace what the command itself reads."""
    written = {(root / name).resolve() for name in names}
    for path in inputs:
        real_path = path.resolve()
        if not written.isdisjoint([real_path, *real_path.parents]):
            raise InputError(
                f"{path} is an input, and lies where results are written in {root}. "
                f"Choose another folder for {role}, or move that input elsewhere."
            )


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


def open_ledger(root: Path, role: str = "`out`") -> Ledger:
    """Create `root` and its ledger. Results that were written with no ledger are entered in it, as unverified."""
    _require_outside_other_results(root)
    ledger = Ledger(root)
    try:
        unverified_files = _files_without_receipts(root)
        recognised_record = None if read_record(root) else recognise(root)
        ledger.create()
        tempfile.TemporaryFile(dir=root).close()
        for path in unverified_files:
            ledger.adopt(path)
        if recognised_record:
            write_record(root, recognised_record)
    except OSError as error:
        raise InputError(f"{root} cannot be written ({error.strerror}). Choose another folder for {role}.") from error
    return ledger


def _files_without_receipts(root: Path) -> list[Path]:
    """Return the files that only their content shows to be Coverslip's. A folder that has a record has none."""
    return [] if read_record(root) else recognised_files(root)


def _require_outside_other_results(root: Path) -> None:
    """Refuse a place such as a study's `model` or `figures`, all of which a rerun of that study replaces."""
    real_root = root.resolve()
    for subfolder in (real_root, *real_root.parents):
        record = read_record(subfolder.parent)
        if record and subfolder.name in OUTPUTS[record.command].names:
            raise InputError(
                f"{subfolder} is part of the results of {_spelled(record.command)}. Choose a folder outside it."
            )


def _held_by_another_command(root: Path, holder: str, command: str) -> str:
    remedy = "Choose another folder for `out`"
    if command == EXTRACT and is_store(root / "store"):
        remedy = f"To add slides to its store, use --out {root / 'store'}"
    elif holder == EXTRACT:
        remedy += ", and name this one as `store` to use its features"
    return f"{root} holds the results of {_spelled(holder)}, which {_spelled(command)} would overwrite. {remedy}."


def _spelled(command: str) -> str:
    return f"`coverslip {SIMILAR if command == AROUND_SIMILAR else command}`"
