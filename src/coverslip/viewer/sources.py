"""What a folder of results holds of each slide. The viewer and the export both read it through here."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from shapely import MultiPolygon

from coverslip.cohort.fingerprints import slide_fingerprint
from coverslip.errors import InputError
from coverslip.slides.annotations import read_regions
from coverslip.slides.reader import MAX_SIDE
from coverslip.slides.slide import Box
from coverslip.store.contents import CONTENTS, SlideEntry, read_contents
from coverslip.store.maps import TileMap, maps_path, read_maps
from coverslip.store.results_folder import require_finished
from coverslip.tissue import read_artefacts, read_tissue
from coverslip.tissue.picture import COLOURS

Colour = tuple[int, int, int]

AREAS = ("tissue", "artefacts", "regions")
MAP_SOURCES = {"models": "Heat map", "gradcam": "Grad-CAM", "similarity": "Similarity"}
# Those of Okabe and Ito's colours that stand out against H&E. Their order is that of the type codes, which end in -1.
NUCLEI_COLOURS: dict[str, Colour] = {
    "Lymphocyte": (240, 228, 66),
    "Epithelial": (86, 180, 233),
    "Stromal": (0, 158, 115),
    "Untyped": (0, 0, 0),
}


class Area(NamedTuple):
    name: str
    colour: Colour
    outline: MultiPolygon


def read_entries(folder: Path) -> list[SlideEntry]:
    require_finished(folder)
    if not (folder / CONTENTS).is_file():
        raise InputError(
            f"{folder} has no {CONTENTS}, so it is not a folder of results. "
            "Give a study's `out`, or the --out of `predict` or `extract`."
        )
    with _reading(folder / CONTENTS):
        entries = read_contents(folder)
        if odd := [entry.name for entry in entries if entry.name in ("", "..") or Path(entry.name).name != entry.name]:
            raise ValueError(f"{odd[0]!r} is not a slide's name")
    return entries


def require_same_image(entry: SlideEntry) -> None:
    """Refuse the layers of a slide whose file now holds another image than the one that they were made from."""
    if entry.path and entry.fingerprint and entry.path.exists():
        with _reading(entry.path):
            fingerprint = slide_fingerprint(entry.path)
        if fingerprint != entry.fingerprint:
            raise InputError(
                f"{entry.path.name} has been replaced since these results were made, so their layers and prediction "
                "belong to another image. Run the command that made them again."
            )


def read_areas(entry: SlideEntry, layer: str, bounds: Box | None) -> list[Area]:
    """One of `AREAS`, class by class. `bounds` is None where the slide is not at hand."""
    path = entry.regions if layer == "regions" else entry.tissue
    if path is None or not path.exists():
        return []
    with _reading(path):
        if layer == "tissue":
            found = [Area("Tissue", COLOURS["usable"], read_tissue(path))]
        elif layer == "regions":
            area = read_regions(path, classes=entry.region_classes, bounds=bounds or (0, 0, MAX_SIDE, MAX_SIDE))
            found = [Area("Regions", COLOURS["regions"], area)]
        else:
            artefacts = read_artefacts(path).items()
            found = [Area(name.replace("_", " ").capitalize(), COLOURS[name], area) for name, area in artefacts]
    return [area for area in found if not area.outline.is_empty]


def read_tile_maps(folder: Path, entry: SlideEntry, source: str) -> list[TileMap]:
    path = maps_path(folder, source, entry.name)
    with _reading(path):
        return read_maps(path) if path.exists() else []


def nuclei_file(entry: SlideEntry) -> Path | None:
    return entry.nuclei if entry.nuclei and entry.nuclei.exists() else None


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} cannot be read ({error}). Delete it, and run the command that made it.") from error
