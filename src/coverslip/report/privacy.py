"""Keeping the folders of the user's machine out of what is passed around."""

import os
import re

# A path starts a word. This leaves "µm/px", "and/or" and "https://" alone.
_PATH_START = re.compile(r"(?<![\w/\\.…)\]+%-])(?<!:(?=//))(?:[A-Za-z]:[\\/]+|\\{2,}[^\\\s]+\\+[^\\]+\\+|/(?=\S))")
_FOLDER = re.compile(r"[^/\\\n\0]{1,255}[/\\]+")
_FOLDER_WITHOUT_SPACES = re.compile(r"[^/\\\s]+[/\\]+")


def without_folders(text: str) -> str:
    """Return `text` with each absolute path cut to its last folder and its file, as in `…/batch-2/P001.svs`.

    The last folder stays because it may be all that tells two files of one name apart. Names of folders may hold
    spaces, so the disk is asked where such a path ends.
    """
    if "/" not in text and "\\" not in text:
        return text
    text = text.replace("file:///", "/")
    pieces = []
    position = 0
    while root := _PATH_START.search(text, position):
        last_folder_start = _last_folder_start(text, root.start(), root.end())
        if last_folder_start is None:
            pieces.append(text[position : root.end()])
            position = root.end()
        else:
            pieces.append(text[position : root.start()] + "…/")
            position = last_folder_start
    return "".join([*pieces, text[position:]])


def _last_folder_start(text: str, path_start: int, root_end: int) -> int | None:
    """Return where the last folder of the path begins in `text`, or None if the path has no folder."""
    top_folder = _FOLDER.match(text, root_end)
    is_unix_path = text[path_start] == "/"
    if is_unix_path and not (top_folder and _is_folder(text[path_start : top_folder.end()])):
        return None  # It is a label such as "ER /PR/HER2".
    last_start = None
    position = root_end
    while folder := _FOLDER.match(text, position):
        if not _FOLDER_WITHOUT_SPACES.fullmatch(folder[0]) and not _is_folder(text[path_start : folder.end()]):
            break
        last_start = position
        position = folder.end()
    return last_start


def _is_folder(text: str) -> bool:
    return os.path.isdir(text)  # noqa: PTH112 (`Path.is_dir` raises for text that is too long to be a path.)
