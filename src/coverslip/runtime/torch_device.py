"""The device and precision for PyTorch in this process."""

import functools
import logging

import torch

from coverslip.runtime.hardware import devices

logger = logging.getLogger(__name__)


@functools.cache
def torch_device() -> torch.device:
    device = torch.device(devices()[0])
    if device.type == "cuda" and torch.cuda.is_available():
        return torch.device("cuda", device.index or 0)
    if device.type == "mps" and torch.backends.mps.is_available():
        return device
    if device.type != "cpu":
        logger.warning("This build of PyTorch cannot use %s, so the CPU does the work.", device)
    return torch.device("cpu")


def training_dtype(device: torch.device) -> torch.dtype:
    """The type for large matrix products in training: bfloat16 where the hardware computes in it."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def make_repeatable(seed: int) -> None:
    """The same seed then gives the same weights on one machine."""
    torch.manual_seed(seed)
    if torch_device().type == "cuda":
        torch.use_deterministic_algorithms(True)
        torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
