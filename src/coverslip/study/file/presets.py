"""The settings that stand for a paper."""

from typing import Any

from coverslip.learners.learner import PAPER_HEADS

_SINGLE = ["resnet50", "uni", "hibou-b"]
_JOINED = ["resnet50+uni", "uni+hibou-b", "resnet50+hibou-b", "resnet50+uni+hibou-b"]

PRESETS: dict[str, dict[str, dict[str, Any]]] = {
    "survival-paper": {
        "models": {"encoders": _SINGLE + _JOINED, "heads": list(PAPER_HEADS), "pathomics": False},
        "tiles": {"mpp": 1.0, "size": 256, "tissue": "clam", "quality_control": False},
    },
    "origin-paper": {
        "cohort": {"unit": "slide"},
        "models": {"encoders": [], "pathomics": True, "handcrafted": True, "densenet": True},
        "pathomics": {"cell_filter": True, "representative_tiles": True},
        "handcrafted": {"repeats": 100},
    },
}
