"""Which outlines of a file count, judged by areas that are known from geometry."""

import json
import re
import shlex
import tomllib
from pathlib import Path

import pytest
from shapely import box
from shapely.geometry import mapping

from coverslip import InputError
from coverslip.slides.annotations import Purpose, read_epithelium, read_regions
from coverslip.slides.annotations.regions import read_areas
from coverslip.store.keys import checksum
from coverslip.study.extraction.outline_reviews import review_files

BOUNDS = (0, 0, 1000, 1000)
EVERYTHING = box(0, 0, 900, 900)
TUMOUR = box(100, 100, 400, 400)
HOLE = box(200, 200, 300, 300)
ISLAND = box(240, 240, 260, 260)
APART = box(500, 500, 600, 700)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(name, text):
    path = Path(name).absolute()
    path.write_text(text, encoding="utf-8")
    return path


def vertices(tag, area):
    return "".join(f'<{tag} X="{x}" Y="{y}"/>' for x, y in area.exterior.coords)


def qupath_objects(*objects):
    features = [{"type": "Feature", "geometry": mapping(area), "properties": stated} for stated, area in objects]
    return written("slide.geojson", json.dumps(features))


def qupath(*outlines):
    return qupath_objects(*(({"classification": {"name": name}} if name else {}, area) for name, area in outlines))


def asap(*outlines, groups=""):
    annotations = "".join(
        f'<Annotation Name="Annotation {number}" PartOfGroup="{name}">'
        f"<Coordinates>{vertices('Coordinate', area)}</Coordinates></Annotation>"
        for number, (name, area) in enumerate(outlines)
    )
    return written("slide.xml", f"<ASAP_Annotations>{annotations}{groups}</ASAP_Annotations>")


def imagescope_region(area, attributes=""):
    return f"<Region {attributes}><Vertices>{vertices('Vertex', area)}</Vertices></Region>"


def imagescope_layers(*layers):
    text = "".join(
        f'<Annotation Id="{number}" Name="{name or ""}"><Regions>{regions}</Regions></Annotation>'
        for number, (name, regions) in enumerate(layers, 1)
    )
    return written("slide.xml", f"<Annotations>{text}</Annotations>")


def imagescope(*outlines):
    return imagescope_layers(*((name, imagescope_region(area)) for name, area in outlines))


def area_of(path, classes=None, purpose=Purpose.TUMOUR):
    return read_regions(path, classes=classes, bounds=BOUNDS, purpose=purpose)


every_format = pytest.mark.parametrize("write", [qupath, asap, imagescope])


@every_format
@pytest.mark.parametrize(
    ("outlines", "classes", "expected"),
    [
        ([("Tumor", TUMOUR), ("Exclusion", HOLE)], None, TUMOUR - HOLE),
        ([("Tumor", TUMOUR), ("Exclusion", HOLE)], ["Tumor"], TUMOUR - HOLE),
        ([("CaP", TUMOUR), ("excluded areas", HOLE)], None, TUMOUR - HOLE),
        ([("_0", TUMOUR), ("_2", HOLE)], ["_0"], TUMOUR - HOLE),
        ([("metastases", TUMOUR), ("normal", HOLE)], ["metastases"], TUMOUR - HOLE),
        ([("Tumor", TUMOUR), ("Normal", HOLE), ("Tumor", ISLAND)], ["Tumor"], (TUMOUR - HOLE) | ISLAND),
        ([("Tumor", TUMOUR), ("Normal", EVERYTHING)], ["Tumor"], TUMOUR),
        ([("Tumor", TUMOUR), ("Normal", box(390, 100, 450, 400))], ["Tumor"], TUMOUR),
        ([("Tumor", TUMOUR), ("Normal", HOLE)], ["Tumor", "Normal"], TUMOUR),
        ([("Tissue", TUMOUR), ("Normal", HOLE)], ["Tissue"], TUMOUR),
        ([("Tumor", TUMOUR), ("Necrosis", HOLE)], ["Tumor"], TUMOUR),
        ([("Tumor", TUMOUR), ("Stroma", APART), ("Necrosis", HOLE)], ["!Necrosis"], (TUMOUR - HOLE) | APART),
        ([("Tumor", TUMOUR), ("Region*", EVERYTHING)], None, TUMOUR),
        ([("Tumor", TUMOUR), ("Region*", HOLE)], None, TUMOUR),
        ([(None, TUMOUR), ("Region*", EVERYTHING)], None, TUMOUR),
        ([("Tumor", TUMOUR), ("Fold*", HOLE), ("Fold*", APART), ("Glass*", EVERYTHING)], None, TUMOUR - HOLE),
        ([("Region*", TUMOUR)], ["Region*"], TUMOUR),
        ([("Tumor", TUMOUR), ("Exclusion", APART)], ["Exclusion"], APART),
        ([("Tumour 1", TUMOUR), ("Invasive ductal carcinoma", APART)], None, TUMOUR | APART),
        ([("Lymph node metastasis", TUMOUR)], None, TUMOUR),
        ([("Abnormal", TUMOUR)], None, TUMOUR),
    ],
)
def test_the_classes_give_the_area_that_was_meant(write, outlines, classes, expected):
    assert area_of(write(*outlines), classes).equals(expected)


@every_format
@pytest.mark.parametrize(
    ("outlines", "expected"),
    [
        ([("_0", TUMOUR), ("_1", APART), ("_2", HOLE)], (TUMOUR - HOLE) | APART),
        ([("Tumor", TUMOUR), ("Other", APART)], TUMOUR),
        ([("Tumor", TUMOUR), ("Immune cells", HOLE)], TUMOUR - HOLE),
        ([("Tumor", TUMOUR), ("Other", TUMOUR.buffer(-10))], TUMOUR - TUMOUR.buffer(-10)),
        ([("Tumor", TUMOUR), ("Tumor bed", EVERYTHING)], TUMOUR),
        ([("Tumor", TUMOUR), ("Stroma", EVERYTHING), ("Stroma", HOLE)], TUMOUR),
        ([("Tumor", TUMOUR), ("Non-tumour", HOLE), ("Invasive margin", APART)], TUMOUR - HOLE),
        ([("Tumor", TUMOUR), (None, EVERYTHING)], TUMOUR),
        ([("InvasiveCarcinoma", TUMOUR), ("TumorStroma", APART)], TUMOUR),
        ([("Adenocarcinoma", TUMOUR), ("Paracancerous", APART)], TUMOUR),
        ([("Micrometastases", TUMOUR), ("Precancerous", APART)], TUMOUR),
        ([("Tumor", TUMOUR), ("TumorBed", EVERYTHING), ("Pseudotumor", APART)], TUMOUR),
    ],
)
def test_mixed_classes_are_refused_with_advice_that_gives_the_tumour(write, outlines, expected):
    path = write(*outlines)
    with pytest.raises(InputError) as refusal:
        area_of(path)
    setting, options = re.search(r"`(region_classes = .*)` under \[cohort\], or (.*)\. A", str(refusal.value)).groups()
    classes = tomllib.loads(setting)["region_classes"]
    assert shlex.split(options)[1::2] == classes
    assert area_of(path, classes).equals(expected)
    assert str(path.parent) not in str(refusal.value)


@every_format
@pytest.mark.parametrize(
    "names",
    [["A", "B"], ["1", "2"], ["Other"], ["Immune cells"], ["Region*"], ["Ignore*"], ["Paratumor"], ["Fatty tissue"]],
)
def test_a_file_that_does_not_say_what_is_tumour_is_refused(write, names):
    with pytest.raises(InputError, match=r"region_classes.*leading !"):
        area_of(write(*zip(names, (TUMOUR, APART), strict=False)))


@pytest.mark.parametrize("core", [{"objectType": "tmaCore", "name": "A-1"}, {"object_type": "tma_core"}])
def test_a_tma_core_is_tumour_only_when_named(core):
    assert area_of(qupath_objects((core, EVERYTHING), ({"classification": "Tumor"}, TUMOUR))).equals(TUMOUR)
    path = qupath_objects((core, EVERYTHING))
    with pytest.raises(InputError, match="'TMA core'"):
        area_of(path)
    assert area_of(path, ["TMA core"]).equals(EVERYTHING)


@pytest.mark.parametrize(
    "properties",
    [
        [{"name": "Annotation 1"}, {"name": "ROI 2"}],
        [{"name": "Focus 1"}, {"name": "Focus 2"}],
        [{"classification": "CaP", "name": "left"}, {"classification": "CaP", "name": "right"}],
        [{"classification": "Tumor: Positive"}, {"classification": "Tumor: Negative", "name": "near fat"}],
    ],
)
def test_an_outlines_own_name_makes_no_second_class(properties):
    assert area_of(qupath_objects(*zip(properties, (TUMOUR, APART), strict=True))).equals(TUMOUR | APART)


def test_an_exclusion_group_within_the_tumour_group_is_a_hole():
    path = asap(("Tumor", TUMOUR), ("Exclusion", HOLE), groups='<Group Name="Exclusion" PartOfGroup="Tumor"/>')
    assert area_of(path, ["Tumor"]).equals(TUMOUR - HOLE)


def test_imagescope_layers_without_names_are_known_by_their_numbers():
    path = imagescope((None, EVERYTHING), (None, TUMOUR))
    with pytest.raises(InputError, match="'Layer 1', 'Layer 2'"):
        area_of(path)
    assert area_of(path, ["Layer 2"]).equals(TUMOUR)


def review_of(path, classes=None):
    return review_files([path], classes, Purpose.TUMOUR)[path]


def test_a_layer_of_negative_regions_makes_holes_in_the_others():
    path = imagescope_layers((None, imagescope_region(TUMOUR)), (None, imagescope_region(HOLE, 'NegativeROA="1"')))
    assert area_of(path).equals(TUMOUR - HOLE)
    assert review_of(path).key != checksum(path)
    assert [outline.names for outline in read_areas(path, BOUNDS)] == [()]


def test_a_regions_text_can_say_that_it_is_no_tumour():
    regions = imagescope_region(TUMOUR, 'Text="Tumor"') + imagescope_region(APART, 'Text="muscle"')
    with pytest.raises(InputError, match="'Tumor', 'muscle'"):
        area_of(imagescope_layers(("Second reader", regions)))


def test_epithelium_may_be_normal_or_malignant_but_not_stroma():
    path = qupath(("Tumor", TUMOUR), ("Normal epithelium", HOLE), ("Glands", APART), ("Region*", EVERYTHING))
    assert read_epithelium(path, BOUNDS).equals(TUMOUR | APART)
    with pytest.raises(InputError, match="files of `epithelium`"):
        read_epithelium(qupath(("Epithelium", TUMOUR), ("Stroma", APART)), BOUNDS)


def test_tissue_is_of_any_class_less_what_is_excluded():
    path = qupath(("Tumor", TUMOUR), ("Normal", APART), ("Pen", HOLE), ("Region*", EVERYTHING))
    assert area_of(path, ["!pen"], Purpose.TISSUE).equals((TUMOUR - HOLE) | APART)
    assert area_of(qupath(("Region*", TUMOUR)), ["!pen"], Purpose.TISSUE).equals(TUMOUR)


@pytest.mark.parametrize(
    ("outlines", "classes", "keeps_its_key"),
    [
        ([("Tumor", TUMOUR), ("Ignore*", HOLE)], None, True),
        ([("Tumor", TUMOUR), ("Region*", HOLE)], None, True),
        ([("Tumor", TUMOUR), ("Exclusion", HOLE)], ["Tumor", "!Exclusion"], True),
        ([("Tumor", TUMOUR), ("Normal", APART)], ["Tumor"], True),
        ([("Tumor", TUMOUR), ("Exclusion", HOLE)], ["Tumor"], False),
        ([("Tumor", TUMOUR), ("Region*", EVERYTHING)], None, False),
        ([("_0", TUMOUR), ("_2", HOLE)], None, False),
    ],
)
def test_only_a_file_that_gives_another_area_than_its_plain_union_has_a_new_key(outlines, classes, keeps_its_key):
    path = asap(*outlines)
    first, remembered = (review_of(path, classes).key for _ in range(2))
    assert first == remembered
    assert (first == checksum(path)) == keeps_its_key


def test_a_file_is_judged_without_its_slide_and_again_once_it_is_corrected():
    refusal = review_of(qupath(("Tumor", TUMOUR), ("Other", APART))).refusal
    assert re.match(r"its file of tumour outlines has .*'Other', 'Tumor'", refusal)
    assert review_of(qupath(("Tumor", TUMOUR))).refusal is None
