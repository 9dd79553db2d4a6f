"""The rules by which a file is replaced, moved aside or left alone."""

import ast
import ntpath
import os
from pathlib import Path

import pytest

import coverslip
from coverslip.store.atomic import write_text
from coverslip.store.contents import SlideEntry, read_contents, write_contents
from coverslip.store.ledger import files_under, prune
from coverslip.store.ownership import open_ledger


def texts(folder):
    return sorted(path.read_text() for path in files_under(folder))


def test_an_unedited_file_is_replaced_and_each_edited_one_is_kept(tmp_path):
    open_ledger(tmp_path)
    path = tmp_path / "tables" / "a.csv"
    write_text(path, "first")
    write_text(path, "second")
    assert texts(tmp_path) == ["second"]
    for edit in ("edit 1", "edit 2"):
        path.write_text(edit)
        write_text(path, "third")
    assert path.read_text() == "third"
    assert texts(tmp_path / "moved-aside") == ["edit 1", "edit 2"]


def test_an_edit_that_keeps_the_size_and_the_date_is_noticed(tmp_path):
    open_ledger(tmp_path)
    path = tmp_path / "a.csv"
    write_text(path, "0.61")
    before = path.stat()
    path.write_text("0.16")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    write_text(path, "0.70")
    assert texts(tmp_path) == ["0.16", "0.70"]


def test_a_link_or_a_folder_in_a_files_place_is_moved_and_its_target_is_untouched(tmp_path):
    out = open_ledger(tmp_path / "out").root
    (tmp_path / "mine.csv").write_text("linked")
    (out / "a.csv").symlink_to(tmp_path / "mine.csv")
    (out / "b.csv").mkdir()
    (out / "b.csv" / "note").write_text("within")
    write_text(out / "a.csv", "ours")
    write_text(out / "b.csv", "ours")
    assert (tmp_path / "mine.csv").read_text() == "linked"
    assert texts(out / "moved-aside") == ["linked", "within"]


def test_pruning_deletes_ours_moves_the_edited_and_leaves_the_users(tmp_path):
    open_ledger(tmp_path)
    figures = tmp_path / "figures"
    for name in ("current", "stale", "edited"):
        write_text(figures / name, name)
    (figures / "edited").write_text("my edit")
    (figures / "mine").write_text("mine")
    prune(figures, keep=[figures / "current"])
    assert texts(figures) == ["current", "mine"]
    assert texts(tmp_path / "moved-aside") == ["my edit"]


def test_a_file_that_is_open_in_excel_is_named_and_kept(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError(13, "The process cannot access the file because it is being used by another process")

    open_ledger(tmp_path)
    write_text(tmp_path / "metrics.csv", "old")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", refuse)
        with pytest.raises(coverslip.RunError, match=r"metrics\.csv cannot be replaced.*Excel, close it"):
            write_text(tmp_path / "metrics.csv", "new")
    assert texts(tmp_path) == ["old"]
    write_text(tmp_path / "metrics.csv", "new")
    assert texts(tmp_path) == ["new"]


def test_a_slide_on_another_windows_drive_is_listed_by_its_whole_path(tmp_path, monkeypatch):
    slide = tmp_path / "share" / "a.svs"
    monkeypatch.setattr(os.path, "relpath", lambda path, start: ntpath.relpath(f"D:{path}", f"C:{start}"))
    write_contents(tmp_path / "out", [SlideEntry("a", "P1", slide)])
    assert read_contents(tmp_path / "out")[0].path == slide


def test_only_the_store_package_deletes_or_moves_files():
    source = Path(coverslip.__file__).parent
    destructive = {"unlink", "rmtree", "move", "rmdir"}
    offenders = [
        f"{path.relative_to(source)}:{node.lineno}"
        for path in source.rglob("*.py")
        if path.parent != source / "store"
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Attribute) and node.attr in destructive
    ]
    assert offenders == []
