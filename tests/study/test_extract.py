import http.server
import os
import subprocess
import sys
import threading

import h5py
import numpy as np
import openslide
import pandas as pd
import pytest
import shapely
import torch
from cohorts import write_study, write_table
from huggingface_hub.constants import HF_HUB_CACHE
from images import damage_tiles, tissue, write_aperio
from PIL import Image

import coverslip
from coverslip.cli import main
from coverslip.encoders.resolve import fetch_encoder

SPY = """
import os, sys
def spy(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        print("network", event, arguments, file=open(os.environ["SPY_LOG"], "a"), flush=True)
        raise OSError("the network is blocked")
sys.addaudithook(spy)
print("process", *sys.orig_argv[1:], file=open(os.environ["SPY_LOG"], "a"), flush=True)
"""


def stored(folder, slide):
    with h5py.File(folder / f"{slide}.h5") as file:
        return file["features"][:], file["coords"][:], dict(file.attrs) | dict(file["coords"].attrs)


def write_slides(folder, count):
    for index in range(count):
        write_aperio(folder / "slides" / f"P{index}.svs", tissue(index / count, 250, index))
    columns = {
        "case": [f"P{index}" for index in range(count)],
        "days": range(count, 0, -1),
        "status": ["Alive"] + ["Dead"] * (count - 1),
    }
    write_table(folder / "clinical.csv", columns)


@pytest.fixture
def extract(tmp_path, tiny_encoder):
    def run(**options):
        options = {"encoders": "tiny", "weights": {"tiny": tiny_encoder, "twin": tiny_encoder}} | options
        return coverslip.extract(tmp_path / "slides", tmp_path / "store", **options)

    return run


def test_embeddings_are_plain_pytorchs_on_openslides_pixels(tmp_path):
    path = write_aperio(tmp_path / "a.1.svs", tissue(), mpp=0.25, objective=40)
    features, coords, about = stored(
        coverslip.extract(path, tmp_path / "store", encoders="resnet50").features["resnet50"], "a.1"
    )
    assert (about["patch_size"], about["tile_mpp"], about["coverslip_format"]) == (512, 0.5, 1)
    regions = [openslide.OpenSlide(path).read_region(xy, 0, (512, 512)) for xy in coords.tolist()]
    flat = [Image.alpha_composite(Image.new("RGBA", own.size, "white"), own).convert("RGB") for own in regions]
    pixels = torch.tensor(np.stack([own.resize((224, 224), Image.Resampling.BILINEAR) for own in flat]))
    expected = fetch_encoder("resnet50", {}).network.build()(pixels.permute(0, 3, 1, 2).float())
    assert torch.cosine_similarity(torch.tensor(features), expected).min() > 0.999


def test_a_bad_slide_is_recorded_and_the_rest_go_on(tmp_path, extract):
    slides, large = tmp_path / "slides", np.tile(tissue()[200:600, 200:600], (7, 7, 1))
    damage_tiles(write_aperio(slides / "scratched.svs", large, steps=(1, 4, 16)), [26])
    damage_tiles(write_aperio(slides / "ruined.svs", large, steps=(1, 4, 16)), range(100))
    write_aperio(slides / "blank.svs", np.full((600, 600, 3), 243, np.uint8))
    write_aperio(slides / "coarse.svs", tissue(), mpp=2, objective=5)
    write_aperio(slides / "a" / "twice.svs", tissue())
    write_aperio(slides / "b" / "twice.svs", tissue(0.9))
    Image.fromarray(tissue()).save(slides / "unscaled.png")
    (slides / "other.vsi").write_bytes(b"unknown")
    (slides / "notes.txt").touch()
    folder = extract(tiles={"size": 128}).features["tiny"]
    rows = pd.read_csv(tmp_path / "store" / "slides.csv").fillna("")
    causes = ["no usable tissue", "too coarse", "no format", "corrupt", "", "same name", "same name", "no usable scale"]
    assert [cause in reason for cause, reason in zip(causes, rows["reason"], strict=True)] == [True] * 8
    assert rows.query("status == 'ok'")["slide"].tolist() == [path.stem for path in folder.iterdir()] == ["scratched"]
    features, _, about = stored(folder, "scratched")
    assert (len(features), about["corrupt_tiles"]) == (22 * 22 - 9, 9)
    assert len(list(tmp_path.glob("store/tissue/*/blank.jpg"))) == 1


def test_only_new_or_changed_slides_and_settings_are_extracted(tmp_path, extract):
    write_slides(tmp_path, 2)
    folder = extract().features["tiny"]
    times, before = {path.name: path.stat().st_mtime_ns for path in folder.iterdir()}, stored(folder, "P1")[0]
    write_aperio(tmp_path / "slides" / "P1.svs", tissue(1, 250, 9))
    write_aperio(tmp_path / "slides" / "P2.svs", tissue())
    found = extract(encoders=["tiny", "tiny+twin"]).features
    assert [path.name for path in folder.iterdir() if times.get(path.name) == path.stat().st_mtime_ns] == ["P0.h5"]
    assert not np.array_equal(stored(folder, "P1")[0], before)
    assert sorted((tmp_path / "store" / "features").iterdir()) == [folder, found["twin"]]
    np.testing.assert_array_equal(stored(folder, "P2")[1], stored(found["twin"], "P2")[1])
    assert extract(tiles={"normalise_stain": "true"}).features["tiny"] != folder


def test_a_run_with_cached_weights_attempts_no_connection_in_any_process(tmp_path):
    write_slides(tmp_path, 8)
    fetch_encoder("resnet50", {})
    for name in ("home", "spy"):
        (tmp_path / name).mkdir()
    (tmp_path / "spy" / "sitecustomize.py").write_text(SPY)
    environment = {"PATH": os.environ["PATH"], "HOME": tmp_path / "home", "HF_HUB_CACHE": HF_HUB_CACHE}
    environment |= {"PYTHONPATH": tmp_path / "spy", "SPY_LOG": tmp_path / "log", "COVERSLIP_DEVICE": "cpu"}
    rest = '[models]\npathomics = false\nheads = ["hotspot", "mean"]\n[training]\nepochs = 1\n[validation]\nfolds = 2'
    study = write_study(tmp_path, cohort='slides = "slides"', rest=rest)
    subprocess.run([sys.executable, "-m", "coverslip", "run", study], env=environment, check=True)
    log = (tmp_path / "log").read_text().splitlines()
    assert sum("runtime.worker" in line for line in log) >= 4
    assert [line for line in log if line.startswith("network")] == []
    assert not (tmp_path / "home" / "intel").exists()
    assert (tmp_path / "out" / "report.html").exists()


def test_a_gated_encoder_fails_the_check_and_init_picks_one_that_can_be_reached(tmp_path):
    class Hub(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200 if self.path.startswith("/owkin/phikon/") else 401)
            self.send_header("X-Error-Code", "GatedRepo")
            self.end_headers()

        def log_request(self, *_):
            requests.append((self.command, self.headers["User-Agent"]))

    def command(*arguments):
        own = {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path / "hub"),
            "PATH": os.environ["PATH"],
        }
        return subprocess.run(
            [sys.executable, "-m", "coverslip", *arguments], env=own, cwd=tmp_path, capture_output=True, text=True
        )

    requests = []
    write_slides(tmp_path, 10)
    http.server.ThreadingHTTPServer.request_queue_size = 64
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        command("init", "--table", "clinical.csv", "--slides", "slides")
        text = (tmp_path / "study.toml").read_text()
        (tmp_path / "study.toml").write_text(text.replace('["phikon"]', '["uni"]'))
        refused = command("check", "study.toml")
        server.shutdown()
    assert 'encoders = ["phikon"]' in text
    assert refused.returncode == 2
    assert "request access" in refused.stderr
    assert all(method == "HEAD" and "torch" not in agent for method, agent in requests)


def test_the_paper_preset_reports_its_two_tables(tmp_path, tiny_encoder):
    write_slides(tmp_path, 8)
    for index in range(8):
        write_aperio(
            tmp_path / "slides" / f"P{index}.svs", np.tile(tissue(index / 8, 250, index)[100:400, 100:400], (8, 8, 1))
        )
    weights = f"weights = {{ a = '{tiny_encoder}', b = '{tiny_encoder}' }}"
    rest = f'[models]\nencoders = ["a", "a+b"]\nheads = ["mean", "max"]\n{weights}\n'
    rest += "[training]\nepochs = 1\n[validation]\nfolds = 2"
    results = coverslip.run(
        write_study(tmp_path, top='preset = "survival-paper"', cohort='slides = "slides"', rest=rest)
    )
    assert set(results.metrics["model"]) == {"slides", "a/mean", "a/max", "a+b/mean", "a+b/max"}
    assert all(title in results.report.read_text(encoding="utf-8") for title in ("Table 3.", "Table 4."))


def test_regions_bound_the_tiles_and_a_slide_without_them_is_listed(tmp_path, extract):
    for name in "ab":
        write_aperio(tmp_path / "slides" / f"{name}.svs", tissue())
    (tmp_path / "regions").mkdir()
    outline = '{"type": "Polygon", "coordinates": [[[0, 0], [%d, 0], [%d, 800], [0, 800], [0, 0]]]}'
    for right, columns in ((256, {0}), (512, {0, 256})):
        (tmp_path / "regions" / "a.geojson").write_text(outline % (right, right))
        found = extract(regions=tmp_path / "regions")
        assert set(stored(found.features["tiny"], "a")[1][:, 0]) == columns
    assert "no file of its regions" in found.slides[1]["reason"]


def test_an_override_decides_one_slides_tissue_for_as_long_as_it_is_there(tmp_path, extract, caplog):
    def covers(slide):
        with h5py.File(folder / f"{slide}.h5") as file:
            return dict(zip(map(tuple, file["coords"][:].tolist()), file["cover"][:].tolist(), strict=True))

    write_aperio(tmp_path / "slides" / "a.svs", tissue())
    write_aperio(tmp_path / "slides" / "pale.svs", np.full((512, 512, 3), 243, np.uint8))
    (overrides := tmp_path / "overrides").mkdir()
    (overrides / "pale.geojson").write_text(shapely.to_geojson(shapely.box(0, 0, 384, 192)))
    (overrides / "b.geojson").touch()
    found = extract(overrides=overrides)
    folder = found.features["tiny"]
    assert covers("pale") == {(0, 0): 0.75, (256, 0): 0.375}
    assert [row.get("tissue_file") for row in found.slides] == [None, str(overrides / "pale.geojson")]
    assert "no slide in use: b.geojson" in caplog.text
    written = (folder / "a.h5").stat().st_mtime_ns
    (overrides / "pale.geojson").unlink()
    Image.fromarray(np.array([[0, 0], [0, 255]], np.uint8)).save(overrides / "pale.png")
    extract(overrides=overrides)
    assert covers("pale") == {(256, 256): 1}
    assert "no usable tissue" in extract().slides[1]["reason"]
    assert (folder / "a.h5").stat().st_mtime_ns == written


def test_a_choice_for_fat_and_holes_has_its_own_folder_and_the_default_keeps_its_key(tmp_path):
    ring = np.tile(tissue()[300:500, 300:500], (6, 6, 1))
    ring[300:900, 300:900] = 243
    path = write_aperio(tmp_path / "a.svs", ring)
    for choice, area in (("auto", 0.27), ("keep", 0.36)):
        found = coverslip.extract(path, tmp_path / "store", tiles={"fat_and_holes": choice})
        assert found.slides[0]["tissue_mm2"] == pytest.approx(area, abs=0.01)
    assert len(list(tmp_path.glob("store/tissue/*/a.geojson"))) == 2
    assert (tmp_path / "store" / "tissue" / "auto-48326ce2").is_dir()
    with pytest.raises(coverslip.InputError, match="own rule for holes"):
        coverslip.extract(path, tmp_path / "store", tiles={"fat_and_holes": "drop", "tissue": "clam"})


def test_pathomics_is_a_feature_set_with_names_and_a_table(tmp_path):
    write_slides(tmp_path, 2)
    assert main(["extract", str(tmp_path / "slides"), "--out", str(tmp_path / "store"), "--pathomics"]) == 0
    table = pd.read_parquet(tmp_path / "store" / "pathomics.parquet").set_index("slide")
    with h5py.File(next(tmp_path.glob("store/features/pathomics-*/P1.h5"))) as file:
        assert file["names"].asstr()[:].tolist() == list(table)
        np.testing.assert_allclose(file["features"][0], table.loc["P1"], rtol=1e-6)
    assert list(pd.read_parquet(next(tmp_path.glob("store/nuclei/*/P0.parquet")))) == ["x", "y", "type", "geometry"]
    assert table.loc["P1", "shape.area.mean"] > 1.2 * table.loc["P0", "shape.area.mean"]
