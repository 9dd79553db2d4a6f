import numpy as np
import pytest
import torch
from cohorts import make_cohort, write_study

import coverslip
from coverslip.runtime import Network, map_threads
from coverslip.runtime.torch_runner import CudaRunner, TorchRunner

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
RUNNERS = [(TorchRunner, "cpu"), pytest.param(CudaRunner, "cuda:0", marks=needs_cuda)]


def network(gain=1.0):
    def build():
        torch.manual_seed(0)
        layers = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3), torch.nn.AdaptiveAvgPool2d(2), torch.nn.Flatten())
        layers[0].weight.data *= gain
        return layers

    return Network("small", (16, 16), build, gpu_batch=4)


def expected(net, images):
    return net.build()(torch.tensor(images).permute(0, 3, 1, 2).float()).detach().numpy()


@pytest.mark.parametrize(("kind", "device"), RUNNERS)
def test_batches_of_any_size_from_many_threads_come_back_in_their_own_order(kind, device):
    rng, run = np.random.default_rng(0), kind(network(), torch.device(device))
    batches = [rng.integers(256, size=(1 + index % 9, 16, 16, 3), dtype=np.uint8) for index in range(60)]
    for batch, found in zip(batches, map_threads(run, batches), strict=True):
        np.testing.assert_allclose(found, expected(network(), batch), atol=0.3)


@pytest.mark.parametrize(("kind", "device"), RUNNERS)
def test_a_batch_that_overflows_half_precision_is_computed_in_float32(kind, device, caplog):
    images = np.full((3, 16, 16, 3), 250, np.uint8)
    found = kind(network(1e4), torch.device(device))(images)
    np.testing.assert_allclose(found, expected(network(1e4), images), rtol=2e-2)
    assert "overflowed" in caplog.text


@needs_cuda
def test_every_head_trains_on_the_gpu_and_repeats_itself(tmp_path):
    make_cohort(tmp_path, 100)
    rest = '[models]\nheads = ["mean", "max", "abmil", "transmil"]\n[training]\nepochs = 3\nlearning_rate = 0.002\n'
    study = write_study(tmp_path, rest=rest + "[validation]\nfolds = 2")
    first = coverslip.run(study)
    (tmp_path / "out").rename(tmp_path / "first")
    assert first.metrics["value"][0] > 0.65
    assert coverslip.run(study).predictions.equals(first.predictions)
