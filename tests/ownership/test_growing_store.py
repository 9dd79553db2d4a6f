"""Extracting more slides, or replaced ones, into a store."""

import json
import shutil

import pandas as pd
import pytest
from images import tissue, write_aperio
from shapely import MultiPolygon, box

import coverslip
from coverslip.store.contents import read_contents
from coverslip.store.ledger import LEDGER
from coverslip.tissue import write_tissue
from coverslip.viewer.site import Site


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Slides A and B, of which the store holds A's pathomics."""
    folder = tmp_path_factory.mktemp("growing")
    for seed, name in enumerate("AB"):
        write_aperio(folder / "slides" / f"{name}.svs", tissue(seed, 160, seed))
    coverslip.extract(folder / "slides" / "A.svs", folder / "store", pathomics=True)
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "copy")


@pytest.mark.parametrize("has_ledger", [True, False])
def test_more_slides_add_to_every_table(folder, has_ledger):
    store = folder / "store"
    first = pd.read_parquet(store / "pathomics.parquet")
    if not has_ledger:
        shutil.rmtree(store / LEDGER)
    coverslip.extract(folder / "slides" / "B.svs", store, pathomics=True)
    both = pd.read_parquet(store / "pathomics.parquet")
    assert both["slide"].tolist() == pd.read_csv(store / "slides.csv")["slide"].tolist() == ["A", "B"]
    assert [entry.name for entry in read_contents(store)] == ["A", "B"]
    pd.testing.assert_frame_equal(both[:1], first)
    assert (store / "moved-aside").exists() != has_ledger


def test_rows_made_with_other_settings_are_kept_apart(folder):
    store = folder / "store"
    coverslip.extract(folder / "slides" / "B.svs", store, pathomics=True, cells={"cell_filter": True})
    assert pd.read_parquet(store / "pathomics.parquet")["slide"].tolist() == ["B"]
    assert pd.read_parquet(next(store.glob("moved-aside/*/pathomics.parquet")))["slide"].tolist() == ["A"]


def test_a_table_gains_the_slides_that_a_study_put_in_the_store(folder):
    store = folder / "store"
    for name in ("contents.json", "pathomics.parquet"):  # A study keeps these two in its own folder.
        (store / name).unlink()
    coverslip.extract(folder / "slides" / "B.svs", store, pathomics=True)
    assert pd.read_parquet(store / "pathomics.parquet")["slide"].tolist() == ["A", "B"]


def test_a_replaced_slides_old_row_does_not_come_back_with_its_settings(folder):
    store = folder / "store"
    write_aperio(folder / "slides" / "A.svs", tissue(0.5, 160, 7))
    coverslip.extract(folder / "slides" / "A.svs", store, pathomics=True, cells={"cell_filter": True})
    coverslip.extract(folder / "slides" / "B.svs", store, pathomics=True)
    assert pd.read_parquet(store / "pathomics.parquet")["slide"].tolist() == ["B"]


def test_an_edited_outline_in_the_store_is_kept_and_never_measured_as_the_automatic_one(folder):
    store = folder / "store"
    (outline,) = store.glob("tissue/*/A.geojson")
    automatic = outline.read_bytes()
    write_tissue(outline, MultiPolygon([box(0, 0, 100, 100)]))
    edited = outline.read_bytes()
    coverslip.extract(folder / "slides" / "A.svs", store, pathomics=True, cells={"cell_filter": True})
    assert outline.read_bytes() == automatic
    assert next(store.glob("moved-aside/*/tissue/*/A.geojson")).read_bytes() == edited


def test_a_replaced_slide_gets_none_of_the_old_slides_layers_or_rows(folder):
    def layers():
        site.get("study")
        scene = json.loads(site.get("slides/0")[1])
        return [group["title"] for group in scene["groups"]], " ".join(scene["notes"])

    store = folder / "store"
    site = Site(store)
    assert {"Nuclei", "Tissue"} <= set(layers()[0])
    (folder / "slides" / "B.svs").replace(folder / "slides" / "A.svs")
    titles, note = layers()
    assert titles == []
    assert "A.svs has been replaced" in note
    with pytest.raises(coverslip.InputError, match="has been replaced"):
        coverslip.export(store, folder / "exported")
    coverslip.extract(folder / "slides", store)
    titles, note = layers()
    assert ("Tissue" in titles, "Nuclei" in titles, note) == (True, False, "")
    assert pd.read_parquet(store / "pathomics.parquet").empty
