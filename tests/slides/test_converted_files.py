"""Files whose headers mislead, as converters and some scanners write them."""

import itertools

import cv2
import imagecodecs
import numpy as np
import openslide
import pytest
import tifffile
from dicom import jpeg, write_dicom
from images import empty_tiles, shrunk, tissue, write_aperio, write_channels
from PIL import Image

from coverslip import InputError, open_slide
from coverslip.slides import reopen_slide
from coverslip.slides.colour_space import without_space_markers

SECTION = tissue()[:768, :768]
FIELD = np.ascontiguousarray(SECTION[256:512, 256:512])  # It has no bare glass.
OME = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}


def read_whole(path, step=1):
    """The pixels, and the corrections that it took to read them."""
    with open_slide(path, 0.5) as slide:
        size = slide.size[0] // step, slide.size[1] // step
        return slide.read(0, 0, *slide.size, size=size).astype(int), set(slide.corrections)


def error(pixels, truth):
    return np.abs(pixels - truth).mean()


@pytest.mark.parametrize("truth", [SECTION, FIELD], ids=["section", "field"])
def test_dicom_frames_of_ycbcr_that_are_tagged_rgb_are_read_as_if_tagged_rightly(tmp_path, truth):
    control, corrections = read_whole(write_dicom(tmp_path / "a" / "a.dcm", truth))
    assert not corrections
    pixels, corrections = read_whole(write_dicom(tmp_path / "b" / "b.dcm", truth, tag="RGB"))
    assert np.abs(pixels - control).max() <= 2
    assert corrections == {"colour space"}


def test_each_level_of_a_dicom_slide_has_its_own_colour_space(tmp_path):
    write_dicom(tmp_path / "0.dcm", SECTION, tag="RGB", space="RGB")
    assert not read_whole(tmp_path)[1]
    write_dicom(tmp_path / "1.dcm", shrunk(SECTION, 2), tag="RGB", mpp=1.0)
    assert error(read_whole(tmp_path)[0], SECTION) < 3
    assert error(read_whole(tmp_path, 2)[0], shrunk(SECTION, 2)) < 3


def test_a_dicom_colour_tag_that_openslide_lacks_is_named_and_the_remedy_works(tmp_path):
    with pytest.raises(InputError, match=r"colour tag.* YBR_FULL,.*Set the tag to YBR_FULL_422"):
        open_slide(write_dicom(tmp_path / "a.dcm", FIELD, tag="YBR_FULL"))
    assert error(read_whole(write_dicom(tmp_path / "a.dcm", FIELD, tag="YBR_FULL_422"))[0], FIELD) < 3


@pytest.mark.parametrize("truth", [SECTION, FIELD], ids=["section", "field"])
@pytest.mark.parametrize("space", ["RGB", "YCbCr"])
@pytest.mark.parametrize("tag", ["RGB", "YCbCr"])
@pytest.mark.parametrize("is_marked", [True, False])
def test_jpeg_tiles_are_decoded_in_their_true_colour_space(tmp_path, truth, space, tag, is_marked):
    corners = itertools.product(range(0, len(truth), 128), repeat=2)
    tiles = [jpeg(truth[y : y + 128, x : x + 128], space) for y, x in corners]
    if not is_marked:
        tiles = [without_space_markers(tile) for tile in tiles]
    layout = {"shape": truth.shape, "dtype": "uint8", "tile": (128, 128), "subsampling": (1, 1)}
    tifffile.imwrite(tmp_path / "a.tif", iter(tiles), compression="jpeg", photometric="ycbcr", **layout)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as file:
        file.pages[0].tags["PhotometricInterpretation"].overwrite(tifffile.PHOTOMETRIC[tag.upper()])
    pixels, corrections = read_whole(tmp_path / "a.tif")
    assert error(pixels, truth) < 3
    assert bool(corrections) == (space != tag and not is_marked)


@pytest.mark.parametrize("space", ["RGB", "YCbCr"])
@pytest.mark.parametrize("name", ["a.ome.tif", "a.tif"])
def test_aperios_code_for_jpeg_2000_is_read_in_other_files_too(tmp_path, name, space):
    stored = np.asarray(Image.fromarray(FIELD).convert(space))
    tile = imagecodecs.jpeg2k_encode(stored, codecformat="j2k", reversible=True, mct=space == "RGB")
    layout = {"shape": FIELD.shape, "dtype": "uint8", "tile": (256, 256), "photometric": "rgb"}
    tifffile.imwrite(tmp_path / name, iter([tile]), compression=33003, **layout)
    assert np.abs(read_whole(tmp_path / name)[0] - FIELD).max() <= 3


@pytest.mark.parametrize(
    ("order", "channels"),
    [
        ([0, 1, 2], {"Name": ["Red", "Green", "Blue"]}),
        ([0, 1, 2], {"Name": ["C1", "C2", "C3"]}),
        ([2, 1, 0], {"Name": ["Blue", "Green", "Red"]}),
        ([1, 2, 0], {"Name": ["TL_G", "TL_B", "TL_R"]}),
        ([2, 1, 0], {"Color": [65535, 16711935, -16776961]}),
        ([2, 1, 0, 0], {"Name": ["blue", "green", "red", "alpha"]}),
    ],
)
def test_channels_are_put_in_the_order_of_their_names_or_colours(tmp_path, order, channels):
    pixels, corrections = read_whole(write_channels(tmp_path / "a.ome.tif", FIELD[..., order], **channels))
    np.testing.assert_array_equal(pixels, FIELD)
    assert bool(corrections) == (order != [0, 1, 2])


@pytest.mark.parametrize("sharp", [0, 2, 3])
@pytest.mark.parametrize("axes", ["ZYXS", "ZCYX", "CZYX"])
def test_a_z_stack_is_read_at_its_sharpest_plane(tmp_path, axes, sharp):
    stack = np.stack([cv2.blur(FIELD, (1 + 2 * abs(depth - sharp),) * 2) for depth in range(4)])
    stack = stack.transpose(["ZYXC".index(axis) for axis in axes.replace("S", "C")])
    photometric = "rgb" if "S" in axes else "minisblack"
    tifffile.imwrite(tmp_path / "a.ome.tif", stack, tile=(128, 128), photometric=photometric, metadata={"axes": axes})
    np.testing.assert_array_equal(read_whole(tmp_path / "a.ome.tif")[0], FIELD)


def test_a_z_stack_keeps_its_pyramid(tmp_path):
    stack = np.stack([cv2.blur(SECTION, (7, 7)), SECTION, cv2.blur(SECTION, (7, 7))])
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as writer:
        writer.write(stack, tile=(128, 128), photometric="rgb", subifds=1, metadata={"axes": "ZYXS"})
        writer.write(stack[:, ::2, ::2], tile=(128, 128), photometric="rgb", subfiletype=1)
    np.testing.assert_array_equal(read_whole(tmp_path / "a.ome.tif", 2)[0], SECTION[::2, ::2])


@pytest.mark.parametrize(("axes", "cause"), [("ZYX", "1 channel"), ("TYX", "3 time points")])
def test_three_grey_planes_are_not_taken_for_colours(tmp_path, axes, cause):
    tifffile.imwrite(
        tmp_path / "a.ome.tif", FIELD.transpose(2, 0, 1), photometric="minisblack", metadata={"axes": axes}
    )
    with pytest.raises(InputError, match=cause):
        open_slide(tmp_path / "a.ome.tif", 0.5)


FOUR_SAMPLES = {
    "unspecified.tif": lambda path, pixels: tifffile.imwrite(path, pixels, tile=(128, 128), extrasamples=[0]),
    "alpha.tif": lambda path, pixels: tifffile.imwrite(path, pixels, tile=(64, 64), compression="zlib"),
    "raw.tif": tifffile.imwrite,
    "planar.tif": lambda path, pixels: tifffile.imwrite(
        path, pixels.transpose(2, 0, 1), photometric="rgb", planarconfig="separate"
    ),
    "picture.png": lambda path, pixels: Image.fromarray(pixels).save(path),
}


@pytest.mark.parametrize("name", FOUR_SAMPLES)
def test_an_empty_fourth_sample_is_ignored_and_a_true_one_hides_what_it_should(tmp_path, name):
    samples = np.dstack([SECTION, np.zeros(SECTION.shape[:2], np.uint8)])
    FOUR_SAMPLES[name](tmp_path / name, samples)
    pixels, corrections = read_whole(tmp_path / name)
    np.testing.assert_array_equal(pixels, SECTION)
    assert corrections == {"fourth sample"}

    samples[512:, :, 3] = 255
    FOUR_SAMPLES[name](tmp_path / name, samples)
    pixels, corrections = read_whole(tmp_path / name)
    np.testing.assert_array_equal(pixels[512:], SECTION[512:])
    assert (pixels[:512] == 255).all()
    assert not corrections


@pytest.mark.parametrize(("page", "level", "loses_tissue"), [(2, 1, True), (3, 2, True), (0, 0, False)])
def test_aperio_tiles_of_zero_length_are_drawn_as_openslide_draws_them(tmp_path, page, level, loses_tissue):
    path = empty_tiles(write_aperio(tmp_path / "a.svs", SECTION, steps=(1, 2, 4)), page, [0])
    reference = openslide.OpenSlide(path)
    for index, size in enumerate(reference.level_dimensions):
        region = reference.read_region((0, 0), index, size)
        expected = Image.alpha_composite(Image.new("RGBA", size, "white"), region).convert("RGB")
        assert np.abs(read_whole(path, 2**index)[0] - np.asarray(expected)).max() <= 1
    pixels, corrections = read_whole(path, 2**level)
    assert bool(corrections) == loses_tissue
    if loses_tissue:
        assert error(pixels, shrunk(SECTION, 2**level)) < 5


@pytest.mark.parametrize(
    ("description", "dots_per_inch", "mpp"),
    [
        ("Motic V1.0.0\r\n256x256 JPEG/RGB Q = 75|AppMag = 40|MPP = 0.2604", 1, 0.2604),
        ("Scanner 2|MPP=0,4831|AppMag=20", 96, 0.4831),
        ("Aperio Image Library|MPP = 2.5e-1", 96, 0.25),
        ("Scanner 2|MPP = .25", 96, 0.25),
        ('{"scanner": "3", "mpp": 0.25}', 96, 0.25),
        ("Scanner 4\nMicronsPerPixel: 0.25", 96, 0.25),
        ("Motic V1.0.0|MPP = 0.25", 25_400, 1.0),  # A reduced copy often keeps its original's description.
    ],
)
def test_a_scale_is_read_from_any_description_in_aperios_style(tmp_path, description, dots_per_inch, mpp):
    resolution = {"resolution": (dots_per_inch, dots_per_inch), "resolutionunit": "INCH"}
    tifffile.imwrite(tmp_path / "a.svs", FIELD, tile=(128, 128), description=description, metadata=None, **resolution)
    with open_slide(tmp_path / "a.svs") as slide:
        assert (slide.mpp, slide.mpp_source) == (pytest.approx(mpp), "header")


@pytest.mark.parametrize("names", ["BlueChannel GreenChannel RedChannel", "ChB ChG ChR", "Blau Grün Rot"])
def test_channels_are_known_by_names_that_are_run_together_or_translated(tmp_path, names):
    with open_slide(write_channels(tmp_path / "a.ome.tif", FIELD[..., ::-1], Name=names.split())) as slide:
        np.testing.assert_array_equal(slide.read(0, 0, *slide.size, size=slide.size), FIELD)


def test_a_header_is_overruled_on_request_and_by_a_settled_scale(tmp_path):
    path = write_aperio(tmp_path / "a.svs", FIELD, mpp=1.0)
    with open_slide(path, 0.5, overrule_mpp=True) as overruled, reopen_slide(path, 0.5) as reopened:
        assert (overruled.mpp, overruled.mpp_source, overruled.header_mpp) == (0.5, "stated", 1.0)
        assert reopened.mpp == 0.5
    with pytest.raises(InputError, match="no `mpp` is given"):
        open_slide(path, overrule_mpp=True)
    with pytest.raises(InputError, match="not in µm/px"):
        open_slide(path, 400, overrule_mpp=True)
