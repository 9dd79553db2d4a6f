"""A methods paragraph, from the settings that a model was made with."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from coverslip.evaluation.scoring import RESAMPLES, SHARED_TRAINING
from coverslip.learners.learner import DENSENET, PATCHES, PATHOMICS
from coverslip.outcomes.outcome import Target
from coverslip.report.blocks import Section, Table
from coverslip.report.cohort import facts_table

_REFERENCES = {
    "openslide": "Goode A, et al. OpenSlide. J Pathol Inform 2013;4:27.",
    "clam": "Lu MY, et al. Data-efficient and weakly supervised computational pathology. Nat Biomed Eng 2021;5:555.",
    "macenko": "Macenko M, et al. A method for normalizing histology slides for quantitative analysis. ISBI 2009.",
    "stardist": "Schmidt U, et al. Cell detection with star-convex polygons. MICCAI 2018.",
    "abmil": "Ilse M, Tomczak J, Welling M. Attention-based deep multiple instance learning. ICML 2018.",
    "transmil": "Shao Z, et al. TransMIL. NeurIPS 2021.",
    "densenet": "Huang G, et al. Densely connected convolutional networks. CVPR 2017.",
    "harrell": "Harrell FE, et al. Evaluating the yield of medical tests. JAMA 1982;247:2543.",
    "conformal": "Vovk V. Cross-conformal predictors. Ann Math Artif Intell 2015;74:9.",
    "decisions": "Vickers AJ, Elkin EB. Decision curve analysis. Med Decis Making 2006;26:565.",
}
_HEADS = {
    "hotspot": "small tile-scoring networks with soft maximum pooling",
    "moments": "a ridge model of each feature’s mean and SD",
    "prototypes": "a ridge model of the best match to typical tiles",
    "mean": "mean pooling",
    "max": "max pooling",
    "abmil": "attention pooling <abmil>",
    "transmil": "TransMIL <transmil>",
}
_SCORING = {
    "survival": "Survival curves used Breslow’s estimate, and risk groups were cut at the training median. "
    "Discrimination was measured by Harrell’s c-index <harrell>",
    "classes": "Probabilities were calibrated by a temperature and intercepts; the predicted class was the one whose "
    "probability most exceeded its frequency; and prediction sets were conformal within each class, from inner "
    "held-out scores <conformal>. Discrimination was measured by the mean one-versus-rest AUC",
}


def methods_section(about: Mapping[str, Any], target: Target, design: str, guided: bool) -> Section:
    """`design` is the sentence that says how the models were validated."""
    text = " ".join([*_images(about), *_models(about, guided), design, *_statistics(about, target)])
    cited = sorted((key for key in _REFERENCES if f"<{key}>" in text), key=lambda key: text.index(f"<{key}>"))
    for number, key in enumerate(cited, 1):
        text = text.replace(f"<{key}>", f"[{number}]")
    references = pd.DataFrame([(number, _REFERENCES[key]) for number, key in enumerate(cited, 1)], columns=["", ""])
    settings = facts_table("Every effective setting, and the versions used", dict(_flattened(about)), folded=True)
    return Section("Methods", [text, Table("", references, "Cite each encoder as its own page asks."), settings])


def _images(about: Mapping[str, Any]) -> Iterator[str]:
    tiles, cohort, cells = about["tiles"], about["cohort"], about["pathomics"]
    extracted = [name for name in about["features"] if name not in cohort["features"]]
    if ready := [
        f"{name} ({own['width']} dimensions)" for name, own in about["features"].items() if name not in extracted
    ]:
        yield f"Tile features were supplied ready-made: {_listed(ready)}."
    if not extracted:
        return
    rule = "CLAM’s rule <clam>" if tiles["tissue"] == "clam" else "its colour against each slide’s own glass"
    masked = ", and pen, blur, bubbles, folds and coverslip edges were masked" * tiles["quality_control"]
    found = "taken from supplied masks" if cohort["masks"] else f"found by {rule}{masked}"
    yield f"Slides were read with tifffile or OpenSlide <openslide>, without colour management. Tissue was {found}."
    if not cohort["masks"] and (choice := tiles.get("fat_and_holes", "auto")) != "auto":
        yield f"Fat and holes were {'counted as tissue' if choice == 'keep' else 'left out'}."
    if cohort.get("overrides"):
        yield "For some slides, supplied outlines or masks replaced that decision."
    if cohort["regions"]:
        yield "Only tissue within annotated regions was used."
    if encoders := [name for name in extracted if name not in (PATHOMICS, PATCHES)]:
        stain = " were Macenko-normalised <macenko> and" * tiles["normalise_stain"]
        size = f"{tiles['size']} pixels at {tiles['mpp']:g} µm per pixel"
        yield f"Tiles of {size}{stain} were embedded by {_listed(encoders)}."
    if PATHOMICS in extracted:
        source = (
            "supplied" if cells["nuclei"] else f"outlined as star-convex polygons <stardist> (model: {cells['model']})"
        )
        kept = "epithelial nuclei" if cells["cell_filter"] else "all nuclei"
        yield (
            f"Nuclei were {source}, and {about['features'][PATHOMICS]['width']:,} features of the shape, texture and "
            f"arrangement of {kept} were measured on 512 µm tiles."
        )


def _models(about: Mapping[str, Any], guided: bool) -> Iterator[str]:
    if set(about["features"]) - {PATHOMICS, PATCHES}:
        heads = _listed([_HEADS.get(head, head) for head in about["heads"]])
        yield f"Each {about['cohort']['unit']}’s tiles were modelled by {heads}."
    if PATHOMICS in about["features"]:
        yield (
            "Ten nuclear features for each class were selected, with a classifier, by repeated 3-fold cross-validation."
            if about["models"]["handcrafted"]
            else "The nuclear features were averaged and modelled by ridge regression."
        )
    if about["models"][DENSENET]:
        yield "A DenseNet <densenet> was trained on patches, whose scores were averaged."
    yield "The image models were fused with weights learned from inner cross-validation."
    if covariates := about["cohort"]["covariates"]:
        if guided:
            yield (
                "In training, the small image models were also pulled towards a clinical model of the same training "
                "patients. They predict from the images alone."
            )
        yield (
            f"The clinical model was a ridge regression on {_listed(covariates)}, with missing values replaced by the "
            "training mean. The primary comparison was of that model with and without the image score."
        )


def _statistics(about: Mapping[str, Any], target: Target) -> Iterator[str]:
    yield (
        f"All scaling, selection, stopping and calibration used training patients only. {_SCORING[target.kind]}, and "
        f"usefulness by decision curves <decisions>. Each 95% interval was the widest of those from {RESAMPLES:,} "
        "bootstrap resamples of patients, from resamples of any stated hospitals, and by Wilson’s method. Intervals "
        f"over folds were widened by a factor of {SHARED_TRAINING}, since folds share training patients."
    )
    versions = dict(about["versions"])
    yield (
        f"The models were made by Coverslip {versions.pop('coverslip', '')} with seed {about['seed']} "
        f"({', '.join(f'{name} {version}' for name, version in versions.items())})."
    )


def _listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def _flattened(values: Mapping[str, Any], prefix: str = "", depth: int = 1) -> Iterator[tuple[str, str]]:
    for key, value in values.items():
        if isinstance(value, dict) and depth:
            yield from _flattened(value, f"{prefix}{key}.", depth - 1)
        else:
            yield prefix + key, json.dumps(value, ensure_ascii=False, default=str)
