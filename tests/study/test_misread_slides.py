"""Extraction from slides whose scale, colours or nature are not what they first seem."""

import csv
import json

import numpy as np
import pytest
import tifffile
from dicom import write_dicom
from images import label_picture, macro_picture, shrunk, tissue, write_aperio, write_channels
from PIL import Image

import coverslip
from coverslip.store.contents import read_contents
from coverslip.store.keys import digest, fingerprint
from coverslip.store.layout import Store
from coverslip.study.extraction.order import Job, Order
from coverslip.study.extraction.survey import SlideFile, scale_cautions, survey_slides, whole_slides
from coverslip.study.file.sections import PathomicsSection, TilesSection

SECTION = tissue()[:768, :768]
SCALED = {"resolution": (2e4, 2e4), "resolutionunit": "CENTIMETER"}


def test_a_contradicted_header_is_reported_each_time_and_can_be_overruled(tmp_path, caplog):
    wrong = write_aperio(tmp_path / "wrong.svs", SECTION, mpp=1.0)
    close = write_aperio(tmp_path / "close.svs", SECTION, mpp=0.499)
    for _ in ("read", "remembered"):
        caplog.clear()
        files = survey_slides([SlideFile(wrong, 0.5), SlideFile(close, 0.5)])
        (caution,) = scale_cautions(files)
        assert caution in caplog.messages
    assert "1 slide, and the header's is used: wrong (1 µm/px in its header, 0.5 stated)" in caution
    assert "--overrule-mpp" in caution
    assert [file.mpp for file in files] == [1.0, 0.499]
    assert ["caution" in file.row() for file in files] == [True, False]

    caplog.clear()
    coverslip.extract([wrong, close], tmp_path / "store", slide_mpp=0.5, overrule_mpp=True)
    with (tmp_path / "store" / "slides.csv").open(encoding="utf-8-sig") as table:
        rows = {row["slide"]: row for row in csv.DictReader(table)}
    assert (rows["wrong"]["mpp"], rows["wrong"]["header_mpp"]) == ("0.5", "1")
    assert rows["wrong"]["tissue_mm2"] == rows["close"]["tissue_mm2"]
    assert [entry.mpp for entry in read_contents(tmp_path / "store")] == [0.5, 0.5]
    assert "contradicts" not in caplog.text


def test_overruling_needs_a_scale_but_not_for_every_slide(tmp_path):
    first, second = (write_aperio(tmp_path / f"{name}.svs", SECTION[:256, :256], mpp=1.0) for name in "ab")
    with pytest.raises(coverslip.InputError, match="pass --slide-mpp"):
        coverslip.extract(first, tmp_path / "store", overrule_mpp=True)
    files = survey_slides([SlideFile(first, 0.5, overrule_mpp=True), SlideFile(second, None, overrule_mpp=True)])
    assert [file.mpp for file in files] == [0.5, 1.0]


def test_a_survey_keeps_the_slides_of_a_folder_and_none_of_their_pictures(tmp_path):
    write_aperio(tmp_path / "P1.svs", SECTION)
    Image.fromarray(label_picture()).save(tmp_path / "P1.jpg")
    Image.fromarray(label_picture()).save(tmp_path / "P1_Label Image.jpg")
    Image.fromarray(macro_picture()).save(tmp_path / "P1_2.png")
    tifffile.imwrite(tmp_path / "P1_overview.tif", shrunk(SECTION, 2), tile=(128, 128), **SCALED)
    tifffile.imwrite(tmp_path / "P2_macro.tif", SECTION, tile=(128, 128), **SCALED)
    write_dicom(tmp_path / "P3" / "0.dcm", label_picture(side=128), kind="LABEL", series=2)
    write_dicom(tmp_path / "P3" / "1.dcm", SECTION)
    files = survey_slides([SlideFile(path, 0.5) for path in whole_slides([tmp_path])])
    assert [file.path.name for file in files if file.status == "ok"] == ["P1.svs", "P2_macro.tif", "P3"]
    assert all("label" in file.reason for file in files if file.status != "ok")


def test_reasons_hold_no_absolute_path(tmp_path):
    for name, pixels in {"a/P1": SECTION, "b/P1": SECTION[1:], "a/P2": SECTION[2:], "b/P2": SECTION[2:]}.items():
        write_aperio(tmp_path / "slides" / f"{name}.svs", pixels)
    write_aperio(tmp_path / "slides" / "blank.svs", np.full((256, 256, 3), 243, np.uint8))
    reasons = [row["reason"] for row in coverslip.extract(tmp_path / "slides", tmp_path / "store").slides]
    assert sum(map(bool, reasons)) == 4
    assert not any(str(tmp_path) in reason for reason in reasons)


def store_uncorrected_tissue(store, path):
    """A slide's tissue as it is stored by a reader that makes no corrections and screens nothing."""
    job = Job(Order(store=Store(store), tiles=TilesSection(), cells=PathomicsSection()), SlideFile(path))
    source = digest(fingerprint(path, 512), 0.5, [None, None])
    job.order.store.prepare()
    job.order.tissue_folder.mkdir(exist_ok=True)
    job.tissue_path(".json").write_text(json.dumps({"source": source, "measures": {"tissue_mm2": 99}}))
    job.tissue_path(".geojson").touch()
    job.tissue_path(".jpg").touch()


def test_stored_results_are_kept_unless_their_slide_was_misread(tmp_path):
    slides = tmp_path / "slides"
    write_aperio(slides / "sound.svs", SECTION)
    write_dicom(slides / "sound_dicom.dcm", SECTION)
    write_channels(slides / "sound_channels.ome.tif", SECTION, Name=["Red", "Green", "Blue"])
    write_dicom(slides / "mistagged.dcm", SECTION, tag="RGB", series=2)
    write_channels(slides / "swapped.ome.tif", SECTION[..., ::-1], Name=["Blue", "Green", "Red"])
    tifffile.imwrite(slides / "false.tif", np.asarray(Image.fromarray(SECTION).convert("YCbCr")), **SCALED)
    tifffile.imwrite(slides / "printed.tif", label_picture(), tile=(128, 128), **SCALED)
    for path in slides.iterdir():
        store_uncorrected_tissue(tmp_path / "store", path)
    rows = {row["slide"]: row for row in coverslip.extract(slides, tmp_path / "store").slides}
    kept = {name for name, row in rows.items() if row["status"] == "ok" and row["tissue_mm2"] == 99}
    assert kept == {"sound", "sound_dicom", "sound_channels"}
    assert rows["mistagged"]["tissue_mm2"] == pytest.approx(rows["swapped"]["tissue_mm2"], rel=0.02)
    assert "false colours" in rows["false"]["reason"]
    assert "label" in rows["printed"]["reason"]
    assert len(read_contents(tmp_path / "store")) == 5
