"""The slide that a file stands for."""

import pytest

from coverslip import InputError
from coverslip.cohort.files import ANNOTATION_SUFFIXES, find_named, find_slides, slide_key, slide_name


@pytest.mark.parametrize(
    ("slide", "companion"),
    [
        ("s.svs", "s.svs.xml"),
        ("s.svs", "S.SVS.geojson"),
        ("s.svs", "s.svs.h5"),
        ("s.ndpi", "s.ndpi.png"),
        ("s.ome.tif", "s.ome.tif.geojson"),
        ("s.ome.tif", "s.ome.h5"),
        ("s.czi.ome.tif", "s.czi.xml"),
        ("s.czi.ome.tif", "s.czi.ome.tif.xml"),
        ("s.1.svs", "s.1.svs.json"),
    ],
)
def test_a_file_may_keep_its_slides_extension(tmp_path, slide, companion):
    path = tmp_path / companion
    path.touch()
    assert find_named(tmp_path, [path.suffix]) == {slide_key(slide): path}


def test_other_dots_stay_in_a_key_and_stores_keep_their_names():
    assert [slide_key(name) for name in ("s.1.svs", "s.2.svs.xml", "s.v2.xml")] == ["s.1", "s.2", "s.v2"]
    assert slide_name("s.czi.ome.tif") == "s.czi"


def test_the_plain_name_wins_and_two_files_of_one_kind_are_refused(tmp_path):
    (tmp_path / "s.xml").touch()
    (tmp_path / "s.svs.json").touch()
    assert find_named(tmp_path, ANNOTATION_SUFFIXES) == {"s": tmp_path / "s.xml"}
    (tmp_path / "s.svs.json").rename(tmp_path / "s.svs.xml")
    with pytest.raises(InputError, match="the same slide"):
        find_named(tmp_path, ANNOTATION_SUFFIXES)


def test_the_recycle_bin_of_a_disk_is_not_searched(tmp_path):
    for folder in ("$RECYCLE.BIN", "System Volume Information", "batch"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "s.svs").touch()
    assert find_slides([tmp_path]) == [tmp_path / "batch" / "s.svs"]
