"""Faults of annotation files, and properties of their readers."""

import contextlib
import json
from functools import reduce

import pytest
import shapely
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from shapely import MultiPolygon, Polygon, box
from shapely.geometry import mapping

from coverslip import InputError
from coverslip.slides.annotations import outlines, read_regions
from coverslip.tissue import tile_grid

SQUARE = box(0, 0, 100, 100)
corners = st.tuples(st.integers(0, 40), st.integers(0, 40))
rings = st.lists(corners, min_size=3, max_size=8)


def feature(geometry, name="Tumor", **properties):
    geometry = geometry if isinstance(geometry, dict) else mapping(geometry)
    return {"type": "Feature", "geometry": geometry, "properties": {"classification": {"name": name}} | properties}


def points(tag, ring):
    return "".join(f'<{tag} Order="{order}" X="{x}" Y="{y}"/>' for order, (x, y) in enumerate(ring))


def as_asap(rings, groups=""):
    drawn = (f'<Annotation PartOfGroup="0"><Coordinates>{points("Coordinate", ring)}</Coordinates>' for ring in rings)
    return f"<ASAP_Annotations>{'</Annotation>'.join(drawn)}</Annotation>{groups}</ASAP_Annotations>"


def as_imagescope(rings):
    drawn = "".join(f"<Region><Vertices>{points('Vertex', ring)}</Vertices></Region>" for ring in rings)
    return f"<Annotations><Annotation><Regions>{drawn}</Regions></Annotation></Annotations>"


def as_qupath(rings):
    return [feature(Polygon(ring)) for ring in rings]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("regions")

    def read(content, classes=None, bounds=(0, 0, 1000, 1000)):
        path = folder / ("a.xml" if isinstance(content, str) else "a.geojson")
        path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
        return read_regions(path, classes=classes, bounds=bounds)

    return read


def test_a_region_that_counts_from_another_origin_is_questioned(read, caplog):
    assert read(feature(SQUARE), bounds=(900, 900, 150, 150)).area == 10_000
    assert not caplog.text
    read(feature(box(100, 100, 200, 200)), bounds=(100, 100, 150, 150))
    assert "lies off the slide" in caplog.text


def test_tiles_keep_out_of_holes_and_reach_every_piece(read):
    area = read(feature(MultiPolygon([box(0, 0, 300, 300) - box(100, 100, 200, 200), box(500, 0, 600, 100)])))
    expected = {(x, y) for x in (0, 100, 200) for y in (0, 100, 200)} - {(100, 100)} | {(500, 0)}
    assert set(map(tuple, tile_grid(area, side=100, mpp=1).coords.tolist())) == expected


def test_regions_inside_other_objects_are_found(read):
    nested = reduce(lambda inner, _: {"type": "GeometryCollection", "geometries": [inner]}, range(6), mapping(SQUARE))
    assert read(feature(nested)).equals(SQUARE)
    assert read(feature(box(0, 0, 500, 500), "Tissue", childObjects=[feature(SQUARE)]), ["Tumor"]).equals(SQUARE)


def test_the_cells_of_an_older_qupath_are_no_regions(read):
    cell = feature(box(500, 500, 509, 509)) | {"id": "PathCellObject"}
    assert read([feature(SQUARE) | {"id": "PathAnnotationObject"}, cell], ["Tumor"]).equals(SQUARE)


def test_a_class_matches_however_its_accent_is_stored(read):
    assert read([feature(SQUARE, "Ne\u0301crose"), feature(box(0, 0, 9, 900), "Nécrose")], ["nécrose"]).area == 17_200


@pytest.mark.parametrize(
    ("coordinates", "area"),
    [
        ([[(0, 0), (10, 0), (10, 10), (50, 50), (10, 10), (0, 10)]], 100),
        ([[(0, 0), (10, 0), (10, 10), (0, 10)], [(5, 2), (15, 2), (15, 4), (5, 4)]], 90),
        ([[(0, 0, 3), (10, 0, 3), (10, 0, 3), (10, 10, 3), (0, 10, 3)]], 100),
    ],
    ids=["spike", "hole across the edge", "repeated vertex with a depth"],
)
def test_an_invalid_outline_is_repaired_to_what_was_drawn(read, coordinates, area):
    assert read(feature({"type": "Polygon", "coordinates": coordinates})).area == area


@given(st.lists(rings, min_size=1, max_size=3))
def test_any_scribble_gives_the_same_valid_area_in_every_format(read, rings):
    drawn = shapely.union_all([shapely.make_valid(Polygon(ring)).buffer(0) for ring in rings])
    assume(drawn.area > 1)
    first, *others = (read(write(rings)) for write in (as_qupath, as_asap, as_imagescope))
    assert all(area.is_valid and (area ^ first).area < 1e-6 for area in (first, *others))
    assert (drawn - first).area < 1e-6
    assert first.area <= shapely.multipoints([xy for ring in rings for xy in ring]).convex_hull.area + 1e-6


KEYS = ["type", "geometry", "geometries", "coordinates", "features", "properties", "classification", "names"]
KEYS += ["childObjects", "level0_origin", "objectType", "id"]
WORDS = ["Polygon", "MultiPolygon", "GeometryCollection", "Feature", "FeatureCollection", "Point", ""]
anything = st.recursive(
    st.none() | st.integers() | st.floats() | st.sampled_from(WORDS) | st.just(mapping(SQUARE)),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=100)
@given(st.sampled_from(KEYS), anything)
def test_any_json_gives_a_valid_area_or_is_refused(read, key, value):
    whole = feature(SQUARE)
    for content in (
        value,
        whole | {key: value},
        whole | {"properties": {key: value}},
        feature(mapping(SQUARE) | {key: value}),
    ):
        with contextlib.suppress(InputError):
            assert read(content).is_valid


@settings(max_examples=100)
@given(
    st.sampled_from([as_asap, as_imagescope]),
    st.integers(0, 250),
    st.integers(0, 9),
    st.text('<>"/&-.,e19 ', max_size=3),
)
def test_any_damage_to_xml_gives_a_valid_area_or_is_refused(read, write, start, length, text):
    whole = write([SQUARE.exterior.coords])
    with contextlib.suppress(InputError):
        assert read(whole[:start] + text + whole[start + length :]).is_valid


@pytest.mark.parametrize("write", [as_qupath, as_asap, as_imagescope])
def test_too_many_vertices_are_refused(read, monkeypatch, write):
    monkeypatch.setattr(outlines, "MAX_VERTICES", 50)
    with pytest.raises(InputError, match="vertices, over the limit of 50"):
        read(write([shapely.Point(50, 50).buffer(9).exterior.coords]))


@pytest.mark.parametrize(
    "content",
    [
        reduce(lambda inner, _: {"type": "GeometryCollection", "geometries": [inner]}, range(40), mapping(SQUARE)),
        reduce(lambda inner, _: feature(SQUARE, childObjects=[inner]), range(40), feature(SQUARE)),
        as_asap([SQUARE.exterior.coords], "".join(f'<Group Name="{n}" PartOfGroup="{n + 1}"/>' for n in range(40))),
    ],
    ids=["collections", "children", "groups"],
)
def test_nesting_past_the_limit_is_refused(read, content):
    with pytest.raises(InputError, match="nested over 32 deep"):
        read(content)


def test_xml_reads_no_other_file(read, tmp_path):
    (tmp_path / "other.txt").write_text("private")
    declared = f'<!DOCTYPE a [<!ENTITY b SYSTEM "{(tmp_path / "other.txt").as_uri()}">]><Annotations>&b;</Annotations>'
    with pytest.raises(InputError, match="EntitiesForbidden"):
        read(declared)
