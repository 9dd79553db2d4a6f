import cv2
import numpy as np
import pytest
import shapely
from tissue.sections import GLASS, SECTION, SIDE, cells, decide, disc, line, on_glass, stain, under

from coverslip.slides import open_slide
from coverslip.tissue import ARTEFACTS, find_tissue

STROKE = line((100, 500), (1000, 700), 150)
PATCH = disc(900, 900, 200)
PENS = {
    "green": (40, 160, 120),
    "blue": (40, 100, 210),
    "black": (35, 32, 35),
    "red": (215, 25, 35),
    "orange": (245, 140, 25),
    "yellow": (245, 230, 50),
    "violet": (90, 30, 180),
}


@pytest.fixture(scope="module", params=["drawn", "real"])
def clean(request):
    if request.param == "drawn":
        return on_glass(stain())
    files = sorted((request.getfixturevalue("real_data") / "monuseg/train/images").iterdir())
    image = cv2.resize(cv2.imread(str(files[0]))[..., ::-1], (125, 125), interpolation=cv2.INTER_AREA)
    mirrored = np.pad(image, ((0, SIDE - 125), (0, SIDE - 125), (0, 0)), "symmetric")
    return np.where(SECTION[..., None], mirrored, np.uint8(GLASS))


def assert_removed(folder, rgb, where, name):
    tissue, kept = decide(folder, rgb)
    far = cv2.distanceTransform((~where).astype(np.uint8), cv2.DIST_L2, 3) > 50
    assert kept[where].mean() < 0.05
    assert kept[SECTION & far].mean() > 0.98
    assert max(tissue.artefacts, key=tissue.artefacts.get) == name


def test_clean_tissue_loses_nothing(tmp_path, clean):
    tissue, kept = decide(tmp_path, clean)
    assert tissue.artefacts == dict.fromkeys(ARTEFACTS, 0)
    assert kept[SECTION].mean() > 0.995


@pytest.mark.parametrize("colour", PENS)
def test_pen_is_removed(tmp_path, clean, colour):
    assert_removed(tmp_path, under(clean, STROKE, PENS[colour]), STROKE, "pen")


@pytest.mark.parametrize("colour", ["green", "blue", "black", "red"])
def test_what_a_pen_circles_is_kept(tmp_path, clean, colour):
    ring = disc(800, 800, 300, 120)
    assert_removed(tmp_path, under(clean, ring, PENS[colour]), ring, "pen")


@pytest.mark.parametrize("sigma_um", [4, 8])
def test_blur_is_removed(tmp_path, clean, sigma_um):
    blurred = np.where(PATCH[..., None], cv2.GaussianBlur(clean, (0, 0), sigma_um / 2), clean)
    assert_removed(tmp_path, blurred, PATCH, "blur")


def test_a_bubble_is_removed_with_what_it_covers(tmp_path, clean):
    assert_removed(tmp_path, under(clean, disc(900, 900, 200, 14), (110, 110, 110), 1.5), PATCH, "bubble")


def test_a_fold_is_removed(tmp_path, clean):
    fold = line((500, 900), (1100, 1000), 45)
    layers = (clean / np.float32(GLASS)).clip(0, 1)
    tripled = (clean * np.roll(layers, 9, 0) * np.roll(layers, 17, 1)).astype(np.uint8)
    assert_removed(tmp_path, np.where(fold[..., None], tripled, clean), fold, "fold")


@pytest.mark.parametrize(("grey", "width"), [(130, 20), (30, 70)])
def test_a_coverslip_edge_is_removed(tmp_path, clean, grey, width):
    edge = line((500, 0), (560, SIDE), width)
    assert_removed(tmp_path, under(clean, edge, (grey,) * 3, 1.5), edge, "coverslip_edge")


@pytest.mark.parametrize(
    "kind", ["lymphoid", "blood", "strong eosin", "melanin", "colloid", "epithelial band", "gland"]
)
def test_tissue_that_resembles_an_artefact_is_kept(tmp_path, kind):
    where, density = {
        "lymphoid": lambda: (PATCH, stain(nuclei=0.8, haematoxylin=2.6)),
        "blood": lambda: (PATCH, (0.4 + 0.6 * cells(0.8)) * np.float32([0.25, 1.9, 1.55])),
        "strong eosin": lambda: (PATCH, stain(nuclei=0.03, eosin=1.8)),
        "melanin": lambda: (PATCH, stain() + cells(0.5, 2) * np.float32([0.7, 1.1, 1.5])),
        "colloid": lambda: (PATCH, np.float32([0.1, 0.6, 0.35])),
        "epithelial band": lambda: (line((500, 900), (1100, 1000), 45), stain(nuclei=0.7, haematoxylin=2)),
        "gland": lambda: (disc(900, 900, 100, 16), stain(nuclei=0.7, haematoxylin=2)),
    }[kind]()
    tissue, _ = decide(tmp_path, on_glass(np.where(where[..., None], density, stain())))
    assert sum(tissue.artefacts.values()) == 0


def test_crisp_nuclei_show_that_smooth_tissue_is_in_focus(tmp_path):
    smooth = cv2.GaussianBlur(on_glass(stain()), (0, 0), 3)
    assert decide(tmp_path, smooth)[0].artefacts["blur"] > 0.95
    for x, y in np.argwhere(SECTION[::50, ::50]) * 50:
        cv2.circle(smooth, (x, y), 2, (90, 50, 140), cv2.FILLED)
    assert decide(tmp_path, smooth)[0].artefacts["blur"] == 0


def test_shares_account_for_what_quality_control_removes(tmp_path):
    rgb = under(on_glass(stain()), STROKE, PENS["green"])
    (checked, _), (unchecked, _) = decide(tmp_path, rgb), decide(tmp_path, rgb, quality_control=False)
    assert unchecked.artefacts == {}
    assert 1 - checked.area_mm2 / unchecked.area_mm2 == pytest.approx(sum(checked.artefacts.values()), abs=0.005)


@pytest.mark.parametrize("mpp", [8, 16, 32])
@pytest.mark.parametrize("name", ["coverslip_edge", "pen_black", "pen_green", "pen_red"])
def test_marked_artefacts_are_excluded_at_any_likely_scale(real_data, name, mpp):
    with open_slide(real_data / f"artefacts/{name}.png", mpp=mpp) as slide:
        usable = find_tissue(slide).usable
    y, x = np.nonzero(cv2.imread(str(real_data / f"artefacts/{name}_mask.png"), cv2.IMREAD_GRAYSCALE) > 127)
    shapely.prepare(usable)
    assert shapely.contains_xy(usable, x + 0.5, y + 0.5).mean() <= 0.05
