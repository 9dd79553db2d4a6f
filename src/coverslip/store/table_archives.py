"""Tables that are zipped or compressed. They are unpacked in memory, and never beyond a limit."""

import bz2
import gzip
import lzma
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from coverslip.errors import InputError
from coverslip.text import some

_STREAMS = {".gz": gzip.GzipFile, ".bz2": bz2.BZ2File, ".xz": lzma.LZMAFile}
ARCHIVE_SUFFIXES = (".zip", ".tgz", *_STREAMS)
# zipfile raises RuntimeError for a password, and for a method of compression that it lacks.
_DAMAGE = (OSError, EOFError, RuntimeError, UnicodeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


def unpack(path: Path, max_megabytes: int) -> tuple[str, bytes]:
    """Return the name and the content of the one file that an archive holds."""
    if path.suffix.lower() == ".tgz" or path.stem.lower().endswith(".tar"):
        raise InputError(f"{path.name} is an archive of a folder. Unpack it, and name the table that it holds.")
    max_bytes = max_megabytes * 10**6
    read = _read_member if path.suffix.lower() == ".zip" else _read_stream
    try:
        name, content = read(path, max_bytes + 1)
    except _DAMAGE as error:
        raise InputError(
            f"{path.name} cannot be unpacked: {error}. Copy it again, or unpack it yourself and name the table."
        ) from error
    if len(content) > max_bytes:
        raise InputError(
            f"{path.name} has over {max_megabytes:,} MB once unpacked, and the limit is {max_megabytes:,}. "
            "Keep only the rows and columns needed."
        )
    return name, content


def _read_stream(path: Path, size: int) -> tuple[str, bytes]:
    with _STREAMS[path.suffix.lower()](path) as stream:
        return path.stem, stream.read(size)


def _read_member(path: Path, size: int) -> tuple[str, bytes]:
    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if _is_users_file(member)]
        if len(members) != 1:
            names = some(member.filename for member in members) or "none"
            raise InputError(
                f"{path.name} should hold one table, but holds {len(members)} files ({names}). "
                "Unpack it, and name the table."
            )
        # zipfile unpacks the other methods a whole block at a time, however large that block turns out.
        if members[0].compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"{path.name} is zipped by an unusual method. Unpack it, and name the table.")
        with archive.open(members[0]) as stream:
            return members[0].filename, stream.read(size)


def _is_users_file(member: zipfile.ZipInfo) -> bool:
    """Tell a file from a folder, and from the hidden files that macOS adds to an archive."""
    return not member.is_dir() and not PurePosixPath(member.filename).name.startswith(".")
