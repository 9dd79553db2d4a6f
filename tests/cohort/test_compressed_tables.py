import bz2
import gzip
import io
import lzma
import zipfile

import openpyxl
import pytest

from coverslip import InputError
from coverslip.store import table_grids
from coverslip.store.table_reader import read_table

TEXT = "case;age\nZoë;61\n".encode()


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def workbook():
    book = openpyxl.Workbook()
    book.active.append(["case", "age"])
    book.active.append(["Zoë", 61])
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


READABLE = {
    "a.csv.gz": gzip.compress(TEXT),
    "a.tsv.bz2": bz2.compress(TEXT),
    "a.csv.XZ": lzma.compress(TEXT),
    "mac.zip": zipped({"data/": b"", "data/a.csv": TEXT, "__MACOSX/data/._a.csv": b"\0"}),
    # pandas names the member after the archive.
    "a.csv.zip": zipped({"./a.csv.zip": TEXT}),
    "book.zip": zipped({"a.xlsx": workbook()}),
}
UNREADABLE = {
    "two.zip": (zipped({"a.csv": TEXT, "b.csv": TEXT}), r"holds 2 files \(a.csv, b.csv\)"),
    "cut.csv.gz": (gzip.compress(TEXT)[:-9], "cannot be unpacked"),
    "plain.zip": (TEXT, "cannot be unpacked"),
    "clinical.tar.gz": (gzip.compress(TEXT), "archive of a folder"),
    "large.csv.gz": (gzip.compress(TEXT * 100_000), "over 1 MB once unpacked"),
    "large.zip": (zipped({"a.csv": TEXT * 100_000}), "over 1 MB once unpacked"),
}


@pytest.mark.parametrize("name", READABLE)
def test_a_compressed_table_reads_as_the_plain_one(tmp_path, name):
    (tmp_path / name).write_bytes(READABLE[name])
    table = read_table(tmp_path / name, ["case"])
    assert (table.header, table.rows) == (["case", "age"], [["Zoë", "61"]])


@pytest.mark.parametrize("name", UNREADABLE)
def test_an_archive_that_is_not_one_table_within_the_limit_is_refused(tmp_path, monkeypatch, name):
    content, message = UNREADABLE[name]
    (tmp_path / name).write_bytes(content)
    monkeypatch.setattr(table_grids, "MAX_MEGABYTES", 1)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / name)
