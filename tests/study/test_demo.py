"""The demo recovers what was planted, for both tasks."""

import numpy as np
import pytest
import shapely
from sklearn.metrics import roc_auc_score

import coverslip
from coverslip.cli import main
from coverslip.simulation.studies import SEEDING
from coverslip.store.maps import maps_path, read_maps
from coverslip.tissue import read_tissue


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return coverslip.demo(tmp_path_factory.mktemp("demo"), patients=30)


@pytest.mark.parametrize(("task", "metric"), [("survival", "c_index"), ("origin", "auc")])
def test_pathomics_mil_and_their_fusion_find_the_signal(demo, task, metric):
    results = getattr(demo, task)
    found = results.metrics.query("set == 'cv' and metric == @metric").set_index("model")["value"]
    assert min(found["slides"], found["pathomics"], found["resnet50/hotspot"]) > 0.7
    assert all(word in results.report.read_text(encoding="utf-8") for word in ("simulated", "non-commercial"))


def test_maps_find_the_planted_regions_and_the_report_names_them(demo):
    inside, values = [], []
    for outline in (demo.survival.out.parent / "planted").iterdir():
        own = read_maps(maps_path(demo.survival.out, "models", outline.stem))[0]
        inside.append(shapely.intersects_xy(read_tissue(outline), *(own.coords + own.side / 2).T))
        values.append(own.values)
    assert own.name == "slides: contribution to risk"
    assert roc_auc_score(np.concatenate(inside), np.concatenate(values)) >= 0.9
    assert "larger nuclei" in demo.survival.report.read_text(encoding="utf-8")


def test_each_metastasis_resembles_the_clone_that_seeded_it(demo):
    assert demo.similar.regions.query("rank == 1")["region"].tolist() == [SEEDING] * 10


def test_it_touches_no_other_folder(tmp_path):
    (tmp_path / "study.toml").write_text("mine")
    assert main(["demo", "--out", str(tmp_path)]) == 2
    assert [path.name for path in tmp_path.iterdir()] == ["study.toml"]
