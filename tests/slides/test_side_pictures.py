"""Labels, macro pictures and thumbnails are never used, and slides that only resemble them are."""

import cv2
import numpy as np
import openslide
import pytest
import tifffile
from dicom import write_dicom
from images import label_picture, macro_picture, shrunk, tissue, write_aperio
from PIL import Image

from coverslip import InputError, open_slide
from coverslip.slides import SidePicture, reopen_slide
from coverslip.slides.print_detection import shows_label

SECTION = tissue()[:768, :768]
FIELD = np.ascontiguousarray(SECTION[256:512, 256:512])
SCALED = {"resolution": (2e4, 2e4), "resolutionunit": "CENTIMETER"}
OME = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}


def save(path, pixels):
    """A plain picture that carries a believable scale."""
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(pixels).save(path, dpi=(50_800, 50_800))
    return path


def pixels_at(path, step=1):
    with reopen_slide(path, 0.5) as slide:
        return slide.read(0, 0, *slide.size, size=(slide.size[0] // step, slide.size[1] // step)).astype(int)


@pytest.mark.parametrize(
    "name",
    [
        *(
            "P1_Label Image.jpg",
            "P1_Macro Image.jpg",
            "P1_macro_1.png",
            "P1.svs - overview (2).tif",
            "P1LabelImage.png",
        ),
        *("p1label.png", "thumbnail_P1.png", "TCGA-AB-0001.thumb.small.jpg", "Doe_slidelabel.png", "P1_MACRO_HE.jpg"),
        *("labels/P1.png", "Macro Images/P1.jpg", "thumbnails/P1.tif"),
    ],
)
def test_a_picture_that_is_named_as_one_is_refused_whatever_it_shows(tmp_path, name):
    with pytest.raises(SidePicture, match=r"name says that it is a .* rename"):
        open_slide(save(tmp_path / name, FIELD))


def test_a_label_without_a_scale_is_not_told_to_get_one(tmp_path):
    tifffile.imwrite(tmp_path / "P1_label.ome.tif", label_picture(), tile=(128, 128))
    with pytest.raises(SidePicture):
        open_slide(tmp_path / "P1_label.ome.tif")


@pytest.mark.parametrize(
    "name",
    [
        *("macrophage_1.png", "P1_macro_metastasis.png", "open-label_P1.jpg", "P1_relabelled.png", "label_1/P1.png"),
        *("thumb_melanoma_3.tif", "labelled/P1.png", "macro trial/P1.png", "P1_label_0.png", "label1_P1.jpg"),
    ],
)
def test_a_picture_of_tissue_whose_name_only_holds_such_a_word_is_used(tmp_path, name):
    assert pixels_at(save(tmp_path / name, SECTION)).shape == SECTION.shape


def test_a_scanned_slide_is_used_whatever_its_name(tmp_path):
    tifffile.imwrite(tmp_path / "P1_macro.tif", SECTION, tile=(256, 256), **SCALED)
    tifffile.imwrite(tmp_path / "P2.ome.tif", SECTION, tile=(256, 256), metadata=OME | {"Name": "P2_macro"})
    write_aperio(tmp_path / "labels" / "P3_thumb.svs", SECTION)
    write_dicom(tmp_path / "label.dcm", SECTION)
    for name in ("P1_macro.tif", "P2.ome.tif", "labels/P3_thumb.svs", "label.dcm"):
        with open_slide(tmp_path / name) as slide:
            assert slide.size == (768, 768)


def barcode():
    bars = np.random.default_rng(0).integers(0, 2, 80).repeat(4).astype(bool)
    pixels = np.full((300, 400, 3), 240, np.uint8)
    pixels[100:200, 40:360][:, bars] = 20
    return pixels


def unlit_macro():
    pixels = macro_picture()
    pixels[:, :384] = np.random.default_rng(0).integers(0, 12, (384, 384, 3))
    return pixels


@pytest.mark.parametrize(
    "pixels",
    [
        label_picture(),
        label_picture(side=192),
        label_picture(side=1500),
        label_picture(paper=(245, 190, 215)),
        label_picture(paper=(245, 230, 120), ink=(20, 30, 140)),
        label_picture(paper=(245, 190, 215), ink=(95, 40, 130)),
        label_picture(ink=(140, 140, 140)),
        label_picture(paper=(40, 40, 110), ink=(240, 240, 240)),
        np.rot90(label_picture()),
        barcode(),
        macro_picture(),
        unlit_macro(),
    ],
    ids=[
        *("white", "small", "large", "pink", "blue on yellow", "purple on pink", "pencil", "white on blue"),
        *("turned", "barcode", "macro", "unlit macro"),
    ],
)
def test_a_label_is_known_by_what_it_shows_under_any_name(tmp_path, pixels):
    tifffile.imwrite(tmp_path / "P1_3.tif", pixels, tile=(128, 128), **SCALED)
    for path in (save(tmp_path / "P1_2.jpg", pixels), tmp_path / "P1_3.tif"):
        with pytest.raises(SidePicture, match="looks like a label"):
            reopen_slide(path, 0.5)


def test_a_caption_or_black_fill_does_not_make_tissue_a_label():
    captioned = SECTION.copy()
    captioned[-50:] = 255
    cv2.putText(captioned, "Figure 2, H&E, 200 um", (10, 755), cv2.FONT_HERSHEY_SIMPLEX, 1, (0, 0, 0), 2)
    sparse = np.full((900, 900, 3), 243, np.uint8)
    sparse[200:392, 200:392] = shrunk(SECTION, 4)
    cv2.putText(sparse, "500 um", (700, 870), cv2.FONT_HERSHEY_SIMPLEX, 1, (0, 0, 0), 2)
    filled = macro_picture()
    filled[:, :384] = 0
    assert not any(map(shows_label, (captioned, sparse, filled)))


def test_a_label_whose_name_may_give_a_class_is_still_refused(tmp_path):
    with pytest.raises(SidePicture):
        open_slide(save(tmp_path / "P1_label_1.png", label_picture()))


def test_brown_nuclei_that_line_up_by_chance_are_no_print():
    rng = np.random.default_rng(0)
    pixels = np.full((600, 600, 3), 235, np.uint8)
    for x, y, angle in rng.integers(0, 600, (400, 3)).tolist():
        cv2.ellipse(pixels, (x, y), (8, 2), angle, 0, 360, (110, 70, 35), -1)
    assert not shows_label(pixels)


def test_a_row_of_like_glands_is_no_text():
    pixels = np.full((300, 900, 3), (235, 190, 215), np.uint8)
    for x in range(40, 880, 60):
        cv2.circle(pixels, (x, 150), 20, (95, 50, 140), 4)
    assert not shows_label(pixels)


def test_real_labels_are_known_and_real_tissue_is_not_taken_for_them(real_data):
    for name in ("cmu-1-small-region.svs", "test3-TRITC 2 (560).ndpi"):
        for kind, picture in openslide.OpenSlide(real_data / "slides" / name).associated_images.items():
            assert shows_label(np.asarray(picture.convert("RGB"))) == (kind != "thumbnail"), (name, kind)
    for path in [*real_data.glob("artefacts/*.png"), *real_data.glob("tnbc/images/0[34]*")]:
        assert not shows_label(np.asarray(Image.open(path).convert("RGB"))), path.name


@pytest.mark.parametrize(
    "label",
    [
        {"description": "Scanner v1\nlabel 192x192"},
        {"description": "<Scan><ImageType>Overview</ImageType></Scan>"},
        {"extratags": [("PageName", "s", 0, "Macro Image")]},
        {"subfiletype": 9},
    ],
)
@pytest.mark.parametrize("place", [0, 1])
def test_a_label_page_is_neither_the_slide_nor_one_of_its_levels(tmp_path, label, place):
    pages = [(SECTION, {})]
    pages.insert(place, (label_picture(side=192), label))
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        for pixels, tags in pages:
            writer.write(pixels, tile=(64, 64), metadata=None, **tags)
    assert np.abs(pixels_at(tmp_path / "a.tif", 4) - shrunk(SECTION, 4)).mean() < 5
    with open_slide(tmp_path / "a.tif", 0.5) as slide:
        assert slide.corrections == {"side page"}


@pytest.mark.parametrize("place", [0, 1])
def test_an_unnamed_label_page_is_left_out_too(tmp_path, place):
    pages = [SECTION]
    pages.insert(place, label_picture(side=300))
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        for pixels in pages:
            writer.write(pixels, tile=(64, 64), metadata=None)
    assert np.abs(pixels_at(tmp_path / "a.tif", 4) - shrunk(SECTION, 4)).mean() < 5


def test_an_ome_slide_is_told_from_its_pictures_although_its_name_holds_their_word(tmp_path):
    images = {"label image": label_picture(side=768), "": shrunk(SECTION, 4), "macro_metastasis.svs": SECTION}
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as writer:
        for name, pixels in images.items():
            mpp = 0.5 if pixels is SECTION else 2.0
            writer.write(pixels, metadata={"Name": name, "PhysicalSizeX": mpp, "PhysicalSizeY": mpp})
    np.testing.assert_array_equal(pixels_at(tmp_path / "a.ome.tif"), SECTION)
    with open_slide(tmp_path / "a.ome.tif") as slide:
        assert (slide.mpp, slide.corrections) == (0.5, {"side page"})


def test_scenes_whose_names_hold_such_a_word_are_still_scenes(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as writer:
        for number in (1, 2):
            writer.write(FIELD, metadata=OME | {"Name": f"macro_trial.czi #{number}"})
    with pytest.raises(InputError, match="several scenes"):
        open_slide(tmp_path / "a.ome.tif")


def test_a_file_whose_header_says_that_it_holds_only_a_side_picture_is_refused(tmp_path):
    tifffile.imwrite(tmp_path / "a.ome.tif", FIELD, metadata=OME | {"Name": "macro image"})
    tifffile.imwrite(tmp_path / "b.tif", FIELD, description="Aperio v12\nlabel 256x256", metadata=None)
    write_dicom(tmp_path / "c.dcm", FIELD[:128, :128], kind="LABEL")
    for path in tmp_path.iterdir():
        with pytest.raises(SidePicture):
            open_slide(path, 0.5)


@pytest.mark.parametrize("series", [1, 2])
def test_a_dicom_folder_is_read_past_its_label(tmp_path, series):
    write_dicom(tmp_path / "0.dcm", label_picture(side=128), kind="LABEL", series=series)
    write_dicom(tmp_path / "1.dcm", SECTION)
    assert np.abs(pixels_at(tmp_path, 6) - shrunk(SECTION, 6)).mean() < 5
