import json

import cv2
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from shapely import MultiPolygon, box
from tissue.sections import MPP, SECTION, SIDE, cells, decide, disc, line, on_glass, stain, under

from coverslip.errors import InputError
from coverslip.slides import Overview, open_slide
from coverslip.tissue import find_tissue, histoqc_mask, read_artefacts, read_tissue, write_tissue
from coverslip.tissue.masks import trace


def overlap(first, second):
    return (first & second).sum() / (first | second).sum()


@pytest.mark.parametrize("glass", [(255, 255, 255), (243, 241, 244), (215, 215, 218), (240, 232, 210), (232, 222, 234)])
@pytest.mark.parametrize("strength", [1, 0.13])
def test_strong_and_pale_tissue_is_found_on_any_glass(tmp_path, glass, strength):
    tissue, kept = decide(tmp_path, on_glass(strength * stain(), glass=glass))
    assert overlap(kept, SECTION) > 0.98
    assert tissue.area_mm2 == pytest.approx(SECTION.sum() * MPP**2 / 1e6, rel=0.02)


def test_a_small_biopsy_and_large_holes_are_kept_but_not_specks_and_small_holes(tmp_path):
    fragment, speck, cavity, lumen = disc(80, 80, 35), disc(1500, 80, 8), disc(600, 800, 150), disc(1100, 800, 40)
    _, kept = decide(tmp_path, on_glass(stain(), (SECTION | fragment | speck) & ~cavity & ~lumen))
    assert [kept[part].mean().round(1) for part in (fragment, speck, cavity, lumen)] == [1, 0, 0, 1]


@pytest.mark.parametrize(("choice", "shares"), [("auto", [1, 1, 0]), ("keep", [1, 1, 1]), ("drop", [0, 0, 0])])
def test_fat_and_holes_are_kept_or_dropped_as_chosen(tmp_path, choice, shares):
    fat, lumen, cavity = disc(800, 1150, 180), disc(1100, 700, 40), disc(600, 600, 150)
    walls = (np.indices(SECTION.shape) % 30 < 2).any(axis=0)  # cells of 60 µm, with walls of 4 µm
    rgb = on_glass(stain(), SECTION & ~lumen & ~cavity & ~(fat & ~walls))
    _, kept = decide(tmp_path, rgb, fat_and_holes=choice)
    assert [kept[part].mean() for part in (fat, lumen, cavity)] == pytest.approx(shares, abs=0.15)
    assert kept[SECTION & ~(fat | lumen | cavity)].mean() > 0.99
    assert kept[~SECTION].mean() < 0.02


@pytest.mark.parametrize(("choice", "share"), [("auto", 0), ("keep", 1)])
def test_keeping_fat_bridges_broken_walls_at_the_edge(tmp_path, choice, share):
    fat = SECTION & (np.arange(SIDE) > 1000)
    corners = (np.indices(SECTION.shape) % 70 < 40).all(axis=0)  # all that shows of the walls, 60 µm apart
    _, kept = decide(tmp_path, on_glass(stain(), SECTION & (~fat | corners)), fat_and_holes=choice)
    assert kept[fat & ~corners].mean() == pytest.approx(share, abs=0.15)


def test_keeping_holes_keeps_neither_ink_nor_the_glass_that_it_circles(tmp_path):
    section, blot = disc(800, 800, 450), disc(800, 800, 100)
    rgb = under(on_glass(stain(), section), disc(800, 800, 680, 100) | blot, (40, 160, 120))
    _, kept = decide(tmp_path, rgb, fat_and_holes="keep")
    assert overlap(kept, section & ~blot) > 0.95
    assert not kept[blot].any()


def test_supplied_outlines_are_the_tissue_whatever_their_class_but_for_artefacts(tmp_path):
    drawn = {"Stroma": box(0, 0, 301, 200), None: box(301, 0, 500, 200), "Coverslip edge": box(0, 150, 900, 300)}
    features = [{"geometry": area.__geo_interface__, "properties": {"class": name}} for name, area in drawn.items()]
    (tmp_path / "a.geojson").write_text(json.dumps(features))
    regions = MultiPolygon([box(100, 0, 900, 900)])
    tissue, _ = decide(tmp_path, on_glass(stain()), supplied_mask=tmp_path / "a.geojson", regions=regions)
    assert tissue.usable.equals(box(100, 0, 500, 150))


@pytest.mark.parametrize("fill", [0, 255])
def test_filled_areas_are_not_tissue_nor_glass(tmp_path, fill):
    rgb = on_glass(stain(), disc(400, 400, 200), glass=(232, 228, 222))
    rgb[803:], rgb[:, 803:] = fill, fill
    tissue, kept = decide(tmp_path, rgb)
    assert overlap(kept, disc(400, 400, 200)) > 0.96
    assert sum(tissue.artefacts.values()) == 0


def test_transparent_areas_are_not_tissue(tmp_path):
    alpha = np.where(np.arange(SIDE) < 800, 255, 0).astype(np.uint8)
    Image.fromarray(np.dstack([on_glass(stain()), np.tile(alpha, (SIDE, 1))])).save(
        tmp_path / "a.png", compress_level=0
    )
    with open_slide(tmp_path / "a.png", mpp=MPP) as slide:
        assert find_tissue(slide).usable.bounds == pytest.approx((180, 180, 800, 1420), abs=6)


@pytest.mark.parametrize("shape", [(1, 1), (3, 3), (16, 4), (125, 125), (126, 126), (127, 121), (600, 701)])
def test_an_image_without_glass_is_kept_whole(tmp_path, shape):
    tissue, _ = decide(tmp_path, on_glass(stain(), np.ones_like(SECTION))[: shape[0], : shape[1]])
    assert tissue.usable.equals(box(0, 0, *shape[::-1]))


@pytest.mark.parametrize("rule", ["auto", "clam"])
@pytest.mark.parametrize("level", [0, 225, 255])
def test_a_blank_slide_has_no_tissue(tmp_path, level, rule):
    noise = np.random.default_rng(0).normal(0, 2 * (level == 225), (600, 600, 3))
    tissue, _ = decide(tmp_path, (level + noise).astype(np.uint8), rule=rule)
    assert (tissue.usable, tissue.area_mm2) == (MultiPolygon(), 0)


@pytest.mark.parametrize(("kind", "words"), [("fluorescence", "dark"), ("greyscale", "greyscale")])
def test_other_kinds_of_image_are_refused(tmp_path, kind, words):
    glow = (cells(0.2) * SECTION[..., None] * (30, 90, 220) + 3).astype(np.uint8)
    with pytest.raises(InputError, match=f"section.tif is not a brightfield H&E.*{words}"):
        decide(tmp_path, glow if kind == "fluorescence" else on_glass(stain())[..., [1, 1, 1]])


def test_regions_limit_the_tissue_and_warn_when_they_miss_it(tmp_path, caplog):
    region = MultiPolygon([box(600, 600, 900, 1000) - box(700, 700, 800, 800)])
    tissue, _ = decide(tmp_path, on_glass(stain()), regions=region)
    assert tissue.usable.equals(region)
    assert tissue.picture.dtype == np.uint8
    assert max(tissue.picture.shape) <= 1500
    assert not caplog.text
    assert decide(tmp_path, on_glass(stain()), regions=MultiPolygon([box(0, 0, 99, 99)]))[0].usable.is_empty
    assert "off the usable tissue" in caplog.text


def test_a_histoqc_mask_replaces_the_rule(tmp_path):
    folder = tmp_path / "histoqc" / "section.tif"
    folder.mkdir(parents=True)
    with pytest.raises(InputError, match="no HistoQC mask"):
        histoqc_mask(folder.parent, tmp_path / "section.tif")
    mask = np.zeros((200, 200), np.uint8)
    mask[10:60, 100:190] = 255
    cv2.imwrite(str(folder / "section.tif_mask_use.png"), mask)
    path = histoqc_mask(folder.parent, tmp_path / "section.tif")
    assert decide(tmp_path, on_glass(stain()), supplied_mask=path)[0].usable.equals(box(800, 80, 1520, 480))
    cv2.imwrite(str(path), mask[:100])
    with pytest.raises(InputError, match="not the shape of its slide"):
        decide(tmp_path, on_glass(stain()), supplied_mask=path)
    path.write_text("not an image")
    with pytest.raises(InputError, match="not a usable mask"):
        decide(tmp_path, on_glass(stain()), supplied_mask=path)


def test_clam_keeps_pieces_and_holes_by_its_own_areas(tmp_path):
    rgb = np.full((5120, 5120, 3), 243, np.uint8)
    rgb[128:3200, 128:4992] = rgb[3840:4992, 128:1280] = (220, 140, 190)  # 57 and 5 units of 512 × 512 px
    rgb[896:2432, 896:2432] = rgb[1280:1920, 3584:4224] = 243  # holes of 9 and 1.6 units
    (piece,) = decide(tmp_path, rgb, mpp=0.25, rule="clam", quality_control=False)[0].usable.geoms
    assert piece.bounds == pytest.approx((128, 128, 4992, 3200), abs=128)
    assert [hole.bounds for hole in piece.interiors] == [pytest.approx((896, 896, 2432, 2432), abs=128)]


def test_quality_control_serves_clam_too(tmp_path):
    stroke = line((100, 500), (1000, 700), 150)
    rgb = cv2.resize(under(on_glass(stain()), stroke, (40, 160, 120)), None, fx=2, fy=2)
    tissue, kept = decide(tmp_path, rgb, mpp=1, rule="clam")
    assert kept[::2, ::2][stroke].mean() < 0.05
    assert tissue.artefacts["pen"] > 0.05


@given(st.integers(0, 1000), st.floats(0.2, 0.8), st.sampled_from([1, 1.3, 31.7]))
def test_any_mask_is_traced_and_stored_as_valid_outlines(tmp_path_factory, seed, share, scale):
    mask = (np.random.default_rng(seed).random((10, 15)) < share).repeat(3, axis=0).repeat(3, axis=1)
    area = trace(mask, Overview(np.empty(0), mask, 100, 50, scale, 8))
    assert area.is_valid
    assert area.area == pytest.approx(mask.sum() * scale**2, rel=0.01)
    path = tmp_path_factory.getbasetemp() / "tissue.geojson"
    write_tissue(path, area, origin=(100, 50))
    for feature in json.loads(path.read_text())["features"]:
        assert shapely.geometry.shape(feature["geometry"]).is_valid
        assert feature["properties"]["objectType"] == "annotation"
    assert (read_tissue(path) ^ area).area < 0.75 * area.length


def test_stored_tissue_is_read_back_exactly(tmp_path):
    for usable in (decide(tmp_path, on_glass(stain()), mpp=1.7)[0].usable, MultiPolygon()):
        write_tissue(tmp_path / "a.geojson", usable)
        assert read_tissue(tmp_path / "a.geojson").equals(usable)


def test_artefacts_are_stored_apart_from_the_tissue(tmp_path):
    stroke, path = line((100, 500), (1000, 700), 150), tmp_path / "a.geojson"
    tissue, _ = decide(tmp_path, under(on_glass(stain()), stroke, (40, 160, 120)))
    tissue.write(path)
    assert list(read_artefacts(path)) == ["pen"]
    pen = read_artefacts(path)["pen"]
    assert pen.contains(shapely.LineString([(300, 545), (900, 678)]))
    assert (pen & tissue.usable).area < 0.02 * pen.area
    assert read_tissue(path).equals(tissue.usable)
    write_tissue(path, tissue.usable, artefacts={"pen": pen}, origin=(100, 50))
    assert read_artefacts(path)["pen"].equals(pen)


def test_real_fluorescence_is_refused(real_data):
    with open_slide(real_data / "slides/test3-TRITC 2 (560).ndpi") as slide, pytest.raises(InputError, match="dark"):
        find_tissue(slide)
