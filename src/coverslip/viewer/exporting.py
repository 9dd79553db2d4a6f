"""`export`: each slide's layers as GeoJSON files for QuPath, or its features for STAMP."""

import itertools
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from coverslip.errors import InputError, RunError
from coverslip.slides import reopen_slide
from coverslip.slides.annotations.writing import Origin, annotations, write_collection
from coverslip.slides.slide import Box
from coverslip.store.atomic import replacing
from coverslip.store.contents import SlideEntry
from coverslip.store.ledger import Ledger, withdraw
from coverslip.store.ownership import open_ledger, require_replaceable
from coverslip.store.stamp_files import list_stamp_files, write_stamp_file
from coverslip.text import nearest, some
from coverslip.viewer.objects import by_grid, detections, tiles
from coverslip.viewer.sources import (
    AREAS,
    MAP_SOURCES,
    nuclei_file,
    read_areas,
    read_entries,
    read_tile_maps,
    require_same_image,
)

log = logging.getLogger(__name__)

LAYERS = (*AREAS, *MAP_SOURCES, "nuclei")
FORMATS = ("qupath", "stamp")
ORIGINS = ("bounds", "image")
_START_OF_EXPORT = b'{"type":"FeatureCollection","level0_origin":'


def export(
    folder: Path | str,
    out: Path | str,
    *,
    slides: Sequence[str] | None = None,
    layers: Sequence[str] = LAYERS,
    origin: Literal["bounds", "image"] = "bounds",
    format: Literal["qupath", "stamp"] = "qupath",
) -> list[Path]:
    """Write `<out>/<slide>/<layer>.geojson` for the named slides or patients, or for all, and list the files.

    Pixels count from the corner of the scanned bounds, as QuPath's do, or else from the corner of the image. With
    `format="stamp"`, write `<out>/<feature set>/<slide>.h5` in STAMP's layout instead.
    """
    _require_known([format], FORMATS, "a format")
    entries = _chosen(read_entries(Path(folder)), slides)
    if format == "qupath":
        return _export_layers(Path(folder), entries, Path(out), layers, origin)
    if tuple(layers) != LAYERS or origin != "bounds":
        raise InputError("STAMP's files hold features, and have no layers or origin. Leave out --layer and --origin.")
    return _export_features(entries, Path(out))


def _export_features(entries: Sequence[SlideEntry], out: Path) -> list[Path]:
    sources = {out / target: source for source, target in list_stamp_files(entries)}
    for target in sources:
        require_replaceable(target)
    for feature_set in {target.parent for target in sources}:
        open_ledger(feature_set)
    for target, source in sources.items():
        write_stamp_file(source, target)
    return list(sources)


def _export_layers(
    folder: Path, entries: Sequence[SlideEntry], out: Path, layers: Sequence[str], origin: str
) -> list[Path]:
    _require_known(layers, LAYERS, "a layer")
    _require_known([origin], ORIGINS, "an origin")
    for entry in entries:
        for path in _exported_files(out / entry.name, layers):
            require_replaceable(path, _START_OF_EXPORT)
    written: list[Path] = []
    failures = []
    for done, entry in enumerate(entries, 1):
        try:
            written += _export_slide(folder, entry, out / entry.name, layers, origin)
            log.info("Exported %s (slide %d of %d).", entry.name, done, len(entries))
        except InputError as error:
            log.warning("%s", error)
            failures.append(error)
    if failures:
        kind = RunError if written else InputError
        raise kind(f"{len(failures)} of {len(entries)} slides could not be exported. The first: {failures[0]}")
    if not written:
        raise InputError(f"{folder} holds none of {', '.join(layers)} for these slides. Choose other layers.")
    if origin == "bounds" and (unseen := [entry.name for entry in entries if entry.path is None]):
        log.warning("With no slide file, pixels count from the corner of the image: %s.", some(unseen))
    return written


def _export_slide(folder: Path, entry: SlideEntry, out: Path, layers: Sequence[str], origin: str) -> list[Path]:
    """Write one slide's layers to `out`, in place of all that those layers had there."""
    require_same_image(entry)
    bounds = _bounds(entry, needed=origin == "bounds")
    corner = bounds[:2] if bounds and origin == "bounds" else (0, 0)
    written: list[Path] = []
    with Ledger(out).reporting_moves():
        for name, lines in _files(folder, entry, layers, bounds, corner):
            if not written:  # A slide with none of these layers gets no folder.
                open_ledger(out)
            path = out / f"{name}.geojson"
            with replacing(path) as draft:
                write_collection(draft, lines, corner)
            written.append(path)
        # Other layers may have been exported here from other results, such as nuclei from a store.
        written_layers = [layer for layer in layers if out / f"{layer}.geojson" in written]
        for path in set(_exported_files(out, written_layers)) - set(written):
            withdraw(path)
    return written


def _exported_files(out: Path, layers: Sequence[str]) -> list[Path]:
    """Return the files in a slide's folder that have the names under which `layers` are exported."""
    numbered = [layer for layer in layers if layer in MAP_SOURCES]
    patterns = [*(f"{layer}.geojson" for layer in layers), *(f"{layer}-[0-9].geojson" for layer in numbered)]
    return [path for pattern in patterns for path in out.glob(pattern)]


def _chosen(entries: list[SlideEntry], names: Sequence[str] | None) -> list[SlideEntry]:
    if names is None:
        return entries
    _require_known(names, [entry.name for entry in entries] + [entry.patient for entry in entries], "a slide here")
    return [entry for entry in entries if entry.name in names or entry.patient in names]


def _require_known(names: Sequence[str], known: Sequence[str], what: str) -> None:
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"{unknown[0]!r} is not {what}.{nearest(unknown[0], known)} Choose from {some(known, 8)}.")


def _bounds(entry: SlideEntry, *, needed: bool) -> Box | None:
    if entry.path is None:
        return None
    try:
        with reopen_slide(entry.path, entry.mpp) as slide:
            return slide.bounds
    except InputError as error:
        if needed:
            raise InputError(f"{error} Its bounds are needed: put it back, or pass --origin image.") from error
        return None


def _files(
    folder: Path, entry: SlideEntry, layers: Sequence[str], bounds: Box | None, origin: Origin
) -> Iterator[tuple[str, Iterator[str]]]:
    """The name and the features of each file."""
    for layer in dict.fromkeys(layers):
        if layer in MAP_SOURCES:
            for number, maps in enumerate(by_grid(read_tile_maps(folder, entry, layer)), 1):
                yield f"{layer}-{number}" if number > 1 else layer, tiles(maps, MAP_SOURCES[layer], origin)
        elif layer in AREAS:
            if areas := read_areas(entry, layer, bounds):
                yield layer, itertools.chain(*(annotations(own.outline, own.name, own.colour, origin) for own in areas))
        elif path := nuclei_file(entry):
            yield layer, detections(path, entry.mpp, origin)
