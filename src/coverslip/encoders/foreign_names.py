"""The names that other tools give to encoders, in their feature files and folders.

They are kept apart from the catalogue. A name here says which weights made some features, and not that Coverslip
would make the same features from them: the tools differ in tiling and in pooling.
"""

import re
from collections.abc import Iterable

from coverslip.encoders.catalogue import CATALOGUE, catalogued

_CATALOGUED = {
    "uni-v1": "uni",
    "mahmood-uni": "uni",
    "uni-v2": "uni2-h",
    "uni2": "uni2-h",
    "mahmood-uni2": "uni2-h",
    "gigapath": "prov-gigapath",
    "hoptimus0": "h-optimus-0",
    "phikonv2": "phikon-v2",
    "midnight12k": "midnight",
    "kaiko-vits16": "kaiko",
    "lunit-vits8": "lunit",
}
"""TRIDENT's and STAMP's names of catalogued encoders, where they differ by more than an underscore."""

_OTHERS_THAT_SAW_TCGA = (
    *("ctranspath", "chief-ctranspath", "retccl", "gpfm", "h0-mini", "hipt", "mstar", "musk", "openmidnight"),
    *("kaiko-vits8", "kaiko-vitb8", "kaiko-vitb16", "kaiko-vitl14"),
    *("chief", "cobra", "eagle", "threads"),  # These encode whole slides.
)
"""Encoders outside the catalogue whose pretraining included slides of TCGA."""

_KNOWN = {name: name for name in (*CATALOGUE, *_OTHERS_THAT_SAW_TCGA)} | _CATALOGUED
_LONGEST_FIRST = sorted(_KNOWN, key=len, reverse=True)


def encoder_behind(name: str) -> str | None:
    """Return the usual name of the encoder that `name` stands for, or None if it is not known.

    The tools add to a name, as in TRIDENT's folder `features_phikon_v2` and STAMP 1's
    `STAMP-extract-1.1.1_xiyuewang-ctranspath-7c998680`, so a known name counts wherever it stands as whole words.
    """
    if entry := catalogued(name):
        return entry.name
    words = "-".join(["", *re.findall(r"[a-z0-9]+", name.casefold()), ""])
    return next((_KNOWN[known] for known in _LONGEST_FIRST if f"-{known}-" in words), None)


def pretrained_on_tcga(names: Iterable[str]) -> list[str]:
    """Return the usual names of the encoders behind `names` that were pretrained on TCGA, each once."""
    encoders = {encoder for name in set(names) if (encoder := encoder_behind(name))}
    return sorted(name for name in encoders if name in _OTHERS_THAT_SAW_TCGA or CATALOGUE[name].saw_tcga)
