"""Folders of slides as they are downloaded, scanned and copied."""

import json
import shutil

import numpy as np
import pytest
from cohorts import write_study, write_table
from images import tissue, write_aperio
from PIL import Image

import coverslip
from coverslip.cohort.files import find_slides, slide_parts
from coverslip.encoders.resolve import fetch_encoder
from coverslip.store.contents import read_contents
from coverslip.store.layout import Store
from coverslip.study.extraction import remembering, steps
from coverslip.study.extraction.order import Job, Order
from coverslip.study.extraction.survey import SlideFile, survey_slides, whole_slides
from coverslip.study.file.sections import PathomicsSection, TilesSection


def test_a_gdc_download_with_odd_names_and_copies_is_accounted_for(tmp_path):
    cases = [f"TCGA-AB-{index:04}" for index in range(12)]
    names = [f"{case}-01Z-00-DX1.1A.é中" for case in cases]
    others = [f"{cases[0]}-01A-01-TS1.2B", f"{cases[1]}-11A-01-BS1.3C"]
    for index, name in enumerate(names + others):
        path = write_aperio(tmp_path / "slides" / f"uuid-{index}" / f"{name}.svs", tissue()[index:300, :300])
        (path.parent / "logs").mkdir()
        (path.parent / "logs" / f"{path.name}.parcel").touch()
    shutil.copy(tmp_path / "slides" / "uuid-2" / f"{names[2]}.svs", tmp_path / "slides" / f"{names[2]} (1).svs")
    cut = tmp_path / "slides" / "uuid-3" / f"{names[3]}.svs"
    cut.write_bytes(cut.read_bytes()[:20_000])
    write_table(tmp_path / "clinical.csv", {"case": cases, "days": range(1, 13), "status": ["Alive"] + ["Dead"] * 11})
    rest = "[models]\nencoders = []\n[validation]\nfolds = 2"
    found = coverslip.check(write_study(tmp_path, cohort='slides = "slides"\nslide_pattern = "*-DX1.*"', rest=rest))
    reasons = {own.id: own.reason for own in found.excluded if own.kind == "slide"}
    causes = dict.fromkeys(others, "does not match") | {f"{names[2]} (1)": "a copy", names[3]: "cut short"}
    assert {name: causes[name] in reason for name, reason in reasons.items()} == dict.fromkeys(causes, True)


def test_a_pattern_tells_images_from_label_images_of_their_names(tmp_path):
    cases = [f"P{index}" for index in range(12)]
    (tmp_path / "slides").mkdir()
    for index, case in enumerate(cases):
        Image.fromarray(tissue()[index:100, :100]).save(tmp_path / "slides" / f"{case}.jpg")
        Image.new("L", (9, 9)).save(tmp_path / "slides" / f"{case}.png")
    write_table(tmp_path / "clinical.csv", {"case": cases, "days": range(1, 13), "status": ["Alive"] + ["Dead"] * 11})
    rest = "[models]\nencoders = []\n[validation]\nfolds = 2"
    with pytest.raises(coverslip.InputError, match="no usable scale"):
        coverslip.check(write_study(tmp_path, cohort='slides = "slides"', rest=rest))
    found = coverslip.check(
        write_study(tmp_path, cohort='slides = "slides"\nmpp = 1\nslide_pattern = "*.jpg"', rest=rest)
    )
    assert found.facts["Slides"].startswith("12 used, 12 excluded")


def test_a_label_picture_is_not_taken_for_tissue_when_a_scale_is_stated(tmp_path):
    for index, name in enumerate(["P1.png", "P1_label.png", "P1-Macro.jpg", "P2_unmask.png"]):
        Image.fromarray(tissue()[index:100, :100]).save(tmp_path / name)
    found = survey_slides([SlideFile(path, 0.5) for path in find_slides([tmp_path])])
    assert [file.name for file in found if file.status == "ok"] == ["P1", "P2_unmask"]


def test_the_parts_of_a_slide_are_not_slides_and_a_mirax_preview_alone_is_refused(tmp_path):
    (tmp_path / "a").mkdir()
    for name in ("a/Slidedat.ini", "a/Data0000.dat", "b.jpg", "b_macro.jpg", "b.opt", "c.jpg"):
        (tmp_path / name).touch()
    (tmp_path / "b.vms").write_bytes(b"[Virtual Microscope Specimen]\r\nImageFile=b.jpg\r\nMacroImage=b_macro.jpg\r\n")
    for name in ("a.mrxs", "alone.mrxs"):
        Image.fromarray(tissue()).save(tmp_path / name, "JPEG")
    assert [path.name for path in find_slides([tmp_path])] == ["a.mrxs", "alone.mrxs", "b.vms", "c.jpg"]
    assert [path.name for path in slide_parts(tmp_path / "a.mrxs")] == ["a.mrxs", "Data0000.dat", "Slidedat.ini"]
    with pytest.raises(coverslip.InputError, match="folder named alone"):
        coverslip.open_slide(tmp_path / "alone.mrxs", 0.5)


def test_a_folder_of_dicom_files_is_one_slide_of_its_name(real_data, tmp_path):
    for folder in ("P1", "P2", "mixed"):
        (tmp_path / folder).mkdir()
        for level in "01":
            shutil.copy(real_data / "slides" / "tiny" / f"boxes_{level}.dcm", tmp_path / folder / f"{level}.dcm")
    write_aperio(tmp_path / "mixed" / "P3.svs", tissue())
    assert [path.name for path in whole_slides([tmp_path])] == ["P1", "P2", "0.dcm", "1.dcm", "P3.svs"]
    found = survey_slides([SlideFile(path, 0.5) for path in whole_slides([tmp_path])])
    assert [file.name for file in found if file.status == "ok"] == ["P1", "P3"]
    assert all("same slide as P1" in file.reason for file in found if file.status != "ok")


def test_a_header_is_read_again_only_once_its_file_has_changed(tmp_path, monkeypatch):
    files = [SlideFile(write_aperio(tmp_path / f"{name}.svs", tissue()[:300, :300])) for name in "ab"]
    first, read, look_at = survey_slides(files), [], remembering.look_at
    monkeypatch.setattr(remembering, "look_at", lambda *own: read.extend(own[1]) or look_at(*own))
    write_aperio(files[1].path, tissue()[:300, :300], mpp=0.4)
    second = survey_slides(files)
    assert (second[0], second[1].mpp, read) == (first[0], 0.4, [(files[1].path, None)])


def test_a_store_lists_the_slides_of_every_extraction_that_can_still_be_used(tmp_path):
    paths = {name: write_aperio(tmp_path / f"{name}.svs", tissue(0.5, 250, ord(name))) for name in "abc"}
    coverslip.extract([paths["a"], paths["b"]], tmp_path / "store")
    write_aperio(paths["b"], np.full((600, 600, 3), 243, np.uint8))
    coverslip.extract([paths["b"], paths["c"]], tmp_path / "store")
    entries = read_contents(tmp_path / "store")
    assert [entry.path for entry in entries] == [paths["a"].resolve(), paths["c"].resolve()]
    assert all(json.loads(entry.tissue.read_bytes()) for entry in entries)


def test_a_slide_of_too_many_tiles_is_refused_before_any_is_read(tmp_path, tiny_encoder, monkeypatch):
    monkeypatch.setattr(steps, "MAX_TILES", 3)
    monkeypatch.delattr(steps, "embed_tiles")
    encoders = (fetch_encoder("a", {"a": tiny_encoder}),)
    order = Order(store=Store(tmp_path), tiles=TilesSection(), cells=PathomicsSection(), encoders=encoders)
    with pytest.raises(coverslip.InputError, match="needs 1 to 3"):
        steps.process_slide(Job(order, SlideFile(write_aperio(tmp_path / "a.svs", tissue()))))
