"""The viewer's speed in Chromium, and the export's. The slide is real; its nuclei and maps are simulated."""

import http.client
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import psutil
import shapely
from measuring import figure, measure
from playwright.sync_api import sync_playwright
from sources import mosaic

from coverslip import open_slide
from coverslip.explain.painting import picture
from coverslip.nuclei import Nuclei, write_nuclei
from coverslip.store.contents import SlideEntry, write_contents
from coverslip.store.maps import TileMap, maps_path, write_maps
from coverslip.tissue import find_tissue, tile_grid

MAPS, MAP_SIDE_UM, RAYS, TILES = 36, 32, 32, 300
SERVER = "import sys; from coverslip.viewer.server import view; view(sys.argv[1], open_browser=False)"
EXPORT = "import sys; from coverslip.viewer.exporting import export; export(*sys.argv[1:] * 2, layers=['nuclei'])"
LAST_TILE = """() => {
  const tiles = performance.getEntriesByType("resource").filter((entry) => entry.initiatorType == "img");
  const last = Math.max(...tiles.map((tile) => tile.responseEnd));
  return tiles.length && performance.now() - last > 1500 && (performance.timeOrigin + last) / 1000;
}"""
rng = np.random.default_rng(0)


def simulated_nuclei(slide, tissue, count):
    """In the order that segmentation stores them: block by block, and then those near the blocks' seams."""
    centres = rng.uniform(tissue.bounds[:2], tissue.bounds[2:], (count, 2))
    shapely.prepare(tissue)
    centres, side = centres[shapely.contains_xy(tissue, centres)].astype(np.float32), round(224 / slide.mpp)
    centres = centres[slide.reading_order(centres // side * side, side)]
    centres = centres[np.argsort(rng.random(len(centres)) < 0.3, kind="stable")]
    angles = np.linspace(0, 2 * np.pi, RAYS, endpoint=False, dtype=np.float32)
    rays = (3.5 + 0.5 * rng.random((len(centres), RAYS, 1), np.float32)) / np.float32(slide.mpp)
    vertices = centres[:, None] + rays * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    types = rng.integers(3, size=len(centres), dtype=np.int8)
    return Nuclei(vertices.reshape(-1, 2), np.arange(len(centres) + 1) * RAYS, centres, types)


def simulate_results(path, out, count):
    with open_slide(path) as slide:
        tissue = find_tissue(slide, quality_control=False)
        tissue.write(out / "tissue.geojson")
        nuclei = simulated_nuclei(slide, tissue.usable, count)
        write_nuclei(out / "nuclei.parquet", nuclei)
        grid = tile_grid(tissue.usable, side=MAP_SIDE_UM, mpp=slide.mpp)
    waves = (
        np.sin(grid.coords / rng.uniform(1e3, 5e3, 2)).prod(1) + rng.normal(0, 0.2, len(grid)) for _ in range(MAPS)
    )
    maps = [TileMap(f"map {n}", grid.coords, grid.side, values, n % 2 == 0) for n, values in enumerate(waves)]
    write_maps(maps_path(out, "models", "a"), maps)
    write_contents(out, [SlideEntry("a", "a", path, slide.mpp, out / "tissue.geojson", out / "nuclei.parquet")])
    print(f"Simulated {len(nuclei):,} nuclei, and {MAPS} maps of {len(grid):,} squares")
    return maps[0]


def until_tiles_arrive(page, action):
    page.evaluate("performance.clearResourceTimings()")
    began = time.time()
    action()
    return page.wait_for_function(LAST_TILE, polling=250).json_value() - began


def tile_times(address):
    """A tile's pixels and then its nuclei, at a random zoom and place. The server keeps no finished tile."""
    parts = urlsplit(address)
    connection = http.client.HTTPConnection(parts.netloc)

    def get(path):
        connection.request("GET", f"{parts.path}slides/0{path}")
        reply = connection.getresponse()
        assert reply.status == 200
        return reply.read()

    scene, times = json.loads(get("")), {}
    (nuclei,) = (group["choices"][0]["layer"] for group in scene["groups"] if group["title"] == "Nuclei")
    for zoom in rng.integers(scene["nativeZoom"] + 1, size=TILES).tolist():
        scale = 2 ** (scene["nativeZoom"] - zoom)
        column, row = (rng.random(2) * scene["bounds"][2:] // (scene["tile"] * scale)).astype(int)
        began = time.perf_counter()
        get(f"/tiles/{zoom}/{column}/{row}")
        get(f"/layers/{nuclei}/{zoom}/{column}/{row}")
        times.setdefault(scale * scene["mpp"], []).append(1000 * (time.perf_counter() - began))
    return times


def time_viewer(out):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(
            viewport={"width": 1920, "height": 1080}, bypass_csp=True
        )
        page.add_init_script("performance.setResourceTimingBufferSize(100000)")
        began = time.time()
        server = psutil.Popen([sys.executable, "-c", SERVER, out], stdout=subprocess.PIPE, text=True)
        try:
            address = server.stdout.readline().split()[-1]
            first = time.time() - began + until_tiles_arrive(page, lambda: page.goto(address))
            figure("`view` on a resection with 36 maps: from the command to the first view", f"{first:.1f} s")
            other = until_tiles_arrive(page, lambda: page.get_by_label("Heat map: map").select_option(index=7))
            nuclei = until_tiles_arrive(page, page.get_by_role("checkbox", name="Nuclei").check)
            figure("Another heat map, and the nuclei when first shown", f"{other:.1f} s and {nuclei:.1f} s")
            times = tile_times(address)
            median, slow = np.percentile(np.concatenate(list(times.values())), [50, 95])
            figure(
                "A 512 px tile with its nuclei, at any zoom", f"Median {median:.0f} ms, 95th percentile {slow:.0f} ms"
            )
            print("Medians by µm/px:", ", ".join(f"{mpp:g}: {np.median(times[mpp]):.0f} ms" for mpp in sorted(times)))
            print(f"The server: {server.memory_info().rss / 1e9:.2f} GB, {sum(server.cpu_times()[:2]):.1f} CPU seconds")
        finally:
            server.terminate()


def main(path, count=1_000_000):
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder)
        first = simulate_results(Path(path), out, int(count))
        time_viewer(out)
        began = time.perf_counter()
        with open_slide(path) as slide:
            picture(slide, first, longest=1200)
        figure("A heat map as a picture of 1,200 px", f"{time.perf_counter() - began:.1f} s")
        seconds, gigabytes = measure(sys.executable, "-c", EXPORT, out)
        megabytes = (out / "a" / "nuclei.geojson").stat().st_size / 1e6
        figure(f"`export` of a million nuclei, as {megabytes:.0f} MB", f"{seconds:.0f} s, {gigabytes:.1f} GB")


if __name__ == "__main__":
    main(mosaic(65))
