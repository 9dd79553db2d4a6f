"""A folder of results whose every layer has a known place. A black marker lies in the slide's far corner."""

import cv2
import numpy as np
import shapely
import tifffile
from shapely import MultiPolygon, box

from coverslip.nuclei import write_nuclei
from coverslip.nuclei.polygons import from_polygons
from coverslip.store.contents import SlideEntry, write_contents
from coverslip.store.maps import TileMap, maps_path, write_maps
from coverslip.store.table_writer import write_csv
from coverslip.tissue import write_tissue

WIDTH, HEIGHT, MPP, SIDE = 4507, 3301, 0.5, 101
DOWNSAMPLES = (1, 3.37, 11.9)
MARKER = np.array([42, 30]) * SIDE
GREY, LABEL = (200, 200, 200), (255, 0, 255)
TISSUE = MultiPolygon([box(200, 200, 4400, 3200) - box(1000, 1000, 1600, 1500)])
PEN, REGION = MultiPolygon([box(1000, 1000, 1600, 1500)]), MultiPolygon([box(2500, 400, 3500, 1200)])
# One of each type, and one of none. The first is centred on the corner of four tiles.
CENTRES, TYPES, RADIUS = np.array([(2048, 1536), (2300, 1700), (2400, 1700), (2300, 1800)]), [0, 1, 2, -1], 10
SCRIPT, FORMULA = "<script>alert(1)</script><img src=x onerror=alert(2)>", "=1+1"


def write_slide(path):
    pixels = np.full((HEIGHT, WIDTH, 3), GREY[0], np.uint8)
    pixels[MARKER[1] : MARKER[1] + SIDE, MARKER[0] : MARKER[0] + SIDE] = 0
    common = {"photometric": "rgb", "metadata": None}
    with tifffile.TiffWriter(path) as writer:
        for step in DOWNSAMPLES:
            level = cv2.resize(pixels, (int(WIDTH / step), int(HEIGHT / step)), interpolation=cv2.INTER_AREA)
            writer.write(level, tile=(240, 240), compression="jpeg", description=f"Aperio v12\n|MPP = {MPP}", **common)
        for name in ("label", "macro"):
            image = np.full((33, 45, 3), LABEL, np.uint8)
            writer.write(image, subfiletype=1, description=f"Aperio v12\n{name} 45x33", **common)
    return path


def marker_map(name="slides: contribution to risk", sign=1):
    """Zero everywhere but on the marker, and undefined in the first square."""
    coords = np.stack(np.meshgrid(np.arange(2, 44), np.arange(2, 32)), axis=-1).reshape(-1, 2) * SIDE
    values = sign * (coords == MARKER).all(axis=1).astype(float)
    values[0] = np.nan
    return TileMap(name, coords, SIDE, values, signed=True)


def write_results(out):
    out.mkdir()
    write_tissue(out / "tissue.geojson", TISSUE, artefacts={"pen": PEN})
    write_tissue(out / "regions.geojson", REGION)
    discs = shapely.buffer(shapely.points(CENTRES), RADIUS)
    write_nuclei(out / "nuclei.parquet", from_polygons(discs, np.array(TYPES, np.int8)))
    coarse = TileMap("pathomics: attention", np.array([(0, 0), (500, 0)]), 500, np.array([1.0, 2.0]))
    write_maps(maps_path(out, "models", "whole"), [marker_map(), marker_map(SCRIPT, -1), coarse])
    write_maps(maps_path(out, "similarity", "whole"), [coarse])
    write_maps(maps_path(out, "models", "features"), [marker_map()])
    files = (out / name for name in ("tissue.geojson", "nuclei.parquet", "regions.geojson"))
    entries = [SlideEntry("whole", FORMULA, write_slide(out / "whole.svs"), MPP, *files)]
    write_contents(out, [SlideEntry("features", SCRIPT), *entries, SlideEntry("#1 & 100%", "P10")])
    rows = [(FORMULA, "slides", 1.5, 0.2, "high", True), (SCRIPT, "slides", -0.5, 0.9, "low", False)]
    rows += [(SCRIPT, "clinical", 9.0, 0.0, "high", False)]
    columns = ["patient", "model", "risk", "survival_365", "risk_group", "unfamiliar"]
    write_csv(out / "predictions.csv", columns, [dict(zip(columns, row, strict=True)) for row in rows])
    return out


def centre_of(mask):
    """As (x, y), where pixel (0, 0) spans from 0 to 1."""
    assert mask.any()
    return np.argwhere(mask).mean(axis=0)[::-1] + 0.5


def like(pixels, colour, tolerance=25):
    return np.abs(pixels[..., :3].astype(int) - colour).max(axis=-1) <= tolerance
