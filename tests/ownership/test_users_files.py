"""Each writing command, pointed at a folder of the user's own files that are named like Coverslip's."""

import contextlib
import tempfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from cohorts import make_cohort, write_bag, write_study, write_table
from hypothesis import given, settings
from hypothesis import strategies as st
from images import tissue, write_aperio
from PIL import Image

import coverslip
from coverslip.cli import main
from coverslip.store.ledger import files_under

TABLES = ["metrics.csv", "folds.csv", "comparisons.csv", "predictions.csv", "excluded.csv"]
MAPS = ["contents.json", "maps/models/P000.h5", "maps/mine.png", "maps"]
REPORT = ["report.html", "figures/01-flow.svg", "figures/paper/fig1.ai", "figures", "UNFINISHED.txt"]
MODEL = ["model/model.json", "model/weights.safetensors", "model/checkpoint.pt", "fits/notes.txt"]
NAMES_BY_COMMAND = {
    "run": [*TABLES, *MAPS, *REPORT, *MODEL, "pathomics.parquet", "validation/report.html"],
    "validate": [*TABLES, *MAPS, *REPORT],
    "predict": ["predictions.csv", "curves.csv", "excluded.csv", *MAPS, "UNFINISHED.txt"],
    "similar": [*MAPS, "similar/report.html", "similar/cases.csv", "similar/pairs/a/b.jpg", "maps/similarity/P000.h5"],
    "extract": ["slides.csv", "store.json", "contents.json", "pathomics.parquet", "tissue/S.geojson", ".lock"],
    "export": ["S/tissue.geojson", "S/models.geojson", "S/artefacts.geojson", "S/models-2.geojson", "S"],
    "compare": ["table.csv"],
    "init": ["study.toml"],
    "demo": ["study.toml", "clinical.csv", "slides/SIM-001.tiff", "results/report.html"],
    "train-nuclei": ["model.json", "weights.safetensors"],
}
CONTENTS = [b"mine", b"", b"id,fold\nP000,1\n", b'{"format": "A4", "slides": 12}', b"[]", b"\xff\xfe\x00binary"]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """A cohort, its finished study, another cohort to validate on, a slide with its store, and annotated nuclei."""
    folder = tmp_path_factory.mktemp("inputs")
    make_cohort(folder, 24)
    coverslip.run(write_study(folder, rest="[validation]\nfolds = 2"))
    make_cohort(folder / "other", 24, seed=1)
    table = folder / "other" / "clinical.csv"
    table.write_text(table.read_text().replace("P0", "E0"))
    for bag in list(folder.glob("other/bags/*")):
        bag.rename(bag.with_name(bag.name.replace("P0", "E0")))
    write_study(folder / "other")
    write_aperio(folder / "slides" / "S.svs", tissue(side_um=250))
    coverslip.extract(folder / "slides", folder / "store")
    labels = np.zeros((128, 128), np.uint8)
    labels[40:52, 40:52] = 1
    Image.fromarray(labels).save(folder / "labels.png")
    Image.fromarray(tissue(side_um=64)[:128, :128]).save(folder / "image.png")
    write_table(folder / "nuclei.csv", {"image": ["image.png"], "mpp": [0.5], "labels": ["labels.png"]})
    return folder


def arguments_for(command, inputs, out):
    def study_in(folder):
        path = folder / "elsewhere.toml"
        path.write_text((folder / "study.toml").read_text().replace('out = "out"', f'out = "{out.as_posix()}"'))
        return path

    model = inputs / "out" / "model"
    return {
        "run": [study_in(inputs)],
        "similar": [study_in(inputs)],
        "validate": [model, study_in(inputs / "other")],
        "predict": [model, inputs / "other" / "bags", "--out", out],
        "extract": [inputs / "slides", "--out", out],
        "export": [inputs / "store", "--out", out],
        "compare": [inputs / "out", "--out", out / "table.csv"],
        "init": ["--table", inputs / "clinical.csv", "--features", inputs / "bags", "--out", out / "study.toml"],
        "demo": ["--out", out],
        "train-nuclei": [inputs / "nuclei.csv", "--out", out, "--steps", 1],
    }[command]


def put_files(folder, contents):
    """Return the files that could be written: a name cannot be both a file and a folder."""
    written = {}
    for name, content in contents.items():
        with contextlib.suppress(OSError):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
            written[name] = content
    return written


@pytest.mark.parametrize("command", NAMES_BY_COMMAND)
@settings(max_examples=15)
@given(data=st.data())
def test_every_file_of_the_users_is_unchanged_and_in_its_place(inputs, command, data):
    names = st.sampled_from(NAMES_BY_COMMAND[command])
    drawn = data.draw(st.dictionaries(names, st.sampled_from(CONTENTS), min_size=1, max_size=3))
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch)
        mine = put_files(out, drawn)
        status = main([command, *map(str, arguments_for(command, inputs, out))])
        assert {name: (out / name).read_bytes() for name in mine} == mine
        assert status in (0, 2)


@pytest.mark.parametrize("command", ["run", "validate", "predict", "similar", "extract", "export", "compare"])
def test_every_file_that_a_command_writes_is_protected_and_other_files_are_no_obstacle(inputs, tmp_path, command):
    """The names come from what the command really writes, so a new output cannot be forgotten."""
    out = tmp_path / "first"
    put_files(out, {"notes.txt": b"mine", "paper/figures/1.svg": b"mine"})
    assert main([command, *map(str, arguments_for(command, inputs, out))]) == 0
    written = {path.relative_to(out) for path in files_under(out) if path.read_bytes() != b"mine"}
    one_per_folder = {name.parent if len(name.parts) > 1 else name: name for name in written}
    assert one_per_folder
    for number, name in enumerate(one_per_folder.values()):
        out = tmp_path / str(number)
        put_files(out, {name: b"mine"})
        assert main([command, *map(str, arguments_for(command, inputs, out))]) == 2, name
        assert [path for path in out.rglob("*") if path.is_file()] == [out / name]


def test_a_study_never_overwrites_its_own_splits(inputs, tmp_path):
    make_cohort(tmp_path, 24)
    study = write_study(tmp_path, rest="[validation]\nfolds = 2")
    coverslip.run(study)
    splits = {"case": [f"P{index:03}" for index in range(24)], "fold": [0, 1] * 12}
    content = write_table(tmp_path / "out" / "folds.csv", splits).read_bytes()
    write_study(tmp_path, rest='[validation]\nsplits = "out/folds.csv"')
    for command in (coverslip.check, coverslip.run):
        with pytest.raises(coverslip.InputError, match=r"folds\.csv is an input"):
            command(study)
    assert (tmp_path / "out" / "folds.csv").read_bytes() == content


def test_an_edited_export_stays_and_an_unedited_one_is_replaced(inputs, tmp_path):
    tissue_file, *_ = coverslip.export(inputs / "store", tmp_path, layers=["tissue"])
    exported = tissue_file.read_text()
    assert coverslip.export(inputs / "store", tmp_path, layers=["tissue"]) == [tissue_file]
    edited = exported.replace("Tissue", "Tumor")
    tissue_file.write_text(edited)
    with pytest.raises(coverslip.InputError, match="has been edited"):
        coverslip.export(inputs / "store", tmp_path)
    assert tissue_file.read_text() == edited
    tissue_file.rename(tmp_path / "mine.geojson")
    coverslip.export(inputs / "store", tmp_path)
    assert tissue_file.read_text() == exported


def test_an_export_for_stamp_replaces_only_its_own_files(tmp_path):
    results = Path(__file__).parents[1] / "stored" / "1" / "slide"
    arguments = ["export", str(results), "--out", str(tmp_path), "--format", "stamp"]
    assert (main(arguments), main(arguments)) == (0, 0)
    (exported,) = tmp_path.glob("*/P005.h5")
    with h5py.File(exported) as file:
        assert (file["feats"].shape[1], file.attrs["tile_size_um"]) == (1024, 128)
    mine = write_bag(exported, np.ones((2, 3))).read_bytes()
    assert main(arguments) == 2
    assert exported.read_bytes() == mine


def test_no_command_writes_over_or_into_another_commands_results(inputs):
    before = {path: path.read_bytes() for path in files_under(inputs / "out")}
    for command in ("predict", "extract"):
        for out in (inputs / "out", inputs / "out" / "model"):
            assert main([command, *map(str, arguments_for(command, inputs, out))]) == 2
    with pytest.raises(coverslip.InputError, match="did not write it"):
        coverslip.compare([inputs / "out"], inputs / "out" / "metrics.csv")
    assert {path: path.read_bytes() for path in files_under(inputs / "out")} == before
