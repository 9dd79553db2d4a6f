import json
import math

import pytest
from shapely import MultiPolygon, Point, box
from shapely.geometry import mapping

from coverslip.errors import InputError
from coverslip.slides.annotations import read_geojson, read_regions
from coverslip.tissue import write_tissue

BOUNDS = (0, 0, 200_000, 200_000)
SQUARE, FAR = box(0, 0, 100, 100), box(200, 0, 250, 50)


def feature(geometry, name=None, **properties):
    classified = {"classification": {"name": name}} if name else {}
    return {"type": "Feature", "geometry": mapping(geometry), "properties": classified | properties}


def points(tag, xy):
    return "".join(f'<{tag} X="{x}" Y="{y}"/>' for x, y in xy)


def region(xy, kind=0, negative=0):
    return f'<Region Type="{kind}" NegativeROA="{negative}"><Vertices>{points("Vertex", xy)}</Vertices></Region>'


def asap(xy, group, kind="Polygon"):
    coordinates = f"<Coordinates>{points('Coordinate', xy)}</Coordinates>"
    return f'<Annotation Type="{kind}" PartOfGroup="{group}">{coordinates}</Annotation>'


@pytest.fixture
def read(tmp_path):
    def read(content, classes=None, bounds=BOUNDS, encoding="utf-8", **options):
        path = tmp_path / ("a.xml" if isinstance(content, str) else "a.geojson")
        path.write_text(content if isinstance(content, str) else json.dumps(content), encoding=encoding)
        return read_regions(path, classes=classes, bounds=bounds, **options)

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_every_layout_of_geojson_keeps_holes_and_pieces(read, encoding):
    area = MultiPolygon([SQUARE - box(20, 20, 40, 40), FAR])
    one = feature(area)
    for content in (mapping(area), one, [one], {"type": "FeatureCollection", "features": [one, {"geometry": None}]}):
        assert read(content, encoding=encoding).equals(area)


def test_classes_match_in_any_case_and_by_part(read):
    features = [feature(SQUARE, "Tumor"), feature(FAR, classification={"names": ["Tumor", "Necrotic"]})]
    features += [feature(box(0, 500, 9, 509), "Stroma"), feature(box(0, 900, 9, 909), "Tumor", objectType="cell")]
    assert read(features, ["TUMOR"]).equals(SQUARE | FAR)
    assert read(features, ["tumor", "!necrotic"]).equals(SQUARE)
    assert read([feature(SQUARE | FAR), feature(FAR, "Ignore*")]).equals(SQUARE)
    with pytest.raises(InputError, match="seem not to be tumour"):
        read(features)
    with pytest.raises(InputError, match=r"class 'tumour'.*'Stroma', 'Tumor'"):
        read(features, ["tumour"])


def test_a_bow_tie_keeps_both_lobes_and_overlaps_count_once(read):
    bow_tie = {"type": "Polygon", "coordinates": [[[0, 0], [10, 10], [10, 0], [0, 10], [0, 0]]]}
    assert read(bow_tie).area == 50
    assert read([feature(SQUARE), feature(box(50, 0, 150, 100))]).equals(box(0, 0, 150, 100))


def test_only_qupath_counts_from_the_bounds(read, tmp_path):
    bounds, moved = (1000, 2000, 500, 500), box(1000, 2000, 1100, 2100)
    assert read(feature(SQUARE), bounds=bounds).equals(moved)
    assert read(f"<ASAP_Annotations>{asap(moved.exterior.coords, 'a')}</ASAP_Annotations>", bounds=bounds).equals(moved)
    write_tissue(tmp_path / "ours.geojson", MultiPolygon([moved]))
    assert read_regions(tmp_path / "ours.geojson", classes=None, bounds=bounds).equals(moved)


def test_asap_groups_nest_and_numbers_may_have_commas(read):
    drawn = asap([("0,5", 0), ("10,5", 0), ("10,5", 10), ("0,5", 10)], "ductal", "Rectangle")
    drawn += asap(FAR.exterior.coords, "ductal", "PointSet") + asap(SQUARE.exterior.coords, "benign")
    groups = '<Group Name="ductal" PartOfGroup="tumour"/><Group Name="tumour" PartOfGroup="ductal"/>'
    assert read(f"<ASAP_Annotations>{drawn}{groups}</ASAP_Annotations>", ["Tumour"]).equals(box(0.5, 0, 10.5, 10))


def test_imagescope_negative_regions_islands_and_ellipses(read):
    hole, island = box(20, 20, 80, 80), box(40, 40, 50, 50)
    first = (
        region(SQUARE.exterior.coords) + region(hole.exterior.coords, 1, negative=1) + region(island.exterior.coords)
    )
    second = region([(0, 0), (200, 100)], kind=2) + region([(0, 0), (900, 900)], kind=4)
    layers = f'<Annotation Name="a"><Regions>{first}</Regions></Annotation>'
    layers += f'<Annotation Name="b"><Regions>{second}</Regions></Annotation>'
    assert read(f"<Annotations>{layers}</Annotations>", ["a"]).equals((SQUARE - hole) | island)
    assert read(f"<Annotations>{layers}</Annotations>", ["b"]).area == pytest.approx(math.pi * 5000, rel=1e-3)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ([], "no outline"),
        (feature(Point(1, 1)), "no outline"),
        ({"a": 1}, "not usable GeoJSON"),
        ([1, 2], "not usable GeoJSON"),
        (feature(box(0, 0, 1e300, 1)), "a coordinate"),
        (feature(box(-90, -90, -9, -9)), "no region on the slide"),
        ("<Annotations>", "not usable ASAP"),
        ("<html/>", "<html>"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><Annotations>&b;</Annotations>', "EntitiesForbidden"),
        (f"<ASAP_Annotations>{asap([('nan', 0), (1, 1), (0, 5)], 'a')}</ASAP_Annotations>", "a coordinate"),
    ],
)
def test_unusable_files_are_refused_with_the_cause(read, content, words):
    with pytest.raises(InputError, match=words):
        read(content)


def test_the_plain_reader_gives_nuclei_and_states_its_limit(tmp_path):
    path = tmp_path / "cells.geojson"
    path.write_text(json.dumps([feature(SQUARE, "Immune", objectType="cell") | {"nucleusGeometry": mapping(FAR)}]))
    assert read_geojson(path) == [(SQUARE, ("Immune",), True)]
    assert read_geojson(path, nuclei=True)[0].geometry == FAR
    with pytest.raises(InputError, match="over the limit"):
        read_geojson(path, max_megabytes=1e-5)
    with pytest.raises(InputError, match="cannot be read"):
        read_geojson(tmp_path / "missing.geojson")


def test_real_files(real_data):
    def area(name, classes=None):
        return read_regions(real_data / "annotations" / name, classes=classes, bounds=BOUNDS)

    stated_by_imagescope = 29046449.6 + 641099844.1
    assert area("imagescope/TCGA-EJ-5518-01Z-00-DX1.xml", ["cap"]).area == pytest.approx(stated_by_imagescope, rel=0.01)
    assert len(area("asap/CMU-1_classification.xml", ["benign"]).geoms) == 2
    assert len(area("qupath/dlup_qupath05.geojson", ["I"]).geoms) == 2
    assert area("qupath/histoqc_holed.geojson").geoms[0].interiors
