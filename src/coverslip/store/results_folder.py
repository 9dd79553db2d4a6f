"""A folder whose results are either complete and consistent, or plainly marked as unfinished."""

import contextlib
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from coverslip.errors import InputError
from coverslip.store.atomic import sweep, taking_turns, write_text
from coverslip.store.folder_record import FolderRecord, delete_record, read_record, write_record
from coverslip.store.ledger import MARKER, Ledger, files_under
from coverslip.store.outputs import OUTPUTS, UNFINISHED
from coverslip.store.ownership import holder_of, open_ledger
from coverslip.store.recognising import UNFINISHED_START, is_marked_unfinished

_UNFINISHED_TEXT = (
    UNFINISHED_START + ", so do not use them.\n"
    "`coverslip {command}` is still at work here, or was stopped. Run it again to finish, which removes this file.\n"
)


@dataclass(frozen=True)
class ResultsFolder:
    root: Path
    command: str

    @property
    def ledger(self) -> Ledger:
        return Ledger(self.root)

    @contextlib.contextmanager
    def publishing(self, record: FolderRecord, *, keep_earlier: bool = False) -> Iterator[None]:
        """Replace the earlier results by those that the block writes. Until it ends well, the folder is marked.

        The earlier report and tables go first, so that none can stand beside newer ones. Whoever writes a subfolder
        prunes it. With `keep_earlier`, all the earlier results are moved aside instead.
        """
        with taking_turns(self.ledger.lock):
            self.mark_unfinished()
            write_record(self.root, record)
            for path in self.written_files(OUTPUTS[self.command].results) if keep_earlier else ():
                self.ledger.move_aside(path)
            for name in OUTPUTS[self.command].files:
                self.ledger.withdraw(self.root / name)
            yield
            self.ledger.withdraw(self.root / UNFINISHED)

    def mark_unfinished(self) -> None:
        write_text(self.root / UNFINISHED, _UNFINISHED_TEXT.format(command=self.command))

    def written_files(self, names: tuple[str, ...] | None = None) -> list[Path]:
        """Return the files that Coverslip wrote under `names`, or under any, whether or not they were edited since."""
        names = names or (UNFINISHED, *OUTPUTS[self.command].names)
        return [path for name in names for path in files_under(self.root / name) if self.ledger.has_receipt(path)]

    def remove_if_empty(self) -> None:
        """Forget whose the folder was, and remove it if nothing is left but Coverslip's hidden bookkeeping."""
        delete_record(self.root)
        files = (path for path in self.root.rglob("*") if path.is_symlink() or not path.is_dir())
        is_empty = all(path.name == MARKER or path.parent == self.ledger.folder for path in files)
        if is_empty and not self.root.is_symlink():
            shutil.rmtree(self.root)


@contextlib.contextmanager
def claimed(
    root: Path,
    command: str,
    require_room: Callable[[], FolderRecord | None],
    make_way: Callable[[FolderRecord], None] = lambda holder: None,
) -> Iterator[ResultsFolder]:
    """Hold `root` for one command while the block lasts. Earlier results stay as they are until `publishing`.

    Args:
        root: The folder for the results.
        command: The command that writes them.
        require_room: Raises `InputError` if they cannot go there, and otherwise returns the record of what is there.
        make_way: Is given that record if it is another command's.
    """
    require_room()
    ledger = open_ledger(root)
    with taking_turns(ledger.claim_lock, waiting=f"Waiting for another command that is at work in {root}."):
        holder = require_room()  # The command that held the lock may have filled the folder.
        sweep(root)
        folder = ResultsFolder(root, command)
        with ledger.reporting_moves():
            if holder and holder.command != command:
                make_way(holder)
            if holder is None or holder.command != command:
                _start_afresh(folder)
            yield folder


def _start_afresh(folder: ResultsFolder) -> None:
    """A user who deleted a run's results may have kept its validation, so the record goes on naming that model."""
    earlier = read_record(folder.root)
    model = earlier.model if earlier and earlier.command == folder.command else None
    write_record(folder.root, FolderRecord(folder.command, model=model))
    folder.mark_unfinished()


def require_finished(root: Path, only_of: str | None = None) -> None:
    """Refuse to read results that a command is writing, or was stopped in writing. `only_of` may name that command."""
    if not is_marked_unfinished(root):
        return
    holder = holder_of(root)
    if holder is None or only_of in (None, holder.command):
        writer = f"`coverslip {holder.command}`" if holder else "the command that writes them"
        raise InputError(
            f"The results in {root} are unfinished: {writer} is still at work there, or was stopped. "
            "Let it finish, or run it again."
        )
