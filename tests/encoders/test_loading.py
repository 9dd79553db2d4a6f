import dataclasses
import json

import numpy as np
import pytest
import timm
import torch
import transformers
from checkpoints import write_timm, write_tiny_encoder
from images import tissue
from PIL import Image
from safetensors.torch import load_file, save_file

from coverslip import InputError
from coverslip.encoders.build import build_encoder, timm_model
from coverslip.encoders.catalogue import CATALOGUE
from coverslip.encoders.resolve import fetch_encoder, find_encoder
from coverslip.runtime import load_network

TILES = np.stack([tissue()[300:524, x : x + 224] for x in (150, 400)])
PIXELS = torch.tensor(TILES).permute(0, 3, 1, 2).float()
PUBLISHED = {
    "uni": 303_350_784,
    "uni2-h": 681_394_176,
    "virchow2": 631_239_424,
    "h-optimus-0": 1_134_774_272,
    "prov-gigapath": 1_134_953_984,
    "lunit": 21_670_272,
    "kaiko": 21_665_664,
}


def normalised(entry):
    return (PIXELS / 255 - torch.tensor(entry.mean).view(3, 1, 1)) / torch.tensor(entry.std).view(3, 1, 1)


def shallow(name):
    return dataclasses.replace(CATALOGUE[name], arguments=CATALOGUE[name].arguments | {"depth": 1})


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


@pytest.mark.parametrize("name", PUBLISHED)
def test_architectures_have_their_published_size(name):
    with torch.device("meta"):
        assert sum(parameter.numel() for parameter in timm_model(CATALOGUE[name]).parameters()) == PUBLISHED[name]


@pytest.mark.parametrize("name", PUBLISHED)
def test_timm_checkpoints_give_the_embedding_of_their_model_card(tmp_path, name):
    entry = shallow(name)
    output = write_timm(tmp_path, entry, "pytorch_model.bin" if entry.gated else "model.safetensors")(normalised(entry))
    expected = torch.cat([output[:, 0], output[:, 5:].mean(1)], 1) if name == "virchow2" else output
    assert expected.shape == (2, entry.dimension)
    torch.testing.assert_close(build_encoder(entry, tmp_path)(PIXELS), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", ["phikon", "phikon-v2", "midnight"])
def test_transformers_checkpoints_give_the_embedding_of_their_model_card(tmp_path, name):
    entry = CATALOGUE[name]
    kind = getattr(transformers, entry.architecture)
    shape = {
        "hidden_size": entry.dimension // (1 + (name == "midnight")),
        "num_hidden_layers": 1,
        "num_attention_heads": 8,
    }
    model = kind(kind.config_class(**shape, use_swiglu_ffn=name == "midnight")).eval()
    model.save_pretrained(tmp_path)
    tokens = model(normalised(entry)).last_hidden_state
    expected = torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1) if name == "midnight" else tokens[:, 0]
    torch.testing.assert_close(build_encoder(entry, tmp_path)(PIXELS), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("name", "heads", "ratio"), [("hibou-b", 12, 16 / 3), ("hibou-l", 16, 5.34375)])
def test_hibou_loads_from_its_hub_keys_without_its_remote_code(tmp_path, name, heads, ratio):
    """The oracle is the same network in timm."""
    entry = CATALOGUE[name]
    shape = {
        "img_size": 224,
        "embed_dim": entry.dimension,
        "num_heads": heads,
        "depth": 1,
        "mlp_ratio": ratio,
        "init_values": 0.3,
    }
    model = timm.create_model(
        "vit_base_patch14_reg4_dinov2", mlp_layer=timm.layers.SwiGLUPacked, act_layer="silu", **shape
    )
    own = model.eval().state_dict()
    state = {
        "embeddings.cls_token": own["cls_token"],
        "embeddings.register_tokens": own["reg_token"],
        "embeddings.mask_token": torch.zeros(1, entry.dimension),
        "embeddings.position_embeddings": torch.nn.functional.pad(own["pos_embed"], (0, 0, 1, 0)),
    }
    state |= {f"encoder.layer.0.layer_scale{n}.lambda1": own[f"blocks.0.ls{n}.gamma"] for n in (1, 2)}
    layers = {"norm1": "norm1", "norm2": "norm2", "attention.output.dense": "attn.proj"}
    layers |= {"mlp.weights_in": "mlp.fc1", "mlp.weights_out": "mlp.fc2"}
    for part in ("weight", "bias"):
        state |= {f"encoder.layer.0.{hub}.{part}": own[f"blocks.0.{ours}.{part}"] for hub, ours in layers.items()}
        thirds = zip(("query", "key", "value"), own[f"blocks.0.attn.qkv.{part}"].chunk(3), strict=True)
        state |= {f"encoder.layer.0.attention.attention.{role}.{part}": third.clone() for role, third in thirds}
        state |= {
            f"embeddings.patch_embeddings.projection.{part}": own[f"patch_embed.proj.{part}"],
            f"layernorm.{part}": own[f"norm.{part}"],
        }
    save_file(state, tmp_path / "model.safetensors", {"format": "pt"})
    config = {"model_type": "dinov2", "auto_map": {"AutoModel": "remote.Model"}, "hidden_size": entry.dimension}
    config |= {
        "num_hidden_layers": 1,
        "num_attention_heads": heads,
        "patch_size": 14,
        "image_size": 224,
        "use_swiglu_ffn": True,
    }
    (tmp_path / "config.json").write_text(json.dumps(config | {"num_register_tokens": 4}))
    (tmp_path / "remote.py").write_text("raise SystemExit")
    torch.testing.assert_close(build_encoder(entry, tmp_path)(PIXELS), model(normalised(entry)), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("library", ["timm", "transformers"])
@pytest.mark.parametrize("fault", ["missing", "unexpected", "reshaped"])
def test_a_checkpoint_that_does_not_fit_is_refused(tmp_path, library, fault):
    entry = shallow("kaiko") if library == "timm" else CATALOGUE["phikon"]
    if library == "timm":
        write_timm(tmp_path, entry)
    else:
        transformers.ViTModel(transformers.ViTConfig(hidden_size=24, num_hidden_layers=1)).save_pretrained(tmp_path)
    state = {name: tensor.clone() for name, tensor in load_file(tmp_path / "model.safetensors").items()}
    name = next(name for name in state if name.endswith("cls_token"))
    state |= {"missing": {name: None}, "unexpected": {"extra": torch.ones(1)}, "reshaped": {name: torch.ones(2)}}[fault]
    save_file(
        {name: own for name, own in state.items() if own is not None}, tmp_path / "model.safetensors", {"format": "pt"}
    )
    with pytest.raises(InputError, match=f"1 {fault}"):
        build_encoder(entry, tmp_path)


def test_code_in_a_checkpoint_or_beside_it_is_never_run(tmp_path):
    torch.save({"weight": Image.new("L", (1, 1))}, tmp_path / "pytorch_model.bin")
    with pytest.raises(InputError, match="more than weights"):
        build_encoder(shallow("kaiko"), tmp_path)
    (tmp_path / "config.json").write_text(
        json.dumps({"architectures": ["Custom"], "auto_map": {"AutoModel": "a.Custom"}})
    )
    (tmp_path / "preprocessor_config.json").write_text("{}")
    with pytest.raises(InputError, match="code from outside"):
        find_encoder("lab/custom", {"lab/custom": tmp_path}).network.build()


@pytest.mark.parametrize("text", ['{"weight_map": {"a": "mod', "{}"])
def test_a_damaged_list_of_shards_is_refused(tmp_path, text):
    (tmp_path / "model.safetensors.index.json").write_text(text)
    with pytest.raises(InputError, match=r"index\.json is damaged"):
        find_encoder("uni", {"uni": tmp_path})


def test_an_encoder_is_known_by_its_weights_and_not_by_their_place(tmp_path):
    first, second = (find_encoder("a", {"a": write_tiny_encoder(tmp_path / name)}) for name in "xy")
    assert first.identity == second.identity
    assert find_encoder("a", {"a": write_tiny_encoder(tmp_path / "y", "test_convnext")}).identity != first.identity
    with pytest.raises(InputError, match="Did you mean 'resnet50'"):
        find_encoder("resnet-50", {})


def test_resnet50_from_the_hub_is_clams_on_the_fast_runtime():
    encoder = fetch_encoder("resnet50", {})
    model = timm.create_model("resnet50", checkpoint_path=encoder.folder / "model.safetensors").eval()
    stages = torch.nn.Sequential(*list(model.children())[:7])
    assert sum(parameter.numel() for parameter in stages.parameters()) == 8_543_296
    expected = stages(normalised(encoder.entry)).mean((2, 3))
    assert torch.cosine_similarity(torch.tensor(load_network(encoder.network)(TILES)), expected).min() > 0.999


@pytest.mark.parametrize("name", ["facebook/dinov2-small", "google/vit-base-patch16-224"])
def test_transformers_models_download_by_hub_id_and_run_on_the_fast_runtime(name):
    encoder = fetch_encoder(name, {})
    processor = transformers.AutoImageProcessor.from_pretrained(encoder.folder, do_resize=False, do_center_crop=False)
    expected = transformers.AutoModel.from_pretrained(encoder.folder)(**processor(list(TILES), return_tensors="pt"))
    found = torch.tensor(load_network(encoder.network)(TILES))
    assert torch.cosine_similarity(found, expected.last_hidden_state[:, 0]).min() > 0.999
