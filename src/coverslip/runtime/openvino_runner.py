"""Inference on CPUs. This is the only module that imports OpenVINO, and it does so with telemetry off."""

import os
import queue
import sys
import warnings
from pathlib import Path

import numpy as np

from coverslip.errors import RunError
from coverslip.runtime.hardware import cores
from coverslip.runtime.network import Network
from coverslip.store.atomic import creating_folder, sweep, taking_turns

# OpenVINO reports its import to an analytics service unless that package cannot be imported. The variable covers
# the processes that this one starts.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino as ov  # noqa: E402


class OpenVinoRunner:
    """One stream per core and one image per request, which keeps each core's activations in its own cache."""

    batch, device = 1, "cpu"

    def __init__(self, network: Network) -> None:
        core, path = ov.Core(), converted(network)
        fast = "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        self.precision = "bfloat16" if fast else "float32"
        settings = {
            "INFERENCE_PRECISION_HINT": "bf16" if fast else "f32",
            "NUM_STREAMS": str(cores()),
            "INFERENCE_NUM_THREADS": cores(),
            "ENABLE_CPU_PINNING": False,  # Pinned, several workers would all take the same cores.
        }
        # No CACHE_DIR: OpenVINO rewrites that cache in place, which crashes another worker that has it mapped.
        model = core.compile_model(path, "CPU", settings)
        self._requests: queue.SimpleQueue[ov.InferRequest] = queue.SimpleQueue()
        for _ in range(cores()):
            self._requests.put(model.create_infer_request())
        # The bindings set themselves up on first use, and deadlock over the GIL if two threads get there together.
        self(np.zeros((1, *network.size, 3), np.uint8))

    def __call__(self, images: np.ndarray) -> np.ndarray:
        request = self._requests.get()
        try:
            return np.concatenate([request.infer(image[None])[0] for image in images])
        finally:
            self._requests.put(request)


def converted(network: Network) -> Path:
    """The network in OpenVINO's format, converted on first use."""
    path = network.converted_path
    if path.exists():
        return path
    with taking_turns(path.parent.with_suffix(".lock")):
        if not path.exists():
            sweep(path.parent.parent)
            model = _convert(network)
            try:
                with creating_folder(path.parent) as draft:
                    ov.save_model(model, draft / path.name, compress_to_fp16=False)
            except (OSError, RuntimeError) as error:
                raise RunError(
                    f"{path.parent} cannot be written ({error}). Set COVERSLIP_CACHE to a folder with room."
                ) from error
    return path


def _convert(network: Network) -> ov.Model:
    import torch

    shape = [1, 3, *network.size]
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The tracer warns that shapes are fixed, as they are meant to be.
        traced = torch.jit.trace(network.build().eval(), torch.zeros(shape), check_trace=False)
        model = ov.convert_model(traced, example_input=torch.zeros(shape), input=shape)
    steps = ov.preprocess.PrePostProcessor(model)
    steps.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
    steps.input().model().set_layout(ov.Layout("NCHW"))
    return steps.build()
