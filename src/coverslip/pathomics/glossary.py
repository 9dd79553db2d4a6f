"""Thirty features that a pathologist would recognise, with everyday words for more and less of each."""

import re
from functools import cache
from typing import NamedTuple

import numpy as np

from coverslip.pathomics.arrangement import arrangement, arrangement_terms
from coverslip.pathomics.catalogue import as_features, describe_tile, dictionary
from coverslip.pathomics.tile import Tile
from coverslip.pathomics.vocabulary import Feature

_FAMILIES = ("shape", "nuclear_texture", "cytoplasm_texture", "density")
_ARRANGEMENT = "arrangement"

# By topic: the feature, its label, and what a tile has if its value is higher or lower.
_WORDS = {
    "Size": [
        ("shape.area.mean", "Nuclear area", "{larger|smaller} nuclei"),
        ("shape.major_axis.mean", "Nuclear length", "{longer|shorter} nuclei"),
        ("shape.area.sd", "Variation in nuclear area", "{more|less} varied nuclear sizes"),
    ],
    "Shape": [
        ("shape.eccentricity.mean", "Elongation", "{more|less} elongated nuclei"),
        ("shape.circularity.mean", "Roundness", "{rounder|less round} nuclei"),
        ("shape.circularity.sd", "Variation in roundness", "{more|less} varied nuclear shapes"),
        ("shape.solidity.mean", "Convexity", "{less|more} indented nuclei"),
        ("shape.elliptical_deviation.mean", "Irregular outline", "{more|less} irregular nuclear outlines"),
    ],
    "Staining": [
        ("shape.intensity.mean", "Nuclear pallor", "{paler|darker} nuclei"),
        ("shape.intensity.sd", "Variation in pallor", "{more|less} varied nuclear staining"),
        ("shape.outer_intensity.mean", "Pallor around nuclei", "{paler|darker} surroundings of nuclei"),
        ("shape.saliency.mean", "Faint nuclear edge", "{fainter|sharper} nuclear edges"),
    ],
    "Texture": [
        ("shape.intensity_sd.mean", "Uneven chromatin", "{less|more} even chromatin"),
        ("nuclear_texture.contrast.mean", "Chromatin contrast", "{more|less} speckled chromatin"),
        ("nuclear_texture.entropy.mean", "Chromatin entropy", "{more|less} disordered chromatin"),
        ("nuclear_texture.correlation.mean", "Chromatin coarseness", "{coarser|finer} chromatin"),
        ("nuclear_texture.entropy.sd", "Variation in chromatin", "{more|less} varied chromatin patterns"),
        ("cytoplasm_texture.contrast.mean", "Cytoplasm contrast", "{more|less} speckled cytoplasm"),
        ("cytoplasm_texture.entropy.mean", "Cytoplasm entropy", "{more|less} disordered cytoplasm"),
    ],
    "Arrangement": [
        ("arrangement.tree_edge.mean", "Spacing of nuclei", "{more|less} widely spaced nuclei"),
        ("arrangement.tree_edge.disorder", "Uneven spacing", "{less|more} evenly spaced nuclei"),
        ("arrangement.delaunay_area.disorder", "Gaps among nuclei", "{more|fewer} gaps among nuclei"),
        ("arrangement.within_12p5um.mean", "Crowding", "{more|less} crowded nuclei"),
    ],
    "Cells": [
        ("density.nuclei", "Nuclei per mm²", "{more|fewer} nuclei"),
        ("density.epithelial", "Epithelial cells per mm²", "{more|fewer} epithelial cells"),
        ("density.lymphocyte", "Lymphocytes per mm²", "{more|fewer} lymphocytes"),
        ("density.stromal", "Stromal cells per mm²", "{more|fewer} stromal cells"),
        ("density.epithelial_share", "Epithelial share", "a {higher|lower} share of epithelial cells"),
        ("density.lymphocyte_share", "Lymphocyte share", "a {higher|lower} share of lymphocytes"),
        ("density.stromal_share", "Stromal share", "a {higher|lower} share of stromal cells"),
    ],
}


class Word(NamedTuple):
    feature: str
    topic: str
    label: str
    meaning: str
    more: str
    """What a tile has if its value is higher, such as "larger nuclei"."""
    less: str


@cache
def glossary() -> list[Word]:
    """In the order of `in_words`."""
    meanings = {feature.name: feature.meaning for feature in _measured()}
    return [
        Word(name, topic, label, meanings[name], *(re.sub(r"{(.*)\|(.*)}", side, phrase) for side in (r"\1", r"\2")))
        for topic, words in _WORDS.items()
        for name, label, phrase in words
    ]


def in_words(tile: Tile) -> np.ndarray:
    """One float32 per word of the glossary; NaN where it is undefined."""
    with np.errstate(all="ignore"):
        return as_features([describe_tile(tile, _FAMILIES), arrangement(tile.centres, tile.tissue_mm2)])[_columns()]


def _measured() -> list[Feature]:
    own = arrangement_terms(_ARRANGEMENT, "nuclei")
    return dictionary(_FAMILIES) + [Feature(name, _ARRANGEMENT, text[0].upper() + text[1:]) for name, text in own]


@cache
def _columns() -> list[int]:
    names = [feature.name for feature in _measured()]
    return [names.index(word.feature) for word in glossary()]
