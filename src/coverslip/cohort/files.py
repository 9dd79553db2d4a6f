"""Finding per-slide files, and the slide that each stands for."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from coverslip.errors import InputError
from coverslip.store.features import FEATURE_SUFFIXES
from coverslip.store.ledger import MARKER
from coverslip.text import fold_text, some

SLIDE_SUFFIXES = (
    *(".ome.tiff", ".ome.tif", ".ome.btf", ".svs", ".svslide", ".tif", ".tiff", ".btf", ".tf8", ".qptiff", ".ndpi"),
    *(".vms", ".vmu", ".mrxs", ".scn", ".bif", ".czi", ".dcm", ".avs", ".png", ".jpg", ".jpeg"),
)
_INNER_SUFFIXES = (*SLIDE_SUFFIXES, ".ome")
ANNOTATION_SUFFIXES = (".geojson", ".json", ".xml")
# What lies beside slides and is plainly not one. Any other file is tried, so that no format is skipped in silence.
_COMPANIONS = (
    *(".txt", ".csv", ".tsv", ".xlsx", ".xls", ".md", ".pdf", ".html", ".toml", ".yaml", ".log", ".md5", ".parcel"),
    *(".ini", ".dat", ".db", ".ndpa", ".qpdata", ".qpproj", ".parquet", ".safetensors", ".py", ".sh"),
    *(".opt", "dicomdir"),
    *ANNOTATION_SUFFIXES,
    *FEATURE_SUFFIXES,
)
# What operating systems and file servers put at the top of a disk. Some hold deleted slides, and some cannot be opened.
_SYSTEM_FOLDERS = ("__macosx", "$recycle.bin", "system volume information", "lost+found", "#recycle", "@eadir")
_MIRAX = (".dat", ".ini")
_INDEXES = (".vms", ".vmu")
"""Hamamatsu's text files, which name the images that make up the slide."""
_NAMED_PART = re.compile(rb"^(?:ImageFile|MapFile|MacroImage)[^=\n]*=([^/\r\n\0]{1,255})", re.MULTILINE)


def slide_name(file_name: str) -> str:
    """A file's name less one known extension. Other dots are part of the name."""
    known = (*SLIDE_SUFFIXES, *FEATURE_SUFFIXES, *ANNOTATION_SUFFIXES, ".parquet")
    suffix = next((suffix for suffix in known if file_name.lower().endswith(suffix)), "")
    return file_name[: len(file_name) - len(suffix)]


def slide_key(file_name: str) -> str:
    """Return the slide's name as it is compared, which is the same for `s.svs`, `s.xml` and `s.svs.xml`."""
    key = fold_text(slide_name(file_name))
    # Tools add their extension to the slide's whole file name, or replace only the `.tif` of `.ome.tif`.
    while key.endswith(_INNER_SUFFIXES) and (stem := key.rpartition(".")[0]):
        key = stem
    return key


def _walk(inputs: Iterable[Path]) -> Iterator[Path]:
    seen: set[Path] = set()
    for root in inputs:
        if not root.exists():
            raise InputError(f"{root} does not exist.")
        if root.is_file():
            yield root
            continue
        for folder, folders, names in os.walk(root, onerror=_refuse, followlinks=True):
            if (real := Path(folder).resolve()) in seen or (MARKER in names and Path(folder) != root):
                folders.clear()
                continue
            seen.add(real)
            folders[:] = sorted(name for name in folders if not name.casefold().startswith((".", *_SYSTEM_FOLDERS)))
            yield from (Path(folder, name) for name in sorted(names) if not name.startswith("."))


def _refuse(error: OSError) -> None:
    raise InputError(f"{error.filename} cannot be searched: {error.strerror}.")


def find_slides(inputs: Iterable[Path]) -> list[Path]:
    """Every file that may be a slide. The parts of a slide that has several are left to its main file."""
    found = dict.fromkeys(path.absolute() for path in _walk(inputs) if not path.name.lower().endswith(_COMPANIONS))
    parts = {part for path in found if path.suffix.lower() in _INDEXES for part in slide_parts(path)[1:]}
    return [path for path in found if path not in parts]


def slide_parts(path: Path) -> list[Path]:
    """The files that hold a slide, the main one first."""
    suffix = path.suffix.lower()
    if path.is_dir():
        return sorted(own for own in path.iterdir() if own.suffix.lower() == ".dcm" and not own.name.startswith("."))
    if suffix == ".mrxs":
        return [path, *sorted(own for own in path.with_suffix("").glob("[!.]*") if own.suffix.lower() in _MIRAX)]
    if suffix in _INDEXES and os.access(path, os.R_OK):
        with path.open("rb") as file:
            named = [path.parent / os.fsdecode(name) for name in _NAMED_PART.findall(file.read(1 << 16))]
        return [path, *filter(Path.is_file, named)]
    return [path]


def find_files(inputs: Iterable[Path], suffixes: Sequence[str]) -> list[Path]:
    return list(dict.fromkeys(path.absolute() for path in _walk(inputs) if path.name.lower().endswith(tuple(suffixes))))


def find_named(folder: Path, suffixes: Sequence[str]) -> dict[str, Path]:
    if not (paths := find_files([folder], suffixes)):
        raise InputError(f"{folder} holds no {some(suffixes, 8)} files.")
    return one_per_slide(paths, suffixes)


def one_per_slide(files: Iterable[Path], suffixes: Sequence[str]) -> dict[str, Path]:
    """By the slide's key. Where a slide has several kinds of file, its plain name wins, and then the earlier suffix."""

    def preference(path: Path) -> tuple[bool, int]:
        has_two_extensions = fold_text(slide_name(path.name)) != slide_key(path.name)
        return has_two_extensions, [path.name.lower().endswith(suffix) for suffix in suffixes].index(True)

    by_slide = defaultdict(list)
    for path in files:
        by_slide[slide_key(path.name)].append(path)
    for paths in by_slide.values():
        paths.sort(key=preference)
        if len(paths) > 1 and paths[0].suffix.lower() == paths[1].suffix.lower():
            raise InputError(f"{paths[0]} and {paths[1]} stand for the same slide. Name a folder that holds only one.")
    return {key: paths[0] for key, paths in by_slide.items()}
