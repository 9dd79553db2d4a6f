"""Inference on GPUs, in half precision, with float32 for any batch that overflows."""

import logging
import threading

import numpy as np
import torch

from coverslip.runtime.network import Network

logger = logging.getLogger(__name__)


class TorchRunner:
    """Works on any device. Images cross to it as bytes, a quarter of the size of floats."""

    def __init__(self, network: Network, device: torch.device) -> None:
        self.batch, self.device = network.gpu_batch, str(device)
        self.precision: str = network.gpu_precision
        self._device = device
        self._module = network.build().eval().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._lock = threading.Lock()

    def __call__(self, images: np.ndarray) -> np.ndarray:
        batches = [images[start : start + self.batch] for start in range(0, len(images), self.batch)]
        return np.concatenate([self._checked(batch) for batch in batches])

    def _checked(self, images: np.ndarray) -> np.ndarray:
        result = self._run(images)
        if self.precision == "float32" or np.isfinite(result).all():
            return result
        logger.warning("A batch overflowed in %s, and is computed again in float32.", self.precision)
        return self._plain(images, "float32")

    def _run(self, images: np.ndarray) -> np.ndarray:
        return self._plain(images, self.precision)

    def _plain(self, images: np.ndarray, precision: str) -> np.ndarray:
        with self._lock:
            return self._forward(torch.tensor(images, device=self._device), precision).cpu().numpy()

    @torch.no_grad()
    def _forward(self, images: torch.Tensor, precision: str) -> torch.Tensor:
        half = precision != "float32"
        with torch.autocast(self._device.type, getattr(torch, precision) if half else None, half, cache_enabled=False):
            return self._module(images.permute(0, 3, 1, 2).float()).float()


class CudaRunner(TorchRunner):
    """Replays the network as one CUDA graph, since launching kernels one by one fights the readers for the GIL.

    Each calling thread copies its batch from pinned memory on its own stream while the GPU works on another's.
    """

    def __init__(self, network: Network, device: torch.device) -> None:
        super().__init__(network, device)
        torch.cuda.set_device(device)
        if self.precision == "bfloat16" and not torch.cuda.is_bf16_supported(including_emulation=False):
            self.precision = "float32"
        self._stream, self._graph = torch.cuda.Stream(device), torch.cuda.CUDAGraph()
        self._input = torch.zeros((self.batch, *network.size, 3), dtype=torch.uint8, device=device)
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            self._forward(self._input, self.precision)  # Libraries set themselves up on first use, outside the graph.
        with torch.cuda.graph(self._graph, stream=self._stream):
            self._output = self._forward(self._input, self.precision)

    def _run(self, images: np.ndarray) -> np.ndarray:
        count = len(images)
        staged = torch.empty(images.shape, dtype=torch.uint8, pin_memory=True)
        result = torch.empty((count, *self._output.shape[1:]), pin_memory=True)
        np.copyto(staged.numpy(), images)
        copying, done = torch.cuda.Stream(self._device, priority=-1), torch.cuda.Event(blocking=True)
        with torch.cuda.stream(copying):
            batch = staged.to(self._device, non_blocking=True)
        with self._lock, torch.cuda.stream(self._stream):
            self._stream.wait_stream(copying)
            self._input[:count].copy_(batch)
            self._graph.replay()
            result.copy_(self._output[:count], non_blocking=True)
            done.record()
        done.synchronize()
        return result.numpy().copy()
