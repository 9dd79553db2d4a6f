"""The encoders that Coverslip knows by name."""

from dataclasses import dataclass, field
from typing import Any, Literal

from coverslip.runtime.network import Precision
from coverslip.slides import Filter

Colour = tuple[float, float, float]
Pooling = Literal["own", "cls", "cls+mean", "layer3"]


@dataclass(frozen=True, kw_only=True)
class Encoder:
    name: str
    repo: str
    library: Literal["timm", "transformers"]
    architecture: str
    """A timm model name, or a transformers class name."""
    arguments: dict[str, Any] = field(default_factory=dict, hash=False)
    pooling: Pooling = "cls"
    dimension: int | None = None
    size: int = 224
    crop: float = 1.0
    """The central share of a tile's side that the encoder sees."""
    filter: Filter = "bilinear"
    mean: Colour = (0.485, 0.456, 0.406)
    std: Colour = (0.229, 0.224, 0.225)
    gpu_precision: Precision = "float16"
    gflop: float = 35.0
    """Arithmetic per tile, for estimates of time."""
    licence: str = "see its model card"
    gated: bool = False
    pretraining: str = "see its model card"
    saw_tcga: bool = False


_SCALED: dict[str, Any] = {"init_values": 1e-5}
_SWIGLU: dict[str, Any] = {**_SCALED, "mlp_layer": "SwiGLUPacked", "act_layer": "silu"}
_HALVES: dict[str, Any] = {"mean": (0.5, 0.5, 0.5), "std": (0.5, 0.5, 0.5)}
_HIBOU: dict[str, Any] = {
    "library": "transformers",
    "architecture": "Dinov2WithRegistersModel",
    "filter": "bicubic",
    "mean": (0.7068, 0.5755, 0.7220),
    "std": (0.1950, 0.2316, 0.1816),
    "licence": "Apache-2.0",
    "gated": True,
    "pretraining": "about 1 million private slides",
}

# In order of preference: `coverslip init` proposes the first that the user can reach.
_ENTRIES = (
    Encoder(
        name="uni2-h",
        repo="MahmoodLab/UNI2-h",
        library="timm",
        architecture="vit_giant_patch14_224",
        arguments={"embed_dim": 1536, "depth": 24, "num_heads": 24, "mlp_ratio": 5.33334, "reg_tokens": 8}
        | {"no_embed_class": True, **_SWIGLU},
        dimension=1536,
        gflop=371,
        licence="CC BY-NC-ND 4.0",
        gated=True,
        pretraining="Mass General Brigham slides",
    ),
    Encoder(
        name="virchow2",
        repo="paige-ai/Virchow2",
        library="timm",
        architecture="vit_huge_patch14_224",
        arguments={"mlp_ratio": 5.3375, "reg_tokens": 4, "global_pool": "", **_SWIGLU},
        pooling="cls+mean",
        dimension=2560,
        filter="bicubic",
        gflop=340,
        licence="CC BY-NC-ND 4.0",
        gated=True,
        pretraining="Memorial Sloan Kettering slides",
    ),
    Encoder(
        name="h-optimus-0",
        repo="bioptimus/H-optimus-0",
        library="timm",
        architecture="vit_giant_patch14_reg4_dinov2",
        arguments={"img_size": 224, **_SCALED},
        dimension=1536,
        mean=(0.707223, 0.578729, 0.703617),
        std=(0.211883, 0.230117, 0.177517),
        gflop=608,
        licence="Apache-2.0",
        gated=True,
        pretraining="private slides",
    ),
    Encoder(
        name="prov-gigapath",
        repo="prov-gigapath/prov-gigapath",
        library="timm",
        architecture="vit_giant_patch14_dinov2",
        arguments={"patch_size": 16, "img_size": 224},
        dimension=1536,
        crop=224 / 256,
        filter="bicubic",
        gpu_precision="bfloat16",  # It is reported to overflow in float16.
        gflop=456,
        licence="Apache-2.0 with conditions",
        gated=True,
        pretraining="Providence slides",
    ),
    Encoder(
        name="uni",
        repo="MahmoodLab/UNI",
        library="timm",
        architecture="vit_large_patch16_224",
        arguments=_SCALED,
        dimension=1024,
        gflop=123,
        licence="CC BY-NC-ND 4.0",
        gated=True,
        pretraining="Mass General Brigham and GTEx slides",
    ),
    Encoder(
        name="midnight",
        repo="kaiko-ai/midnight",
        library="transformers",
        architecture="Dinov2Model",
        pooling="cls+mean",
        dimension=3072,
        gflop=598,
        licence="MIT",
        pretraining="TCGA",
        saw_tcga=True,
        **_HALVES,
    ),
    Encoder(name="hibou-l", repo="histai/hibou-L", dimension=1024, gflop=165, **_HIBOU),
    Encoder(
        name="phikon-v2",
        repo="owkin/phikon-v2",
        library="transformers",
        architecture="Dinov2Model",
        dimension=1024,
        gflop=123,
        licence="non-commercial",
        pretraining="TCGA, CPTAC, GTEx and others",
        saw_tcga=True,
    ),
    Encoder(name="hibou-b", repo="histai/hibou-b", dimension=768, gflop=47, **_HIBOU),
    Encoder(
        name="phikon",
        repo="owkin/phikon",
        library="transformers",
        architecture="ViTModel",
        dimension=768,
        licence="non-commercial",
        pretraining="TCGA",
        saw_tcga=True,
    ),
    Encoder(
        name="kaiko",
        repo="1aurent/vit_small_patch16_224.kaiko_ai_towards_large_pathology_fms",
        library="timm",
        architecture="vit_small_patch16_224",
        dimension=384,
        gflop=9,
        licence="non-commercial",
        pretraining="TCGA",
        saw_tcga=True,
        **_HALVES,
    ),
    Encoder(
        name="lunit",
        repo="1aurent/vit_small_patch8_224.lunit_dino",
        library="timm",
        architecture="vit_small_patch8_224",
        dimension=384,
        mean=(0.70322989, 0.53606487, 0.66096631),
        std=(0.21716536, 0.26081574, 0.20723464),
        gflop=45,
        licence="non-commercial",
        pretraining="TCGA and private slides",
        saw_tcga=True,
    ),
    Encoder(
        name="resnet50",
        repo="timm/resnet50.tv_in1k",
        library="timm",
        architecture="resnet50",
        arguments={"num_classes": 1000},
        pooling="layer3",
        dimension=1024,
        gflop=6.6,
        licence="BSD-3-Clause",
        pretraining="ImageNet",
    ),
)
CATALOGUE = {encoder.name: encoder for encoder in _ENTRIES}
DEFAULT_ENCODER = "resnet50"


def catalogued(name: str) -> Encoder | None:
    """The entry with this name or hub id, in any case."""
    return next((entry for entry in _ENTRIES if name.casefold() in (entry.name, entry.repo.casefold())), None)
