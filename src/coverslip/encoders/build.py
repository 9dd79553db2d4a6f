"""Building an encoder in PyTorch from library code alone, with every weight accounted for."""

import contextlib
import pickle
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from coverslip.encoders.catalogue import Encoder
from coverslip.encoders.resolve import read_config
from coverslip.encoders.weights import checkpoint_files
from coverslip.errors import InputError

Forward = Callable[[Any, torch.Tensor], torch.Tensor]

# Settings of a checkpoint that could make a library fetch or run something else.
_UNSAFE_TIMM = ("pretrained", "checkpoint_path", "cache_dir")
_UNSAFE_TRANSFORMERS = ("auto_map", "implementation", "quantization", "model_type", "transformers_weights")


class Embedder(torch.nn.Module):
    """From pixels in 0..255 to embeddings."""

    mean: torch.Tensor
    std: torch.Tensor

    def __init__(self, entry: Encoder, backbone: torch.nn.Module, forward: Forward) -> None:
        super().__init__()
        self.backbone, self._forward = backbone.float(), forward
        self.register_buffer("mean", 255 * torch.tensor(entry.mean).view(1, 3, 1, 1))
        self.register_buffer("std", 255 * torch.tensor(entry.std).view(1, 3, 1, 1))

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return self._forward(self.backbone, (pixels - self.mean) / self.std)


def build_encoder(entry: Encoder, folder: Path) -> Embedder:
    try:
        backbone, forward = (_from_timm if entry.library == "timm" else _from_transformers)(entry, folder)
    except (pickle.UnpicklingError, SafetensorError) as error:
        raise InputError(
            f"The checkpoint in {folder} is damaged, or holds more than weights. Copy it again."
        ) from error
    return Embedder(entry, backbone, forward).eval()


def timm_model(entry: Encoder) -> Any:
    """The architecture, with random weights."""
    import timm

    if not timm.is_model(entry.architecture) or ":" in entry.architecture:
        raise InputError(f"{entry.name} is a {entry.architecture}, which this release of timm does not have.")
    arguments = {key: value for key, value in entry.arguments.items() if not key.startswith(_UNSAFE_TIMM)}
    if arguments.get("mlp_layer") == "SwiGLUPacked":
        arguments["mlp_layer"] = timm.layers.SwiGLUPacked
    arguments.setdefault("num_classes", 0)
    return timm.create_model(entry.architecture, pretrained=False, **arguments)


def _from_timm(entry: Encoder, folder: Path) -> tuple[torch.nn.Module, Forward]:
    # Drawing a billion random weights takes a minute. Unknown models may compute buffers that no checkpoint holds.
    with contextlib.nullcontext() if entry.pooling in ("own", "layer3") else torch.device("meta"):
        model = timm_model(entry)
    state: dict[str, torch.Tensor] = {}
    for file in checkpoint_files(folder):
        state |= load_file(file) if file.suffix == ".safetensors" else torch.load(file, "cpu", weights_only=True)
    expected = model.state_dict()
    reshaped = [key for key in state.keys() & expected.keys() if state[key].shape != expected[key].shape]
    _require_match(entry, folder, reshaped=reshaped)
    missing, unexpected = model.load_state_dict(state, strict=False, assign=True)
    _require_match(entry, folder, missing=missing, unexpected=unexpected)
    if entry.pooling == "layer3":
        model.prune_intermediate_layers([3])
        return model, lambda model, x: model.forward_features(x).mean((2, 3))
    if entry.pooling == "own":
        model.reset_classifier(0)
        return model, lambda model, x: _pool_any(model(x))
    return model, lambda model, x: _pool_tokens(entry, model.forward_features(x), model.num_prefix_tokens)


def _from_transformers(entry: Encoder, folder: Path) -> tuple[torch.nn.Module, Forward]:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    kind: Any = getattr(transformers, entry.architecture, None)
    if transformers.PreTrainedModel not in getattr(kind, "__mro__", ()):
        raise InputError(f"{entry.name} is {entry.architecture}, which needs code from outside transformers to run.")
    config = kind.config_class.from_dict(_without_unsafe(read_config(folder)))
    whole, report = kind.from_pretrained(
        folder, config=config, local_files_only=True, output_loading_info=True, ignore_mismatched_sizes=True
    )
    model = getattr(whole.base_model, "vision_model", whole.base_model)
    if model.main_input_name != "pixel_values":
        raise InputError(f"{entry.name} is not a vision model.")
    has_cls = hasattr(getattr(model, "embeddings", None), "cls_token")
    # The class token is taken before the pooler, which checkpoints therefore may or may not hold.
    missing = [key for key in report["missing_keys"] if not (has_cls and key.startswith("pooler."))]
    reshaped = [key for key, *_ in report["mismatched_keys"]]
    _require_match(entry, folder, missing=missing, unexpected=report["unexpected_keys"], reshaped=reshaped)
    if not has_cls:
        return model, lambda model, x: _pool_any(model(x).get("pooler_output", None))
    prefix = 1 + getattr(config, "num_register_tokens", 0)
    return model, lambda model, x: _pool_tokens(entry, model(x).last_hidden_state, prefix)


def _without_unsafe(config: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _without_unsafe(value) if isinstance(value, dict) else value
        for key, value in config.items()
        if not any(word in key for word in _UNSAFE_TRANSFORMERS)
    }


def _pool_tokens(entry: Encoder, tokens: torch.Tensor, prefix: int) -> torch.Tensor:
    return torch.cat([tokens[:, 0], tokens[:, prefix:].mean(1)], 1) if entry.pooling == "cls+mean" else tokens[:, 0]


def _pool_any(output: torch.Tensor | None) -> torch.Tensor:
    if output is None:
        raise InputError("This model gives neither a class token nor a pooled output, so it cannot embed a tile.")
    return output[:, 0] if output.ndim == 3 else output.flatten(1)


def _require_match(entry: Encoder, folder: Path, **faults: Iterable[str]) -> None:
    found = {kind: sorted(keys) for kind, keys in faults.items()}
    listed = "; ".join(f"{len(keys)} {kind}, such as {keys[0]}" for kind, keys in found.items() if keys)
    if listed:
        raise InputError(f"The weights in {folder} do not fit {entry.name} ({listed}). Check that they are its own.")
