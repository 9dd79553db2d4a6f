"""Bare glass shows whether a slide's colours are true."""

import json

import cv2
import numpy as np
import pytest
import tifffile
from dicom import write_dicom
from images import tissue
from PIL import Image

from coverslip import open_slide
from coverslip.tissue import FalseColours, checked_overview, find_tissue

SECTION = cv2.copyMakeBorder(tissue()[:768, :768], 128, 128, 128, 128, cv2.BORDER_REPLICATE)
UNCONVERTED = np.asarray(Image.fromarray(SECTION).convert("YCbCr"))


def opened(folder, pixels):
    tifffile.imwrite(folder / "a.tif", np.ascontiguousarray(pixels), tile=(256, 256), photometric="rgb")
    return open_slide(folder / "a.tif", 0.5)


def tinted(glass):
    return (SECTION * (np.array(glass) / SECTION[0, 0])).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("route", ["default", "clam", "no quality control", "mask", "outline"])
def test_false_colours_are_refused_by_every_route(tmp_path, route):
    Image.new("L", (64, 64), 255).save(tmp_path / "mask.png")
    square = {"type": "Polygon", "coordinates": [[[300, 300], [700, 300], [700, 700], [300, 700], [300, 300]]]}
    (tmp_path / "outline.geojson").write_text(json.dumps(square))
    options = {
        "default": {},
        "clam": {"rule": "clam"},
        "no quality control": {"quality_control": False},
        "mask": {"supplied_mask": tmp_path / "mask.png"},
        "outline": {"supplied_mask": tmp_path / "outline.geojson"},
    }
    with opened(tmp_path, UNCONVERTED) as slide, pytest.raises(FalseColours, match=r"glass reads as RGB \(2\d\d, 12"):
        find_tissue(slide, **options[route])


@pytest.mark.parametrize(
    "pixels",
    [
        UNCONVERTED[..., ::-1],
        np.pad(UNCONVERTED, ((0, 512), (0, 0), (0, 0)), constant_values=255),
        tinted((240, 240, 0)),
        tinted((120, 240, 120)),
    ],
    ids=["reversed", "white fill", "no blue", "green"],
)
def test_glass_of_any_impossible_colour_is_refused(tmp_path, pixels):
    with opened(tmp_path, pixels) as slide, pytest.raises(FalseColours):
        checked_overview(slide)


def test_rgb_frames_that_are_decoded_as_ycbcr_are_refused(tmp_path):
    path = write_dicom(tmp_path / "a.dcm", SECTION, tag="YBR_FULL_422", space="RGB")
    with open_slide(path) as slide, pytest.raises(FalseColours):
        find_tissue(slide)


@pytest.mark.parametrize(
    "pixels",
    [
        tinted((240, 225, 175)),
        tinted((185, 215, 245)),
        tinted((235, 195, 225)),
        tinted((170, 170, 165)),
        SECTION[384:640, 384:640],
        np.full((512, 512, 3), (225, 110, 175), np.uint8),
        np.pad(SECTION[384:640, 384:640], ((256, 256), (256, 256), (0, 0))),
        np.hstack([SECTION, np.full_like(SECTION, (40, 170, 90))]),
        cv2.resize(np.random.default_rng(0).normal((205, 70, 70), 12, (128, 128, 3)).astype(np.uint8), (512, 512)),
    ],
    ids=["yellow", "blue", "pink", "dim", "no glass", "colloid", "black fill", "ink", "blood"],
)
def test_tinted_glass_and_fields_without_glass_are_accepted(tmp_path, pixels):
    with opened(tmp_path, pixels) as slide:
        checked_overview(slide)
