"""A map that follows a planted region should be described by that region's nuclei."""

from dataclasses import replace

import numpy as np
import pytest
import scipy
import shapely

import coverslip
from coverslip.explain.vocabulary import contrasts, extreme_tiles
from coverslip.pathomics.glossary import glossary
from coverslip.simulation.morphology import HIGH_GRADE
from coverslip.simulation.slides import Region, simulate_specimen, write_slide
from coverslip.store.contents import SlideEntry, read_contents
from coverslip.store.maps import TileMap, maps_path, write_maps
from coverslip.study.explaining.vocabulary import vocabulary_section

WORDS = len(glossary())


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """Seven patients, the last of whom has two slides."""
    out, side = tmp_path_factory.mktemp("planted"), 160
    coords = np.stack(np.meshgrid(*[np.arange(140, 560, side)] * 2), -1).reshape(-1, 2)
    for seed in range(8):
        specimen = simulate_specimen([Region("high", HIGH_GRADE, 0.5)], np.random.default_rng(seed), side_um=380)
        write_slide(out / "slides" / f"S{seed}.tiff", specimen.pixels, 0.5)
        inside = shapely.area(shapely.box(*coords.T, *(coords + side).T) & specimen.outlines["high"]) / side**2 - 0.5
        maps = [TileMap("for", coords, side, inside, True), TileMap("against", coords, side, -inside, True)]
        write_maps(maps_path(out, "models", f"S{seed}"), maps)
    coverslip.extract(out / "slides", out / "store", nuclei=True)
    entries = read_contents(out / "store")
    return out, [replace(own, patient=f"P{min(number, 6)}") for number, own in enumerate(entries)]


def test_the_planted_nuclei_are_named_and_a_reversed_map_reverses_them(planted):
    out, entries = planted
    sentence, chart, table, note, _ = vocabulary_section(out, entries, "for", 0, predicted="the risk").blocks
    found = chart.data.set_index("feature")
    assert "raise the risk have" in sentence
    assert all(words in sentence for words in ("larger nuclei", "darker nuclei"))
    assert found.loc["shape.area.mean", "low"] > 0 > found.loc["shape.intensity.mean", "high"]
    assert found.loc["shape.area.mean", "raising"] == pytest.approx(np.pi * HIGH_GRADE.radius**2, rel=0.2)
    assert found.loc["density.nuclei", "raising"] == pytest.approx(1e6 / HIGH_GRADE.apart**2, rel=0.15)
    assert (note, len(table.rows)) == ("7 of 7 patients were measured.", len(found))
    assert "Nuclear area" in chart.svg()
    assert "smaller nuclei" in vocabulary_section(out, entries, "against", 0).blocks[0]


def test_a_rerun_does_no_work_and_a_lost_slide_is_named(planted):
    out, entries = planted
    vocabulary_section(out, entries, "for", 0)
    kept = {path: path.stat().st_mtime_ns for path in (out / "vocabulary").iterdir()}
    moved = replace(entries[0], path=out / "gone.tiff")
    note = vocabulary_section(out, [moved, *entries[1:]], "for", 0).blocks[3]
    assert note == "6 of 7 patients were measured. These slides could not be measured: S0"
    assert kept == {path: path.stat().st_mtime_ns for path in (out / "vocabulary").iterdir()}


def test_there_is_no_section_without_enough_to_measure(planted):
    out, entries = planted
    assert vocabulary_section(out, entries[:4], "for", 0) is None
    assert vocabulary_section(out, entries, "another map", 0) is None
    assert vocabulary_section(out, [SlideEntry(own.name, own.patient) for own in entries], "for", 0) is None


def test_extreme_tiles_skip_unpainted_ones_and_flat_maps():
    assert [own.tolist() for own in extreme_tiles(np.array([np.nan, 3, -1, 0.5]))] == [[1], [2]]
    assert [len(own) for own in (*extreme_tiles(np.ones(9)), *extreme_tiles(np.arange(999.0)))] == [0, 0, 6, 6]


def test_intervals_are_scipys_paired_ones_with_bonferronis_correction():
    tiles = np.random.default_rng(0).normal(size=(12, 2, 3, WORDS))
    tiles[:, 0, :, 0] += 1.5
    tiles[0, 1, :, 0], tiles[..., 1], tiles[4:, ..., 2] = np.nan, 7, np.nan
    found, tests = contrasts(list(tiles)), WORDS - 2
    paired = scipy.stats.ttest_rel(*tiles[1:, :, :, 0].mean(2).T)
    limits = np.array(paired.confidence_interval(1 - 0.05 / tests)) / np.nanstd(tiles[..., 0])
    assert len(found) == tests
    assert found.iloc[0][["low", "high", "p", "patients"]].tolist() == pytest.approx(
        [*limits, tests * paired.pvalue, 11]
    )


def test_noise_is_seldom_named_however_much_patients_differ():
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(100):
        # Tiles that lie together are alike, so each side of a patient shares an offset.
        tiles = sum(
            rng.normal(size=(8, *shape, WORDS)) * size for shape, size in (((1, 1), 5), ((2, 1), 1), ((2, 6), 1))
        )
        alarms += (contrasts(list(tiles))["p"] < 0.05).any()
    assert alarms <= 10
