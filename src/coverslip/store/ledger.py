"""Which files in a folder Coverslip wrote, and whether anyone has edited them since.

Every file that Coverslip writes leaves a receipt in a hidden folder at the root of the results. A receipt lists the
checksums that Coverslip has written at one path. Only a file that matches its receipt is ever replaced or deleted.
An empty receipt marks a file that was recognised by its content: it is Coverslip's, but may have been edited.
Each path has a receipt of its own, so that workers on many machines need no lock.
"""

import contextlib
import datetime
import itertools
import logging
import os
import shutil
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from coverslip.errors import RunError
from coverslip.store.keys import checksum, digest
from coverslip.text import some

logger = logging.getLogger(__name__)

LEDGER = ".coverslip-ledger"
MOVED_ASIDE = "moved-aside"
MARKER = ".coverslip"
"""This file marks a folder of Coverslip's own pictures or maps, which a search for inputs must skip."""


@dataclass(frozen=True)
class Ledger:
    """The receipts for the files under `root`."""

    root: Path

    @classmethod
    def above(cls, path: Path) -> "Ledger | None":
        """Return the nearest ledger above `path`. There is none outside the folders that a command has claimed."""
        return next((cls(folder) for folder in path.absolute().parents if (folder / LEDGER).is_dir()), None)

    @property
    def folder(self) -> Path:
        return self.root / LEDGER

    @property
    def lock(self) -> Path:
        """It is held briefly, while a table or list at the top of the folder is rewritten."""
        return self.folder / "lock"

    @property
    def claim_lock(self) -> Path:
        """It is held from the start to the end of a command whose results go here."""
        return self.folder / "claim"

    def create(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)

    def has_receipt(self, path: Path) -> bool:
        """Return whether Coverslip wrote a file at `path`. It may have been edited since."""
        return self._receipt(path).exists()

    def is_intact(self, path: Path) -> bool:
        """Return whether the file at `path` is exactly as Coverslip wrote it."""
        return _checksum_of_file(path) in self._checksums(path)

    def is_edited(self, path: Path) -> bool:
        """Return whether the file at `path` is known to differ from what Coverslip wrote there."""
        return bool(self._checksums(path)) and not self.is_intact(path)

    def adopt(self, path: Path) -> None:
        """Note that a file is Coverslip's, although nothing can show that it is unedited."""
        self._receipt(path).touch()

    def install(self, draft: Path, path: Path) -> None:
        """Rename `draft` to `path`. Whatever is there is first moved aside, unless replacing it loses nothing."""
        new_checksum = checksum(draft)
        with _naming_locked_file(path):
            old_checksum = _checksum_of_file(path)
            written = self._checksums(path)
            if old_checksum not in (new_checksum, *written) and os.path.lexists(path):
                self.move_aside(path)
            # The receipt comes first, so that a process that is killed leaves no file without one.
            if new_checksum not in written:
                with self._receipt(path).open("a", encoding="ascii") as receipt:
                    receipt.write(f"{new_checksum}\n")
            draft.replace(path)

    def withdraw(self, path: Path) -> None:
        """Take a file of Coverslip's out of the results. An edited one is moved aside, and a user's own one stays."""
        if not self.has_receipt(path):
            return
        with _naming_locked_file(path):
            if self.is_intact(path):
                path.unlink(missing_ok=True)
            elif os.path.lexists(path):
                self.move_aside(path)
        self._receipt(path).unlink(missing_ok=True)

    def hand_over(self, path: Path, heir: "Ledger") -> None:
        """Move a file, with its receipt, to the same place under the root of `heir`."""
        target = heir.root / self._relative(path)
        heir.withdraw(target)
        if os.path.lexists(target):
            heir.move_aside(target)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(self._receipt(path), heir._receipt(target))
        shutil.move(path, target)
        self._receipt(path).unlink()

    def move_aside(self, path: Path) -> None:
        """Move a file to the same place under `moved-aside/<date>`, where nothing is ever replaced."""
        today = datetime.date.today().isoformat()
        batches = itertools.chain([today], (f"{today}-{number}" for number in itertools.count(2)))
        targets = (self.root / MOVED_ASIDE / batch / self._relative(path) for batch in batches)
        target = next(target for target in targets if not os.path.lexists(target))
        target.parent.mkdir(parents=True, exist_ok=True)
        mark_as_output(self.root / MOVED_ASIDE)
        with contextlib.suppress(FileNotFoundError):  # Another process has just moved it.
            shutil.move(path, target)

    @contextlib.contextmanager
    def reporting_moves(self) -> Iterator[None]:
        """Warn once, when the block ends, of all the files that this process or its workers moved aside."""
        earlier = set(files_under(self.root / MOVED_ASIDE))
        try:
            yield
        finally:
            if moved := sorted(set(files_under(self.root / MOVED_ASIDE)) - earlier):
                batches = sorted({path.relative_to(self.root).parts[1] for path in moved})
                logger.warning(
                    "%d earlier file(s) were moved aside to %s, and not deleted. They had been edited, could not be "
                    "verified, or belong to another model, cohort or settings.",
                    len(moved),
                    some(self.root / MOVED_ASIDE / batch for batch in batches),
                )

    def _relative(self, path: Path) -> str:
        return path.absolute().relative_to(self.root.absolute()).as_posix()

    def _receipt(self, path: Path) -> Path:
        return self.folder / digest(self._relative(path))

    def _checksums(self, path: Path) -> list[str]:
        try:
            return self._receipt(path).read_text(encoding="ascii", errors="replace").split()
        except FileNotFoundError:
            return []


def is_reusable(path: Path) -> bool:
    """Return whether a stored unit of work is there, and has been neither edited nor damaged."""
    ledger = Ledger.above(path)
    return path.exists() and not (ledger and ledger.is_edited(path))


def withdraw(path: Path) -> None:
    """Take one file out of the results, by the rule of `Ledger.withdraw`."""
    if ledger := Ledger.above(path):
        ledger.withdraw(path)


def prune(folder: Path, keep: Collection[Path] = ()) -> None:
    """Withdraw Coverslip's files under `folder`, but for those to `keep`, and remove the folders that this empties."""
    ledger = Ledger.above(folder)
    if ledger is None:
        return
    for path in set(files_under(folder)) - set(keep):
        ledger.withdraw(path)
        with contextlib.suppress(OSError):  # Only an empty folder can be removed.
            path.parent.rmdir()


def files_under(path: Path) -> Iterator[Path]:
    """Yield the files at any depth under `path`, hidden ones aside. If it is no folder but exists, yield it alone."""
    if os.path.lexists(path) and not path.is_dir():
        yield path
    for parent, folders, names in os.walk(path):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from (Path(parent, name) for name in names if not name.startswith("."))


def mark_as_output(folder: Path) -> None:
    """Create `folder`, and keep the searches for slides and features out of it."""
    folder.mkdir(parents=True, exist_ok=True)
    if not os.path.lexists(folder / MARKER):
        (folder / MARKER).touch()


def _checksum_of_file(path: Path) -> str | None:
    """Return None unless `path` is a plain file. Coverslip writes no links, so a link is always the user's."""
    try:
        return checksum(path) if path.is_file() and not path.is_symlink() else None
    except FileNotFoundError:
        return None


@contextlib.contextmanager
def _naming_locked_file(path: Path) -> Iterator[None]:
    """Windows refuses to rename or delete a file that another program holds open."""
    try:
        yield
    except PermissionError as error:
        raise RunError(
            f"{path} cannot be replaced ({error.strerror}). If it is open in another program, such as Excel, close it. "
            "Otherwise check its permissions. Then run again: finished work is kept."
        ) from error
