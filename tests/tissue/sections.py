"""Drawn H&E sections at 2 µm/px, and artefacts laid over them."""

from functools import cache

import cv2
import numpy as np
import tifffile

from coverslip.slides import open_slide
from coverslip.tissue import find_tissue, masks

MPP, SIDE, GLASS = 2.0, 1600, (243, 241, 244)
HAEMATOXYLIN, EOSIN = np.float32([0.62, 0.72, 0.33]), np.float32([0.15, 0.84, 0.52])


def drawn(draw, *arguments):
    return draw(np.zeros((SIDE, SIDE), np.uint8), *arguments) > 0


def disc(x, y, radius, thickness=-1):
    return drawn(cv2.circle, (x, y), radius, 1, thickness)


def line(start, end, thickness):
    return drawn(cv2.line, start, end, 1, thickness)


SECTION = disc(800, 800, 620)


@cache
def cells(share, seed=0):
    """Round spots about 7 µm across that cover `share` of the image."""
    noise = cv2.GaussianBlur(np.random.default_rng(seed).random((SIDE, SIDE), np.float32), (0, 0), 1.2)
    return (noise > np.quantile(noise[::8, ::8], 1 - share)).astype(np.float32)[..., None]


def stain(nuclei=0.2, haematoxylin=1.3, eosin=0.6):
    """Optical density of tissue that fills the image."""
    return cells(nuclei) * haematoxylin * HAEMATOXYLIN + (0.8 + 0.4 * cells(0.5, 1)) * eosin * EOSIN


def on_glass(density, where=SECTION, glass=GLASS):
    return (np.exp(-density * where[..., None]) * np.float32(glass)).astype(np.uint8)


def under(rgb, where, colour, softness=3):
    """Lay a translucent film that looks `colour` over white. It sits on the coverslip, so its edge is soft."""
    thickness = cv2.GaussianBlur(where.astype(np.float32), (0, 0), softness)[..., None]
    return (rgb * np.exp(thickness * np.log(np.float32(colour) / 255))).astype(np.uint8)


def decide(folder, rgb, mpp=MPP, **options):
    """The decision on an image, and its usable tissue as a mask."""
    path = folder / "section.tif"
    tifffile.imwrite(path, rgb, photometric="rgb" if rgb.ndim == 3 else None, tile=(256, 256))
    with open_slide(path, mpp=mpp) as slide:
        tissue = find_tissue(slide, **options)
        return tissue, masks.paint(tissue.usable, slide.overview(mpp))
