"""Random checkpoints laid out as on the hub, for encoders whose real weights cannot be fetched."""

import json

import torch
from safetensors.torch import save_file

from coverslip.encoders.build import timm_model


def write_timm(folder, entry, file="model.safetensors"):
    """Gives the model. LayerScale starts near zero, which would hide the blocks from a test, so it is raised."""
    torch.manual_seed(0)
    model = timm_model(entry).eval()
    for name, parameter in model.named_parameters():
        if name.endswith("gamma"):
            parameter.data.uniform_(0.1, 0.5)
    folder.mkdir(parents=True, exist_ok=True)
    (save_file if file.endswith("safetensors") else torch.save)(model.state_dict(), folder / file)
    return model


def write_tiny_encoder(folder, architecture="test_resnet"):
    """A model outside the catalogue that runs in a millisecond."""
    import timm

    torch.manual_seed(0)
    folder.mkdir(parents=True, exist_ok=True)
    save_file(timm.create_model(architecture, num_classes=0).state_dict(), folder / "model.safetensors")
    shown = {"input_size": [3, 64, 64], "interpolation": "bilinear", "mean": [0.5] * 3, "std": [0.25] * 3}
    (folder / "config.json").write_text(
        json.dumps({"architecture": architecture, "num_classes": 0, "pretrained_cfg": shown})
    )
    return folder
