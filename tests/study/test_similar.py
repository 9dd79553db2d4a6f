"""`similar` on simulated primaries, one of whose planted subclones is what the metastasis is made of."""

import dataclasses

import cv2
import numpy as np
import pandas as pd
import pytest
from cohorts import make_cohort, write_bag, write_study, write_table

from coverslip.errors import InputError
from coverslip.simulation.morphology import HIGH_GRADE, SMALL_CELL, SPINDLED
from coverslip.simulation.slides import Region, simulate_specimen, write_outlines, write_slide
from coverslip.store.contents import read_contents
from coverslip.store.maps import maps_path, read_maps
from coverslip.study.similarity.similar import similar

CLONES = {"large": HIGH_GRADE, "spindled": SPINDLED, "small": SMALL_CELL}
SOURCES = ["large", "spindled", "small"] * 2 + ["spindled"]
"""Each patient's subclone that spread. The last patient is held out."""


def study_file(folder, rest, cohort='slides = "slides"', out="out"):
    path = folder / f"{out}.toml"
    path.write_text(
        f'out = "{out}"\nstore = "store"\n[cohort]\ntable = "clinical.csv"\npatient = "case"\nslide = "slide"\n'
        f'unit = "slide"\n{cohort}\n[outcome]\nlabel = "origin"\n{rest}\n'
    )
    return path


@pytest.fixture(scope="module")
def paired(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("paired"), []
    for seed, source in enumerate(SOURCES):
        rng = np.random.default_rng(seed)
        look = {
            name: dataclasses.replace(own, radius=own.radius * rng.uniform(0.95, 1.05)) for name, own in CLONES.items()
        }
        regions = [Region(name, look[name], 0.27) for name in rng.permutation(list(CLONES)).tolist()]
        primary = simulate_specimen(regions, rng, side_um=520)
        metastasis = simulate_specimen([Region("", look[source], 0.85)], rng, side_um=330)
        write_outlines(folder / "subclones" / f"P{seed}-primary.geojson", primary.outlines)
        for role, specimen in (("primary", primary), ("liver", metastasis)):
            write_slide(folder / "slides" / f"P{seed}-{role}.tiff", specimen.pixels, 0.5)
            rows.append((f"P{seed}", f"P{seed}-{role}", role, source, "test" if seed == 6 else "train"))
    pd.DataFrame(rows, columns=["case", "slide", "site", "origin", "set"]).to_csv(folder / "clinical.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def settings(tiny_encoder):
    return (
        f'[models]\nencoders = ["tiny"]\nweights = {{ tiny = "{tiny_encoder.as_posix()}" }}\n[tiles]\nsize = 128\n'
        '[validation]\nholdout = { column = "set", value = "test" }\n'
        '[pairs]\ncolumn = "site"\nmetastasis = "Liver"\nregions = "subclones"\n'
    )


@pytest.mark.parametrize("features", ["pathomics", "tiny"])
def test_the_planted_subclone_ranks_first(paired, settings, features):
    found = similar(study_file(paired, f'{settings}features = "{features}"', out=features))
    assert found.regions.query("rank == 1")["region"].tolist() == SOURCES
    assert f"P1-primary resembles P1-liver most in “{SOURCES[1]}”" in str(found)
    assert (found.cases["query"].str[:2] != found.cases["match"].str[:2]).all()
    nearest = found.cases[(found.cases["rank"] == 1) & found.cases["query"].str.endswith("liver")]
    assert (nearest["query_class"] == nearest["match_class"]).all()
    # Six training patients have twelve slides, and a pair's own never count.
    assert found.pairs["training_slides"].tolist() == [10] * 6 + [12]
    (tile_map,) = read_maps(maps_path(paired / features, "similarity", "P0-primary"))
    best = found.closest.iloc[0]
    assert tile_map.side == 128
    assert tile_map.coords[tile_map.values.argmax()].tolist() == [best["x"], best["y"]]
    assert cv2.imread(str(found.folder / "pairs" / "P0-primary" / "P0-liver-map.jpg")).shape == (1000, 1000, 3)
    assert len(read_contents(paired / features)) == 14
    if features == "pathomics":
        families = found.features["feature"].str.split(".").str[0]
        assert families.tolist() == (["shape"] * 5 + ["nuclear_texture"] * 5) * 7
        assert found.pairs["basis"].str.contains("rank-sum").all()


def test_a_rerun_does_no_work(paired, settings):
    study = study_file(paired, settings, out="pathomics")
    first = similar(study)
    kept = {path: path.stat().st_mtime_ns for path in (first.folder / "work").iterdir()}
    pd.testing.assert_frame_equal(similar(study).regions, first.regions)
    assert kept == {path: path.stat().st_mtime_ns for path in (first.folder / "work").iterdir()}


def test_one_pair_is_enough(paired):
    pair = '[pairs]\nslides = [{ primary = "p1-primary.tiff", metastasis = "P1-liver" }]\nregions = "subclones"'
    study = study_file(paired, f"[models]\nencoders = []\n{pair}", 'slides = "slides"\nwhere = { case = "P1" }', "one")
    study.write_text(study.read_text().replace('"origin"', '"site"'))
    found = similar(study)
    assert found.regions["region"][0] == SOURCES[1]
    assert "the pair itself" in found.pairs["basis"][0]
    assert found.cases.empty


def write_bags(folder, wild=()):
    """A primary's tiles lie in a row, and its tile 3 is its metastasis's double. `wild` slides have a vast feature."""
    rng, rows = np.random.default_rng(0), []
    for patient in "ABCD":
        tiles = rng.normal(size=(9, 6))
        for role, own in (("primary", tiles), ("metastasis", tiles[3] + 0.05 * rng.normal(size=(9, 6)))):
            name = f"{patient}-{role}"
            own = own * [1000 if name in wild else 1, 1, 1, 1, 1, 1]
            write_bag(folder / "bags" / f"{name}.h5", own, np.c_[np.arange(9) * 224, np.zeros(9, int)])
            rows.append((patient, name, role, "xy"[patient > "B"], "test" if patient == "D" else "train"))
    write_table(
        folder / "clinical.csv",
        dict(zip(["case", "slide", "site", "origin", "set"], zip(*rows, strict=True), strict=True)),
    )


def bags_study(folder, pairs):
    holdout = '[validation]\nholdout = { column = "set", value = "test" }'
    return study_file(folder, f"{holdout}\n[pairs]\n{pairs}", 'features = { ready = "bags" }')


def test_held_out_patients_change_no_other_map_and_training_patients_do(tmp_path):
    def map_of_a(*wild):
        write_bags(tmp_path, wild)
        similar(bags_study(tmp_path, 'column = "site"'))
        return read_maps(maps_path(tmp_path / "out", "similarity", "A-primary"))[0]

    plain = map_of_a()
    assert (plain.side, plain.values.argmax()) == (224, 3)
    np.testing.assert_array_equal(map_of_a("D-primary").values, plain.values)
    assert not np.allclose(map_of_a("C-primary").values, plain.values)


def test_a_pair_that_cannot_be_mapped_is_listed_and_its_old_map_goes(tmp_path):
    write_bags(tmp_path)
    study = bags_study(tmp_path, 'column = "site"')
    similar(study)
    (tmp_path / "bags" / "A-metastasis.h5").unlink()
    write_bag(tmp_path / "bags" / "B-primary.h5", np.eye(6))
    found = similar(study)
    reasons = found.excluded.query("kind == 'pair'")["reason"].tolist()
    assert sorted(("no such file" in own, "no `coords`" in own) for own in reasons) == [(False, True), (True, False)]
    assert sorted(path.stem for path in (tmp_path / "out" / "maps" / "similarity").iterdir()) == [
        "C-primary",
        "D-primary",
    ]


def test_a_survival_study_without_pairs_gets_its_cases(tmp_path):
    make_cohort(tmp_path, 4)
    found = similar(write_study(tmp_path, rest="[pairs]\ncases = 2"))
    assert found.cases["rank"].tolist() == [1, 2] * 4
    assert "[pairs] names no pair to map." in (found.folder / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ('slides = [{ primary = "A-primry", metastasis = "A-metastasis" }]', "Did you mean 'A-primary'"),
        ('slides = [{ primary = "A-primary", metastasis = "A-primary" }]', "with itself"),
        ('slides = [{ primary = "A-primary" }]', "missing"),
        ('primary = "A-primary"', "is a value of `column`"),
        ('column = "origin"', "It holds x, y"),
        ('features = "pathomics"', "the study has ready"),
        ('column = "site"\nregions = "nowhere"', "does not exist"),
    ],
)
def test_mistakes_are_refused_before_any_work(tmp_path, pairs, message):
    write_bags(tmp_path)
    with pytest.raises(InputError, match=message):
        similar(bags_study(tmp_path, pairs))
    assert not (tmp_path / "out").exists()
