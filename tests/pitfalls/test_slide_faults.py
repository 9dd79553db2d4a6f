"""Faults of scale, colour and format that other tools' users have met."""

import imagecodecs
import numpy as np
import openslide
import pytest
import tifffile
from images import shrunk, tissue, write_aperio
from PIL import Image, ImageCms

from coverslip import InputError, open_slide
from coverslip.slides import Slide
from coverslip.slides.openslide_reader import OpenSlideReader
from coverslip.tissue import find_tissue, tile_grid

PIXELS = tissue()[:768, :768]
APERIO = {"description": "Aperio Image Library v12\n|AppMag = 20|MPP = 0.5|ScanScope ID = SS1302", "metadata": None}
OPENERS = [open_slide, lambda path: Slide(path, OpenSlideReader(path), 0.5, "header")]


def whole(slide):
    return slide.read(0, 0, *slide.size, size=slide.size).astype(int)


@pytest.mark.parametrize(("per_unit", "unit"), [(1, "NONE"), (10, "CENTIMETER"), (96, "INCH"), (300, "INCH")])
def test_a_placeholder_resolution_is_no_scale(tmp_path, per_unit, unit):
    tifffile.imwrite(tmp_path / "a.tif", PIXELS, tile=(256, 256), resolution=(per_unit,) * 2, resolutionunit=unit)
    with pytest.raises(InputError, match="no usable scale"):
        open_slide(tmp_path / "a.tif")


@pytest.mark.parametrize(("mpp", "objective"), [(0.265, 40), (0.2465, 40), (0.4942, 20)])
def test_tiles_follow_the_measured_scale_and_not_the_objective(tmp_path, mpp, objective):
    with open_slide(write_aperio(tmp_path / "a.svs", PIXELS, mpp, objective=objective)) as slide:
        tiles = tile_grid(find_tissue(slide).usable, side=128, mpp=slide.mpp)
    assert tiles.side * mpp == pytest.approx(128, abs=mpp / 2)


@pytest.mark.parametrize("opener", OPENERS)
def test_a_level_of_uneven_downsample_is_the_same_in_pieces_as_whole(tmp_path, opener):
    path = write_aperio(tmp_path / "a.svs", np.tile(PIXELS, (2, 3, 1))[:1203, :2203])
    step = openslide.OpenSlide(path).level_downsamples[1]
    with opener(path) as slide:
        entire = slide.read(0, 0, 550 * step, 300 * step, size=(550, 300))
        pieces = [slide.read(x * step, 0, 110 * step, 300 * step, size=(110, 300)) for x in range(0, 550, 110)]
    assert step > 4
    np.testing.assert_array_equal(np.hstack(pieces), entire)


def test_openslide_places_an_offset_read_above_level_0(tmp_path):
    path = write_aperio(tmp_path / "a.svs", np.tile(PIXELS, (2, 2, 1)), steps=(1, 2))
    with OPENERS[0](path) as ours, OPENERS[1](path) as theirs:
        np.testing.assert_array_equal(*(own.read(802, 614, 600, 600, size=(300, 300)) for own in (ours, theirs)))


def test_an_overview_without_a_pyramid_is_read_in_blocks(tmp_path, monkeypatch):
    tifffile.imwrite(tmp_path / "a.tif", pixels := np.tile(PIXELS, (4, 4, 1)), tile=(256, 256))
    boxes, read = [], Slide.read
    monkeypatch.setattr(Slide, "read", lambda self, *box, **rest: boxes.append(box) or read(self, *box, **rest))
    with open_slide(tmp_path / "a.tif", 0.5) as slide:
        assert np.abs(slide.overview(8).pixels - shrunk(pixels, 16).astype(int)).max() <= 2
    assert max(width * height for _, _, width, height in boxes) <= 2048**2


@pytest.mark.parametrize(("code", "mode"), [(33003, "YCbCr"), (33005, "RGB")])
def test_aperio_jpeg_2000_is_decoded_by_its_compression_code_and_not_its_tags(tmp_path, code, mode):
    stored = np.asarray(Image.fromarray(PIXELS[256:512, 256:512]).convert(mode))
    tile = imagecodecs.jpeg2k_encode(stored, codecformat="j2k", reversible=True, mct=False)
    layout = {"shape": stored.shape, "dtype": "uint8", "tile": (256, 256), "photometric": "rgb"}
    tifffile.imwrite(tmp_path / "a.svs", iter([tile]), compression=code, **layout, **APERIO)
    with open_slide(tmp_path / "a.svs") as slide:
        assert np.abs(whole(slide) - PIXELS[256:512, 256:512]).max() <= 3


@pytest.mark.parametrize("opener", OPENERS)
def test_an_icc_profile_is_reported_with_the_scanner_and_never_applied(tmp_path, opener):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")
    tifffile.imwrite(tmp_path / "a.svs", PIXELS, tile=(256, 256), iccprofile=swapped, **APERIO)
    with opener(tmp_path / "a.svs") as slide:
        assert (slide.scanner, slide.has_profile) == ("aperio SS1302", True)
        np.testing.assert_array_equal(whole(slide), PIXELS)


def test_a_ventana_file_that_cannot_be_stitched_is_not_read_as_plain_tiles(tmp_path):
    xmp = b'<iScan Magnification="20" ScanRes="0.5"/>'
    joints = b"<EncodeInfo><SlideStitchInfo><ImageInfo AOIScanned='1'/></SlideStitchInfo></EncodeInfo>"
    with tifffile.TiffWriter(tmp_path / "a.bif") as writer:
        for own, text in ((xmp, "Label Image"), (joints, "level=0 mag=20 quality=90")):
            tags = [(700, "B", len(own), own)]
            writer.write(PIXELS, tile=(256, 256), description=text, metadata=None, extratags=tags)
    with pytest.raises(InputError, match="OpenSlide cannot read it"):
        open_slide(tmp_path / "a.bif", 0.5)


@pytest.mark.parametrize("name", ["a.svs", "a.ome.tif"])
def test_a_file_cut_anywhere_is_refused_or_read_correctly(tmp_path, name):
    path = write_aperio(tmp_path / name, PIXELS)
    if name == "a.ome.tif":
        tifffile.imwrite(path, PIXELS, tile=(128, 128), compression="jpeg")
    with open_slide(path, 0.5) as slide:
        data, expected = path.read_bytes(), whole(slide)
    for length in [*range(2, 700, 13), *range(700, len(data), len(data) // 25)]:
        path.write_bytes(data[:length])
        try:
            slide = open_slide(path, 0.5)
        except InputError:
            continue
        with slide:
            np.testing.assert_array_equal(whole(slide), expected)


def test_cmyk_is_not_taken_for_rgb_with_opacity(tmp_path):
    inks = np.asarray(Image.fromarray(PIXELS).convert("CMYK"))
    tifffile.imwrite(tmp_path / "a.tif", inks, photometric="separated", compression="jpeg")
    with pytest.raises(InputError, match="not the red, green and blue"):
        open_slide(tmp_path / "a.tif", 0.5)


@pytest.mark.parametrize(
    ("side", "tile", "limit"),
    [(1_000_016, 16_384, "1,000,000 px"), (32_768, 32_768, "one compressed piece"), (500_000, 16_384, "200 mm")],
)
def test_an_image_past_a_limit_is_refused_from_its_header(tmp_path, side, tile, limit):
    layout = {"shape": (tile, side, 3), "dtype": "uint8", "tile": (tile, tile), "compression": "zlib"}
    tifffile.imwrite(tmp_path / "a.tif", iter([b"never decoded"] * -(-side // tile)), **layout)
    with pytest.raises(InputError, match=limit):
        open_slide(tmp_path / "a.tif", 0.5)
