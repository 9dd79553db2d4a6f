"""Choosing, by their classes, the outlines of a file that count and those that are cut out."""

import enum
import re
from collections.abc import Sequence
from dataclasses import dataclass

import shapely
from shapely import MultiPolygon

from coverslip.errors import InputError
from coverslip.slides.annotations.class_names import (
    NUMBERED_TUMOUR_GROUPS,
    TMA_CORE,
    Meaning,
    denies_epithelium,
    meaning_of_name,
    names_epithelium,
    telling_name,
)
from coverslip.slides.annotations.outlines import Annotation, valid_area
from coverslip.text import fold_text, some

_CLASSES_LISTED = 20
# A hole that is drawn by hand may cross the edge of its outline, while a neighbour overlaps it only slightly.
_SHARE_INSIDE = 0.5
_NOT_COUNTED = (Meaning.EXCLUSION, Meaning.FRAME, Meaning.IGNORED)


class Purpose(enum.Enum):
    """What the outlines of a file are taken to show."""

    TUMOUR = "tumour"
    EPITHELIUM = "epithelium"
    TISSUE = "tissue"


@dataclass(frozen=True, eq=False)
class Region:
    """An outline that encloses a valid area, with its class."""

    area: MultiPolygon
    label: str
    """The name by which messages call its class."""
    kind: str
    """What the outlines of one class have in common."""
    meaning: Meaning
    names: frozenset[str]
    """All that it answers to, as names are compared."""

    @classmethod
    def of(cls, annotation: Annotation) -> "Region":
        """Return the region of an annotation whose geometry has been repaired."""
        names = (*annotation.outline.names, annotation.label)
        label = telling_name(names) or annotation.label
        kind = fold_text(label)
        if annotation.titled:
            kind = re.sub(r"[\W\d_]+$", "", kind)  # "Focus 1" and "Focus 2" are two of a kind.
        return cls(annotation.outline.geometry, label, kind, meaning_of_name(label), frozenset(map(fold_text, names)))


def named(regions: Sequence[Region], names: Sequence[str]) -> list[Region]:
    """Return the regions that answer to any of `names`."""
    folded = {fold_text(name) for name in names}
    return [region for region in regions if region.names & folded]


def split_classes(classes: Sequence[str] | None) -> tuple[list[str], list[str]]:
    """Return the names that count, and those that a leading `!` cuts out."""
    wanted = [name for name in classes or () if not name.startswith("!")]
    unwanted = [name[1:] for name in classes or () if name.startswith("!")]
    return wanted, unwanted


def select_area(
    regions: Sequence[Region], classes: Sequence[str] | None, purpose: Purpose, source: str
) -> MultiPolygon:
    """Return the area that `classes` select or, with none, that which plainly serves `purpose`.

    Raises `InputError` if nothing is selected, or if the choice is unclear. The message calls the file `source`.
    """
    wanted, unwanted = split_classes(classes)
    if wanted:
        chosen = _by_name(regions, wanted, source)
    elif purpose is Purpose.TISSUE:
        chosen = _tissue(regions)
    else:
        chosen = [region for region in regions if region.meaning not in _NOT_COUNTED]
        is_clear = _is_epithelium(chosen) if purpose is Purpose.EPITHELIUM else _is_tumour(chosen)
        if not chosen or not (is_clear or unwanted):
            raise InputError(_unclear(regions, purpose, source))
    # A class that is asked for by name counts, whatever it usually means.
    wanted_labels = {fold_text(name) for name in wanted}
    others = [region for region in regions if fold_text(region.label) not in wanted_labels]
    exclusions = [region for region in others if region.meaning is Meaning.EXCLUSION]
    cut = valid_area([region.area for region in exclusions + named(regions, unwanted)])
    ignored = [region for region in others if region.meaning is Meaning.IGNORED]
    counted = set(chosen)
    normal = [region for region in others if region.meaning is Meaning.NORMAL and region not in counted]
    tumours = [region for region in chosen if _may_be_tumour(region)]
    rest = [region for region in chosen if not _may_be_tumour(region)]
    areas = _without_holes(tumours, ignored + normal) + _without_holes(rest, ignored)
    return valid_area(valid_area(areas) - cut)


def _by_name(regions: Sequence[Region], wanted: Sequence[str], source: str) -> list[Region]:
    chosen = named(regions, wanted)
    if not chosen:
        raise InputError(
            f"{source} has no region of class {' or '.join(map(repr, wanted))}. Classes found: {_listed(regions)}. "
            "Add those that are tumour to `region_classes` under [cohort], or give each with --region-class."
        )
    return chosen


def _tissue(regions: Sequence[Region]) -> list[Region]:
    """Return the outlines of tissue, whatever its type. A `Region*` serves only where nothing else is drawn."""
    drawn = [region for region in regions if region.meaning not in _NOT_COUNTED or region.label == TMA_CORE]
    return drawn or [region for region in regions if region.meaning is Meaning.FRAME]


def _is_one_class(regions: Sequence[Region]) -> bool:
    return len({region.kind for region in regions}) == 1


def _is_tumour(regions: Sequence[Region]) -> bool:
    meanings = {region.meaning for region in regions}
    return meanings == {Meaning.TUMOUR} or (meanings == {Meaning.UNKNOWN} and _is_one_class(regions))


def _is_epithelium(regions: Sequence[Region]) -> bool:
    if all(names_epithelium(region.label) for region in regions):
        return True
    return _is_one_class(regions) and not denies_epithelium(regions[0].label)


def _may_be_tumour(region: Region) -> bool:
    return region.meaning is Meaning.TUMOUR or region.label in NUMBERED_TUMOUR_GROUPS


def _inside(candidates: Sequence[Region], hosts: Sequence[Region]) -> list[Region]:
    """Return the candidates that lie mostly within the hosts."""
    if not candidates:
        return []
    host_area = valid_area([host.area for host in hosts])
    return [region for region in candidates if (region.area & host_area).area > _SHARE_INSIDE * region.area.area]


def _without_holes(hosts: Sequence[Region], candidates: Sequence[Region]) -> list[MultiPolygon]:
    """Return each host's area, less the candidates inside the hosts. A host smaller than a hole is an island."""
    holes = [region.area for region in _inside(candidates, hosts)]
    tree = shapely.STRtree(holes)
    areas = []
    for host in hosts:
        smaller = [holes[index] for index in tree.query(host.area) if holes[index].area < host.area.area]
        areas.append(valid_area(host.area - valid_area(smaller)) if smaller else host.area)
    return areas


def _labels(regions: Sequence[Region]) -> list[str]:
    return sorted({region.label for region in regions})


def _listed(regions: Sequence[Region]) -> str:
    return some(map(repr, _labels(regions)), _CLASSES_LISTED)


def _unclear(regions: Sequence[Region], purpose: Purpose, source: str) -> str:
    """Return the message for a file whose classes do not say which outlines are wanted."""
    if purpose is Purpose.EPITHELIUM:
        return (
            f"{source} has outlines that seem not to be epithelium, among {_listed(regions)}. Keep only the "
            "epithelium in the files of `epithelium`, in one class, and give any holes the class Exclusion."
        )
    problem = f"{source} has outlines that seem not to be tumour, among {_listed(regions)}."
    suggestion = _suggested_classes(regions)
    if not suggestion:
        return (
            f"{problem} Name those that are, in `region_classes` under [cohort] or each with --region-class. "
            "Name those that mark holes too, with a leading !, which cuts a class out."
        )
    names = ", ".join(f'"{name}"' for name in suggestion)
    options = " ".join(f"--region-class '{name}'" for name in suggestion)
    return (
        f"{problem} Name the classes to use, such as `region_classes = [{names}]` under [cohort], or {options}. "
        "A leading ! cuts a class out."
    )


def _suggested_classes(regions: Sequence[Region]) -> list[str]:
    """Return the classes that look like tumour, then each class that is drawn inside them, with its `!`."""
    tumours = [region for region in regions if _may_be_tumour(region)]
    others = [region for region in regions if not _may_be_tumour(region) and region.meaning not in _NOT_COUNTED]
    holes = []
    for label in _labels(_inside(others, tumours)):
        # A `!` cuts out every outline of its class, and so would erase a tumour that one of them surrounds.
        if not any(_surrounds(other, tumour) for other in named(others, [label]) for tumour in tumours):
            holes.append(f"!{label}")
    return _labels(tumours) + holes


def _surrounds(outer: Region, inner: Region) -> bool:
    if outer.area.area <= inner.area.area or not outer.area.intersects(inner.area):
        return False
    return (outer.area & inner.area).area > _SHARE_INSIDE * inner.area.area
