import hashlib
import json
import os
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
from nuclei.drawn import random_stars, rectangle, stained_discs
from PIL import Image
from scipy.special import expit

from coverslip.errors import InputError
from coverslip.nuclei import load_model, segment_slide, stardist
from coverslip.nuclei.brightness import BLACK_LEVEL, WHITE_LEVEL, stretch_table
from coverslip.nuclei.scoring import match_centres
from coverslip.runtime import load_network
from coverslip.slides import open_slide

CONFIG = {setting: values[0] for setting, values in stardist.SUPPORTED.items()} | {
    "grid": [2, 2],
    "n_rays": 32,
    "unet_n_conv_per_depth": 1,
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A StarDist folder, as Keras 2 lays it out, whose one filter finds dark patches and calls them discs."""
    monkeypatch.setenv("COVERSLIP_CACHE", str(tmp_path / "cache"))
    folder = tmp_path / "dark"
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(CONFIG))
    (folder / "thresholds.json").write_text('{"prob": 0.8, "nms": 0.05}')
    mean = np.full((3, 3, 1, 1), 1 / 9)
    layers = {
        "input": (),
        "conv2d_7": (mean * np.array([0, -1, 0])[:, None], [1]),
        "down_level_0_no_0": (mean, [0]),
        "middle_1": (mean, [0]),
        "up_level_0_no_1": (mean * np.array([1, 0])[:, None], [0]),
        "prob": (np.full((1, 1, 1, 1), 10), [-7]),
        "dist": (np.zeros((1, 1, 1, 32)), [16] * 32),
    }
    with h5py.File(folder / "weights_best.h5", "w") as file:
        file.attrs["layer_names"] = np.array(list(layers), "S")
        for name, arrays in layers.items():
            parts = dict(zip((f"{name}/kernel:0", f"{name}/bias:0"), arrays, strict=False))
            group = file.create_group(name)
            group.attrs["weight_names"] = np.array(list(parts), "S")
            group.update(parts)
    return folder


def test_a_local_folder_segments_a_faint_slide(folder, tmp_path):
    pixels, _, centres = stained_discs(600, mpp=0.25)
    Image.fromarray(180 + pixels // 4).save(tmp_path / "faint.png")
    with open_slide(tmp_path / "faint.png", mpp=0.25) as slide:
        nuclei = segment_slide(slide, rectangle(0, 0, 600, 600), load_model(folder))
    assert match_centres(centres, nuclei.centres, 3 / 0.25).f1 == 1
    assert (nuclei.types == -1).all()


def test_stretching_is_percentile_scaling_without_clipping():
    sample = np.random.default_rng(0).normal((150, 100, 170), 20, (9999, 3)).astype(np.uint8)
    low, high = np.percentile(sample, (1, 99.8), axis=0)
    stretched = stretch_table(sample, (1, 99.8))[sample, 0, [0, 1, 2]].astype(float)
    errors = (stretched - BLACK_LEVEL) / (WHITE_LEVEL - BLACK_LEVEL) - (sample - low) / (high - low)
    assert np.percentile(np.abs(errors), 99.9) < 0.003


def test_the_key_follows_the_thresholds(folder):
    before = load_model(folder).key
    (folder / "thresholds.json").write_text('{"prob": 0.69, "nms": 0.3}')
    assert load_model(folder).key != before


def test_unsupported_and_damaged_folders_are_refused(folder):
    (folder / "config.json").write_text(json.dumps(CONFIG | {"n_channel_in": 1}))
    with pytest.raises(InputError, match="n_channel_in = 1"):
        load_model(folder)
    (folder / "config.json").write_text(json.dumps(CONFIG | {"unet_n_depth": 2}))
    with pytest.raises(InputError, match="does not hold the network"):
        load_model(folder).network.build()
    (folder / "weights_best.h5").unlink()
    with pytest.raises(InputError, match="incomplete or damaged"):
        load_model(folder)
    with pytest.raises(InputError, match="not a nuclei model"):
        load_model(folder / "missing")


def test_the_release_is_checked_and_then_cached(folder, tmp_path, monkeypatch):
    archive = Path(shutil.make_archive(tmp_path / "release", "zip", folder))
    monkeypatch.setattr(stardist, "RELEASE_URL", archive.with_name("missing.zip").as_uri())
    with pytest.raises(InputError, match="cannot be fetched"):
        load_model("2D_versatile_he")
    monkeypatch.setattr(stardist, "RELEASE_URL", archive.as_uri())
    with pytest.raises(InputError, match="published checksum"):
        load_model("2D_versatile_he")
    monkeypatch.setattr(stardist, "RELEASE_SHA256", hashlib.sha256(archive.read_bytes()).hexdigest())
    assert load_model("2D_versatile_he").key == load_model(folder).key
    archive.unlink()
    assert load_model("2D_versatile_he").name == "2D_versatile_he"


def test_loader_and_suppression_agree_with_the_stardist_package(tmp_path, monkeypatch):
    python = os.environ.get("COVERSLIP_STARDIST_PYTHON")
    if not python:
        pytest.skip("COVERSLIP_STARDIST_PYTHON does not name an interpreter that has stardist")
    monkeypatch.setenv("COVERSLIP_CACHE", str(tmp_path / "cache"))
    pixels = stained_discs(128)[0]
    # StarDist rounds vertices to whole pixels before it intersects them, which large polygons do not feel.
    stars = random_stars(3000, 400).placed((0, 0), 1000)
    image = (pixels.astype(np.float32) - BLACK_LEVEL) / (WHITE_LEVEL - BLACK_LEVEL)
    np.savez(tmp_path / "given.npz", image=image, points=stars.points, rays=stars.rays, scores=stars.scores)
    subprocess.run([python, Path(__file__).with_name("stardist_oracle.py"), tmp_path], check=True)
    expected, model = np.load(tmp_path / "expected.npz"), load_model(tmp_path / "model")

    run = load_network(replace(model.network, size=(128, 128)))
    exact = model.network.build()(torch.tensor(pixels[None]).permute(0, 3, 1, 2).float()).detach().numpy()
    for output, tolerance in ((exact, 1e-4), (run(pixels[None]), 1e-4 if run.precision == "float32" else 0.3)):
        np.testing.assert_allclose(expit(output[0, ..., 0]), expected["probability"], atol=tolerance)
        np.testing.assert_allclose(np.maximum(output[0, ..., 1:], 1e-3), expected["rays"], atol=tolerance)
    assert stars.survivors(model.decoding.max_overlap).tolist() == expected["kept"].tolist()
    np.testing.assert_allclose(stars.outlines().vertices, expected["rings"].reshape(-1, 2), atol=0.1)
