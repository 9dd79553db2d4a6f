"""A network for inference, and the fastest faithful way to run it here."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol

import numpy as np

from coverslip.errors import InputError, RunError
from coverslip.runtime.hardware import cache_folder, devices
from coverslip.store.keys import digest

if TYPE_CHECKING:
    import torch

Precision = Literal["float16", "bfloat16", "float32"]


@dataclass(frozen=True)
class Network:
    key: str
    """Identifies the architecture and the weights."""
    size: tuple[int, int]
    """Height and width of the input."""
    build: Callable[[], "torch.nn.Module"] = field(compare=False)
    """Makes a module from float32 N×3×H×W in 0..255 to one tensor. A warm run on a CPU never calls it."""
    gpu_batch: int = 64
    gpu_precision: Precision = "float16"

    @property
    def converted_path(self) -> Path:
        """Where its OpenVINO form is cached."""
        return cache_folder() / "openvino" / digest(self.key, self.size, version("openvino")) / "model.xml"


class Runner(Protocol):
    """Maps uint8 N×H×W×3 to float32. It is called from all threads at once, so reading overlaps inference."""

    batch: int
    device: str
    precision: str

    def __call__(self, images: np.ndarray) -> np.ndarray: ...


_loaded: dict[Network, Runner] = {}
_loading = threading.Lock()


def load_network(network: Network) -> Runner:
    """The runner for this process's device. It is made once and kept, so a worker loads it for its first slide only."""
    with _loading:
        if network not in _loaded:
            try:
                _loaded[network] = _make_runner(network)
            except Exception as error:  # No slide is to blame, so none may be set aside for it.
                raise RunError(
                    str(error) if isinstance(error, InputError | RunError) else f"A network cannot be loaded: {error!r}"
                ) from error
        return _loaded[network]


def convert_network(network: Network) -> None:
    """Make the OpenVINO form, if a CPU will run it. Done apart, this keeps PyTorch out of the workers that extract."""
    if devices() == ["cpu"]:
        from coverslip.runtime.openvino_runner import converted

        converted(network)


def _make_runner(network: Network) -> Runner:
    if devices()[0] != "cpu":
        from coverslip.runtime.torch_device import torch_device
        from coverslip.runtime.torch_runner import CudaRunner, TorchRunner

        if (device := torch_device()).type != "cpu":
            return CudaRunner(network, device) if device.type == "cuda" else TorchRunner(network, device)
    from coverslip.runtime.openvino_runner import OpenVinoRunner

    return OpenVinoRunner(network)
