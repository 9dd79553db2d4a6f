import cv2
import numpy as np
import pytest
import torch
from nuclei.drawn import stained_discs
from PIL import Image

from coverslip.errors import InputError
from coverslip.nuclei import load_model
from coverslip.nuclei.network import StarNetwork
from coverslip.nuclei.suppression import ray_directions
from coverslip.nuclei.training import crops, train, train_nuclei
from coverslip.nuclei.training.examples import read_examples

HEADER = "image,mpp,labels,points,split\n"
OUTLINED = "discs.png,0.5,labels.png,,train\n"


@pytest.fixture
def table(tmp_path):
    pixels, labels, centres = stained_discs(128)
    Image.fromarray(pixels).save(tmp_path / "discs.png")
    cv2.imwrite(tmp_path / "labels.png", labels)
    (tmp_path / "points.csv").write_text("x,y,type\n" + "".join(f"{x},{y},stromal\n" for x, y in centres))
    rows = OUTLINED + "discs.png,0.5,,points.csv,\ndiscs.png,0.5,labels.png,points.csv,validation\n"
    (tmp_path / "table.csv").write_text(HEADER + rows)
    return tmp_path / "table.csv"


def test_training_learns_outlines_and_types_and_its_folder_loads(table, tmp_path, monkeypatch):
    monkeypatch.setattr(train, "STUDENT", {"widths": (12, 16), "down": (1, 1), "up": (1,)})
    monkeypatch.setattr(train, "TEACHER", {"widths": (16, 16), "down": (1, 1), "up": (1,)})
    monkeypatch.setattr(train, "OUTLINING_SHARE", 1)
    monkeypatch.setitem(train.RECIPES, "cpu", train.Recipe(0, 4, 48, 0.5))
    progress = []
    scores = train_nuclei(table, tmp_path / "mine", steps=100, device="cpu", on_progress=progress.append)
    assert scores["panoptic_quality"] > 0.7
    assert scores["stromal_f1"] > 0.9
    assert progress[-1] == 1
    model = load_model(tmp_path / "mine")
    assert (model.name, model.typed) == ("mine", True)
    assert model.key != load_model().key
    assert model.network.build()(torch.zeros(1, 3, 32, 32)).shape == (1, 16, 16, 36)
    with pytest.raises(InputError, match="already holds a model"):
        train_nuclei(table, tmp_path / "mine")


def test_rays_end_on_the_warped_nucleus_edge(table, monkeypatch):
    monkeypatch.setattr(crops, "restain", lambda pixels: pixels)
    example = read_examples(table)[0]
    torch.manual_seed(0)
    batch = crops.CropSource([example], [example.labels], [1.0], torch.device("cpu")).draw(8, 96)
    checked = 0
    for pixels, centres, chosen, rays in zip(batch.pixels, batch.centres, batch.chosen, batch.rays, strict=True):
        starts = np.stack([chosen % 48, chosen // 48], axis=1) * 2 + 1
        central = (centres[chosen] > 0.6).numpy() & (np.abs(starts - 48).max(axis=1) < 28)
        for beyond, dark in ((-1.5, True), (1.5, False)):
            tips = starts[central, None] + (rays.numpy()[central, :, None] + beyond) * ray_directions(32)
            assert ((pixels[1].numpy()[tips[..., 1].astype(int), tips[..., 0].astype(int)] < 112) == dark).all()
        checked += central.sum()
    assert checked > 50


def test_tables_may_come_from_a_spreadsheet(table, tmp_path):
    (tmp_path / "points.csv").write_text("\ufeffX, Y ,Type,Remarks,\r\n1,2, Stromal,ok,\r\n,,,,\r\n3,4,,,\r\n", "utf-8")
    example = read_examples(table)[1]
    assert (example.points.tolist(), example.types.tolist()) == ([[1, 2], [3, 4]], [2, -1])


def test_folding_keeps_the_function():
    torch.manual_seed(0)
    network, pixels = StarNetwork(**train.STUDENT), 255 * torch.rand(2, 3, 64, 64)
    network(pixels)
    torch.testing.assert_close(network.eval()(pixels), network.folded()(pixels), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("table.csv", "image;scale\n", "It needs image, mpp"),
        ("points.csv", "x,y,types\n", "may also have type"),
        ("table.csv", "", "holds no table"),
        ("table.csv", HEADER + "discs.png,40,labels.png,,\n", "Row 2 .* mpp '40'"),
        ("table.csv", HEADER + OUTLINED + "discs.png,0.5,labels.png,,test\n", "Row 3 .* leave test images out"),
        ("table.csv", HEADER + "discs.png,0.5,,,\n", "no annotation"),
        ("table.csv", HEADER + "lost.png,0.5,labels.png,,\n", "cannot be read"),
        ("table.csv", HEADER + "discs.png,0.5,discs.png,,\n", "not a label image"),
        ("table.csv", HEADER + "discs.png,0.5,,points.csv,\n", "no outlined nucleus"),
        ("points.csv", "x,y\n1,1\n500,1\n", "Row 3 .* not a point in its image"),
        ("points.csv", "x,y,type\n1,1,tumour\n", "type 'tumour'"),
    ],
)
def test_bad_annotations_are_refused_before_any_work(table, tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        train_nuclei(table, tmp_path / "mine")
    assert not (tmp_path / "mine").exists()
