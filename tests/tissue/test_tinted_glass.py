"""A section on glass that has yellowed, or that was scanned with a poor white balance."""

import numpy as np
import pytest
from images import tissue
from PIL import Image

from coverslip import open_slide
from coverslip.tissue import find_tissue


@pytest.mark.parametrize("glass", [(240, 232, 190), (200, 215, 245), (245, 215, 165)])
def test_strongly_tinted_glass_is_no_tissue(tmp_path, glass):
    pixels = np.full((1280, 1280, 3), 243, np.uint8)
    pixels[256:1024, 256:1024] = tissue()[:768, :768]
    areas = []
    for name, tint in (("plain", (243, 243, 243)), ("tinted", glass)):
        Image.fromarray((pixels * (np.array(tint) / 243)).astype(np.uint8)).save(tmp_path / f"{name}.jpg", quality=95)
        with open_slide(tmp_path / f"{name}.jpg", 0.5) as slide:
            areas.append(find_tissue(slide).area_mm2)
    assert areas[1] == pytest.approx(areas[0], rel=0.05)
    assert areas[0] <= 1.1 * (768 * 0.5 / 1000) ** 2
