import http.client
import io
import itertools
import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import psutil
import pytest
from images import damage_tiles
from PIL import Image
from viewer.results import CENTRES, FORMULA, LABEL, MARKER, RADIUS, SCRIPT, SIDE, centre_of, like

from coverslip.errors import InputError
from coverslip.nuclei import parquet, read_nuclei, write_nuclei
from coverslip.store.contents import SlideEntry, write_contents
from coverslip.viewer import pyramid, server
from coverslip.viewer.predictions import read_predictions
from coverslip.viewer.site import Site
from coverslip.viewer.sources import NUCLEI_COLOURS


def request(address, path, host=None):
    connection = http.client.HTTPConnection(urlsplit(address).netloc)
    connection.request("GET", path, headers={} if host is None else {"Host": host})
    status = connection.getresponse().status
    connection.close()
    return status


def described(site, path):
    return json.loads(site.get(path)[1])


def layer(site, title):
    (group,) = (group for group in described(site, "slides/1")["groups"] if group["title"] == title)
    return f"slides/1/layers/{group['choices'][0]['layer']}"


def mosaic(site, path, zoom, columns, rows):
    def tile(column, row):
        return np.asarray(Image.open(io.BytesIO(site.get(f"{path}/{zoom}/{column}/{row}")[1])).convert("RGBA"))

    return np.vstack([np.hstack([tile(column, row) for column in columns]) for row in rows])


def test_only_a_local_name_with_the_token_is_answered(address):
    root = urlsplit(address).path
    for host in ("localhost:1", "127.0.0.1:8000", "[::1]:9", "LOCALHOST"):
        assert request(address, root + "study", host) == 200
    for host in ("viewer.invalid", "localhost.invalid:80", "127.0.0.1.invalid", "localhost@viewer.invalid", ""):
        assert request(address, root + "study", host) == 403
    for path in ("/", "/study", "//study", root[:-2] + "/study", root[:-1] + "x/study", "/%C3%A9/study"):
        assert request(address, path) == 403


def test_nothing_else_is_served(address):
    paths = ["contents.json", "whole.svs", "../server.py", "%2e%2e/server.py", "bokeh.js", "slides/3", "slides/-1"]
    paths += ["slides/1/label", "slides/1/macro", "slides/1/layers/99", "slides/1/tiles/99/0/0", "slides/1/tiles/1/2/0"]
    for path in [*paths, f"slides/{'9' * 5000}"]:
        assert request(address, urlsplit(address).path + path) == 404, path


def test_no_zoom_shows_the_label(results):
    site = Site(results)
    assert not any(like(mosaic(site, "slides/1/tiles", zoom, [0], [0]), LABEL, 60).any() for zoom in range(5))


@pytest.mark.parametrize("zoom", range(5))
def test_the_marker_and_its_square_coincide_at_every_zoom(results, corner, zoom, monkeypatch):
    monkeypatch.setattr(pyramid, "_LONGEST_READ", 256)
    site, scale = Site(results), 2 ** (4 - zoom)
    first, last = ((MARKER - corner + reach) // (512 * scale) for reach in (-20, SIDE + 20))
    place = zoom, *(range(low, high + 1) for low, high in zip(first, last, strict=True))
    expected = (MARKER + SIDE / 2 - corner) / scale - 512 * first
    assert centre_of(like(mosaic(site, "slides/1/tiles", *place), 0, 100)) == pytest.approx(expected, abs=1.5)
    assert centre_of(like(mosaic(site, layer(site, "Heat map"), *place), (178, 24, 43))) == pytest.approx(
        expected, abs=0.51
    )


@pytest.mark.parametrize(("zoom", "columns", "rows"), [(4, (3, 4), (2, 3)), (2, (0, 1), (0,))])
def test_nuclei_have_their_place_and_colour_across_tiles_and_row_groups(moved, monkeypatch, zoom, columns, rows):
    monkeypatch.setattr(parquet, "ROWS_PER_GROUP", 3)
    write_nuclei(moved / "nuclei.parquet", read_nuclei(moved / "nuclei.parquet"))
    site, scale = Site(moved), 2 ** (4 - zoom)
    pixels = mosaic(site, layer(site, "Nuclei"), zoom, columns, rows)
    for centre, colour in zip(CENTRES, NUCLEI_COLOURS.values(), strict=True):
        drawn, expected = (
            (pixels == (*colour, 255)).all(axis=-1),
            centre / scale - 512 * np.array([columns[0], rows[0]]),
        )
        assert centre_of(drawn) == pytest.approx(expected, abs=0.6)
        distances = np.hypot(*(np.argwhere(drawn)[:, ::-1] + 0.5 - expected).T)
        assert distances == pytest.approx(RADIUS if scale == 1 else 0, abs=2.5)
    assert [own["count"] for own in described(site, layer(site, "Nuclei"))["classes"]] == [1, 1, 1, 1]


def test_areas_are_drawn_without_the_edges_of_tiles(results):
    site = Site(results)
    pen, tissue = (mosaic(site, layer(site, title), 4, (1, 2), (1, 2))[..., 3] > 0 for title in ("Artefacts", "Tissue"))
    y, x = np.mgrid[512:1536, 512:1536] + 0.5
    depth = np.minimum(np.minimum(x - 1000, 1600 - x), np.minimum(y - 1000, 1500 - y))
    assert (pen == (depth > 0))[abs(depth) > 1].all()
    assert (tissue == (abs(depth) < 1))[(abs(depth) < 1) | (abs(depth) > 3)].all()


def test_a_missing_or_damaged_file_costs_only_its_own_layer(moved):
    (moved / "whole.svs").unlink()
    (moved / "nuclei.parquet").unlink()
    (moved / "maps/similarity/whole.h5").write_text("damaged")
    scene = described(Site(moved), "slides/1")
    assert [group["title"] for group in scene["groups"]] == ["Heat map", "Tissue", "Artefacts", "Regions"]
    assert ["whole.svs" in scene["notes"][0], "whole.h5" in scene["notes"][1]] == [True, True]


def test_corrupt_pixels_cost_only_their_tile(moved):
    damage_tiles(moved / "whole.svs", [0])
    assert mosaic(Site(moved), "slides/1/tiles", 4, (0, 1), (0,)).shape == (512, 1024, 4)


def test_slides_are_closed_as_others_are_opened(moved):
    write_contents(moved, [SlideEntry(f"s{n}", "p", moved / "whole.svs") for n in range(12)])
    site = Site(moved)
    for index, path in itertools.product(range(12), ("", "/tiles/0/0/0")):
        site.get(f"slides/{index}{path}")
    assert sum(Path(file.path).samefile(moved / "whole.svs") for file in psutil.Process().open_files()) <= 3


def test_predictions_are_the_headline_models(results):
    slides = described(Site(results), "study")["slides"]
    assert {slide["patient"]: slide["prediction"].get("risk") for slide in slides} == {
        SCRIPT: -0.5,
        FORMULA: 1.5,
        "P10": None,
    }


def test_slides_have_their_own_predictions_and_classes_stay_text(tmp_path):
    entries = [SlideEntry("-a", "007"), SlideEntry("b", "007")]
    assert read_predictions(tmp_path, entries) == [{}, {}]
    table = "patient,slide,model,predicted,p_1,p_+\n007,b,slides,'+,0.1,0.9\n007,'-a,slides,1,1,\n"
    (tmp_path / "predictions.csv").write_text(table)
    assert read_predictions(tmp_path, entries) == [
        {"predicted": "1", "p_1": 1},
        {"predicted": "+", "p_1": 0.1, "p_+": 0.9},
    ]


def test_unusable_folders_and_ports_are_refused(results, address, tmp_path):
    with pytest.raises(InputError, match="not a folder of results"):
        server.view(tmp_path)
    for port in (urlsplit(address).port, 70_000):
        with pytest.raises(InputError, match=f"Port {port} cannot be used"):
            server.view(results, port=port)


def test_the_token_stays_off_the_browsers_command_line(results, monkeypatch, capsys):
    def opened(page):
        address, path = capsys.readouterr().out.split()[4], Path(urlsplit(page).path)
        assert address.split("/")[3] not in page
        assert address in path.read_text()
        assert path.parent.stat().st_mode & 0o077 == 0
        raise KeyboardInterrupt

    monkeypatch.delenv("SSH_CONNECTION", raising=False)
    monkeypatch.setattr(server.webbrowser, "open", opened)
    with pytest.raises(KeyboardInterrupt):
        server.view(results)


def test_view_listens_on_loopback_until_interrupted_and_needs_no_heavy_library(results):
    code = (
        "import signal, sys; from coverslip.viewer.server import view; "
        "signal.signal(signal.SIGINT, signal.default_int_handler); view(sys.argv[1]); "
        "print({'torch', 'numba', 'pandas', 'bokeh', 'matplotlib'} & set(sys.modules))"
    )
    environment = os.environ | {"SSH_CONNECTION": "yes"}
    with psutil.Popen([sys.executable, "-c", code, results], stdout=subprocess.PIPE, text=True, env=environment) as own:
        try:
            address = own.stdout.readline().split()[-1]
            assert [each.laddr.ip for each in own.net_connections()] == ["127.0.0.1"]
            assert request(address, urlsplit(address).path + "slides/1/tiles/0/0/0") == 200
        finally:
            own.send_signal(signal.SIGINT)
        said, port = own.stdout.read(), urlsplit(address).port
    assert f"ssh -N -L {port}:127.0.0.1:{port}" in said
    assert said.endswith("set()\n")
