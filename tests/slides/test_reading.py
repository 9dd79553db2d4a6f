import numpy as np
import openslide
import pytest
import tifffile
from images import damage_tiles, shrunk, tissue, write_aperio
from PIL import Image

from coverslip import InputError, open_slide
from coverslip.simulation.slides import write_slide
from coverslip.slides import Slide, UnreadableRegion
from coverslip.slides.openslide_reader import OpenSlideReader
from coverslip.slides.resize import resize

PIXELS = tissue()[:770, :790]
SCALED = {"resolution": (2e4, 2e4), "resolutionunit": "CENTIMETER", "photometric": "rgb"}
OME = {"PhysicalSizeX": 500, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 500, "PhysicalSizeYUnit": "nm"}


def ome_pyramid(path):
    with tifffile.TiffWriter(path, ome=True) as writer:
        writer.write(PIXELS, tile=(128, 128), subifds=1, compression="zlib", metadata=OME)
        writer.write(shrunk(PIXELS, 2), tile=(128, 128), subfiletype=1, compression="zlib")


LOSSLESS = {
    "tiled.tif": lambda path: tifffile.imwrite(path, PIXELS, tile=(256, 256), compression="lzw", **SCALED),
    "strips.tif": lambda path: tifffile.imwrite(
        path, PIXELS, rowsperstrip=7, compression="zlib", predictor=True, **SCALED
    ),
    "raw.tif": lambda path: tifffile.imwrite(path, PIXELS, **SCALED),
    "planar.tif": lambda path: tifffile.imwrite(path, PIXELS.transpose(2, 0, 1), planarconfig="separate", **SCALED),
    "pyramid.ome.tif": ome_pyramid,
    "channels.ome.tif": lambda path: tifffile.imwrite(
        path, PIXELS.transpose(2, 0, 1), photometric="minisblack", tile=(128, 128), metadata=OME | {"axes": "CYX"}
    ),
    "imagej.tif": lambda path: tifffile.imwrite(path, PIXELS, imagej=True, resolution=(2, 2), metadata={"unit": "um"}),
    "picture.png": lambda path: Image.fromarray(PIXELS).save(path, dpi=(50_800, 50_800)),
}


@pytest.mark.parametrize("name", LOSSLESS)
def test_every_layout_gives_back_its_pixels_and_scale(tmp_path, name):
    LOSSLESS[name](tmp_path / name)
    with open_slide(tmp_path / name) as slide:
        assert (slide.size, slide.mpp) == ((790, 770), pytest.approx(0.5, rel=1e-4))
        found = slide.read(-10, 250, 830, 600, size=(830, 600))
        assert np.abs(slide.overview(5).pixels - shrunk(PIXELS, 10).astype(int)).mean() < 1.5
    np.testing.assert_array_equal(found, np.pad(PIXELS[250:], ((0, 80), (10, 30), (0, 0)), constant_values=255))


def assert_openslides_pixels(path, tolerance=0):
    reference = openslide.OpenSlide(path)
    with open_slide(path, 0.5) as slide:
        assert [level.downsample for level in slide._reader.levels] == pytest.approx(reference.level_downsamples)
        for level, (step, (width, height)) in enumerate(
            zip(reference.level_downsamples, reference.level_dimensions, strict=True)
        ):
            size = min(width, 1500), min(height, 1500)
            expected = np.asarray(reference.read_region((0, 0), level, size).convert("RGB")).astype(int)
            assert np.abs(slide.read(0, 0, size[0] * step, size[1] * step, size=size) - expected).max() <= tolerance


def test_the_fast_reader_gives_openslides_pixels(tmp_path):
    assert_openslides_pixels(write_aperio(tmp_path / "rgb.svs", PIXELS))
    write_slide(tmp_path / "ycbcr.tiff", PIXELS, 0.5)
    assert_openslides_pixels(tmp_path / "ycbcr.tiff")


@pytest.mark.parametrize("name", ["cmu-1-small-region.svs", "tcga-cr-7395-01a-01-ts1.svs", "tiny/boxes_0.dcm"])
def test_real_slides_give_openslides_pixels(real_data, name):
    assert_openslides_pixels(real_data / "slides" / name)


@pytest.mark.parametrize(("name", "theirs"), [("bilinear", 2), ("bicubic", 3), ("lanczos", 1)])
@pytest.mark.parametrize("side", [150, 256, 512])
def test_resizing_is_pillows(name, theirs, side):
    tile = PIXELS[200 : 200 + side, 200 : 200 + side]
    expected = np.asarray(Image.fromarray(tile).resize((224, 224), theirs)).astype(int)
    assert np.abs(resize(tile, (224, 224), name) - expected).max() <= 2


@pytest.mark.parametrize("steps", [(1,), (1, 2, 4), (1, 3)])
def test_the_same_microns_are_read_whatever_the_pyramid(tmp_path, steps):
    with open_slide(write_aperio(tmp_path / "a.svs", PIXELS[:768, :768], steps=steps)) as slide:
        found = slide.read(240, 240, 480, 480, size=(60, 60), filter="box")
    assert np.abs(found - shrunk(PIXELS[240:720, 240:720], 8).astype(int)).mean() < 4


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: tifffile.imwrite(path, PIXELS), "states none"),
        (lambda path: tifffile.imwrite(path, PIXELS, resolution=(72, 72), resolutionunit="INCH"), "72 dpi"),
        (lambda path: tifffile.imwrite(path, PIXELS, **SCALED | {"resolution": (4e5, 4e5)}), "finer than"),
        (lambda path: tifffile.imwrite(path, PIXELS, **SCALED | {"resolution": (2e4, 4e4)}), "across but"),
        (lambda path: write_aperio(path, PIXELS, mpp=2.5, objective=40), "objective"),
    ],
)
def test_a_doubtful_scale_is_never_guessed(tmp_path, write, cause):
    write(tmp_path / "a.tif")
    with pytest.raises(InputError, match=f"a.tif .*{cause}.*mpp"):
        open_slide(tmp_path / "a.tif")
    with open_slide(tmp_path / "a.tif", 0.3) as slide:
        assert (slide.mpp, slide.mpp_source) == (0.3, "stated")


def test_a_believable_header_beats_a_stated_scale(tmp_path):
    with open_slide(write_aperio(tmp_path / "a.svs", PIXELS), 0.25) as slide:
        assert slide.mpp == 0.5


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: tifffile.imwrite(path, PIXELS.astype(np.uint16), photometric="rgb"), "8-bit"),
        (lambda path: tifffile.imwrite(path, PIXELS[..., 0]), "1 channel"),
        (lambda path: path.write_bytes(b""), "no format"),
        (lambda path: path.write_bytes(b"II*\0\xff\xff\0\0"), "Copy"),
        (lambda path: None, "cannot be opened"),
    ],
)
def test_what_is_not_a_colour_slide_is_refused_with_its_reason(tmp_path, write, cause):
    write(tmp_path / "a.tif")
    with pytest.raises(InputError, match=cause):
        open_slide(tmp_path / "a.tif", 0.5)


def test_transparent_pixels_are_white_and_unscanned(tmp_path):
    rgba = np.dstack([PIXELS, np.full(PIXELS.shape[:2], 255, np.uint8)])
    rgba[:, :400] = 0
    Image.fromarray(rgba).save(tmp_path / "a.png")
    with open_slide(tmp_path / "a.png", 0.5) as slide:
        overview = slide.overview(5)
    assert (overview.pixels[:, :40] == 255).all()
    assert (overview.scanned == (np.arange(79) >= 40)).all()


@pytest.mark.parametrize("opener", [open_slide, lambda path: Slide(path, OpenSlideReader(path), 0.5, "header")])
def test_a_corrupt_tile_is_an_error_and_costs_no_other_tile(tmp_path, opener):
    damage_tiles(path := write_aperio(tmp_path / "a.svs", PIXELS), [5])
    with opener(path) as slide:
        with pytest.raises(UnreadableRegion):
            slide.read(250, 250, 100, 100, size=(100, 100))
        assert np.abs(slide.read(520, 520, 100, 100, size=(100, 100)) - PIXELS[520:620, 520:620].astype(int)).mean() < 3
