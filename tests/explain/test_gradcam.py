import numpy as np
import pytest
import shapely
import torch
from captum.attr import GuidedGradCam, LayerGradCam
from cohorts import TARGET, training_of
from patch_cohorts import dotted, patch_samples
from PIL import Image
from plain_densenet import plain_densenet, plain_images

from coverslip.explain import gradcam
from coverslip.explain.guided_backprop import guided_grad_cam, score_slopes
from coverslip.learners.densenet.network import DenseNet
from coverslip.learners.learner import Model
from coverslip.outcomes.classes import Classes, ClassTarget
from coverslip.slides import open_slide

CLASSES = ClassTarget(("bare", "dotted"))
MODEL = Model("densenet", "densenet", "patches", {"epochs": 3, "batch": 4})
TISSUE = shapely.MultiPolygon([shapely.box(256, 0, 1280, 512)])
PLANTED = shapely.box(896, 256, 1280, 512)


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    rng, labels = np.random.default_rng(0), np.arange(10) % 2
    stacks = [np.stack([dotted(rng, 40 * own) for _ in range(2)]) for own in labels]
    samples = patch_samples(tmp_path_factory.mktemp("patches"), stacks)
    return MODEL.learner.fit(MODEL, training_of(samples, Classes(labels, CLASSES))).state


@pytest.fixture(scope="module")
def slide(tmp_path_factory):
    rng, path = np.random.default_rng(1), tmp_path_factory.mktemp("slide") / "a.png"
    pixels = dotted(rng, 0, 1280)[:512]
    pixels[256:, 896:] = dotted(rng, 90, 384)[:256]
    Image.fromarray(pixels).save(path)
    with open_slide(path, 0.25) as opened:
        yield opened


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_it_agrees_with_captum_on_torchvisions_network(state):
    network, patches = DenseNet.restored(state), np.stack([dotted(np.random.default_rng(n), n) for n in (8, 30)])
    plain = plain_densenet(2, network).eval()
    # Captum guides only ReLU modules, and torchvision's last ReLU is a function.
    last = torch.nn.ReLU()
    whole = torch.nn.Sequential(
        plain.features, last, torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten(), plain.classifier
    )
    for module in whole.modules():
        module.inplace = False
    cam, guided = guided_grad_cam(network, patches, lambda _: np.array([[0.0, 1.0]] * 2))
    images = plain_images(patches).requires_grad_()
    expected = LayerGradCam(whole, last).attribute(images, 1, relu_attributions=True)[:, 0].detach().numpy()
    np.testing.assert_allclose(cam, expected, atol=1e-4 * expected.max())
    expected = GuidedGradCam(whole, last).attribute(images, 1, interpolate_mode="bilinear").detach().numpy()
    assert np.linalg.norm(guided.transpose(0, 3, 1, 2) - expected) < 0.01 * np.linalg.norm(expected)


def test_the_explained_score_is_the_centred_logit_or_the_risk():
    outputs = np.random.default_rng(0).normal(size=(3, 4)).astype(np.float32)
    found = score_slopes(ClassTarget(tuple("abcd")), 1, outputs)
    np.testing.assert_allclose(found, [[-0.25, 0.75, -0.25, -0.25]] * 3, atol=1e-6)
    hazards = torch.tensor(outputs, requires_grad=True)
    (-torch.sigmoid(-hazards).cumprod(1)).sum().backward()
    np.testing.assert_allclose(score_slopes(TARGET, 0, outputs), hazards.grad, atol=1e-5)


def test_it_lights_a_planted_region(state, slide):
    found = gradcam.slide_grad_cam(MODEL, state, CLASSES, 1, slide, TISSUE)
    assert (found.box, found.stride, found.picture.shape) == ((256, 0, 1024, 512), 1, (512, 1024, 3))
    assert len(np.unique(found.map.coords, axis=0)) * found.map.side**2 == TISSUE.area
    inside = shapely.contains_xy(PLANTED, *(found.map.coords + found.map.side / 2).T)
    assert found.map.values[inside].mean() > 5 * found.map.values[~inside].mean()
    assert found.picture[256:, 640:].mean() > 5 * found.picture[:, :640].mean()


def test_a_large_slide_is_sampled_and_still_covered(state, slide, monkeypatch):
    monkeypatch.setattr(gradcam, "PICTURE_PIXELS", 100)
    found = gradcam.slide_grad_cam(MODEL, state, CLASSES, 1, slide, TISSUE, most=3)
    assert (found.box, found.stride, found.picture.shape) == ((256, 0, 1024, 512), 2, (50, 100, 3))
    assert (found.map.coords.tolist(), found.map.side) == ([[256, 0], [768, 0]], 512)
