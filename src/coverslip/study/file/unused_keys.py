"""The keys that would do nothing in a study, because it has no model that reads them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from coverslip.encoders.catalogue import DEFAULT_ENCODER, catalogued
from coverslip.learners.densenet.settings import DenseNetSettings
from coverslip.learners.handcrafted.settings import HandcraftedSettings
from coverslip.learners.learner import PAPER_HEADS
from coverslip.learners.mil.settings import MilSettings
from coverslip.study.file.presets import PRESETS
from coverslip.study.file.sections import PathomicsSection, Study, TilesSection

Key = tuple[str, str]
"""A section, and the name of a key in it."""

# Turning off a step that does not happen gives just what was asked for.
_SWITCHES = ("guided", "handcrafted", "cell_filter", "representative_tiles", "quality_control", "normalise_stain")


@dataclass(frozen=True)
class _Need:
    """Something that a study must have, for some of its keys to take effect."""

    section: str
    names: Iterable[str]
    is_met: bool
    explanation: str
    """The cause and the remedy, to follow "does nothing:"."""


def unused_keys(study: Study) -> dict[Key, str]:
    """Return every key that would do nothing in this study, set or not, with the cause and the remedy."""
    explanations: dict[Key, str] = {}
    for need in _needs(study):
        if not need.is_met:
            for name in need.names:
                explanations.setdefault((need.section, name), need.explanation)
    return explanations


def ignored_key_cautions(study: Study) -> list[str]:
    """Return a caution for each key that the user set and the study ignores, with the cause and the remedy."""
    unused = unused_keys(study)
    ignored = {key: reason for key, reason in unused.items() if _is_typed(study, key) and not _turns_off(study, key)}
    weights = study.models.weights
    encoders = _extracted_encoders(study)
    # A list of folders may hold more encoders than one study uses.
    if weights and encoders and not set(weights) & set(encoders):
        ignored["models", "weights"] = (
            f"it names no encoder of this study, which uses {', '.join(encoders)}. "
            "Remove it, or write the same names in it and in `encoders`."
        )
    return [f"`{name}` under [{section}] does nothing: {reason}" for (section, name), reason in ignored.items()]


def _is_typed(study: Study, key: Key) -> bool:
    """Return whether the value of a key comes from the file, and not from a default or the preset."""
    section, name = key
    settings = getattr(study, section)
    preset = PRESETS.get(str(study.preset), {}).get(section, {})
    is_from_preset = name in preset and preset[name] == getattr(settings, name)
    return name in settings.model_fields_set and not is_from_preset


def _turns_off(study: Study, key: Key) -> bool:
    section, name = key
    return name in _SWITCHES and not getattr(getattr(study, section), name)


def _extracted_encoders(study: Study) -> list[str]:
    if not study.cohort.slides:
        return []
    stated = [DEFAULT_ENCODER] if study.models.encoders is None else study.models.encoders
    members = [member.strip() for name in stated for member in name.split("+")]
    extracted = [member for member in members if member not in study.cohort.features]
    return list(dict.fromkeys(entry.name if (entry := catalogued(name)) else name for name in extracted))


def _needs(study: Study) -> Iterator[_Need]:
    """Yield the needs of each section, the most basic first."""
    has_pathomics = bool(study.cohort.slides) if study.models.pathomics is None else study.models.pathomics
    yield from _needs_of_models(study, has_pathomics)
    yield from _needs_of_training(study, has_pathomics)
    yield from _needs_of_tiles(study, has_pathomics)
    yield from _needs_of_pathomics(study, has_pathomics)


def _needs_of_models(study: Study, has_pathomics: bool) -> Iterator[_Need]:
    models = study.models
    yield _Need(
        "models",
        ["heads"],
        models.encoders != [],
        "heads learn from encoders, and this study has none. Remove it, or name `encoders` under [models].",
    )
    yield _Need(
        "models",
        ["weights"],
        bool(_extracted_encoders(study)),
        "this study runs no encoder on slides. Remove it.",
    )
    yield _Need(
        "models",
        ["handcrafted"],
        has_pathomics,
        "that model needs pathomics. Remove it, or set `pathomics = true` under [models], with `slides`.",
    )
    yield _Need(
        "handcrafted",
        HandcraftedSettings.model_fields,
        has_pathomics and models.handcrafted,
        "this study has no handcrafted model. Remove it or, to classify slides with that model, set "
        "`handcrafted = true` and `pathomics = true` under [models].",
    )
    yield _Need(
        "densenet",
        DenseNetSettings.model_fields,
        models.densenet,
        "this study has no DenseNet. Remove it, or set `densenet = true` under [models], with `slides`.",
    )


def _needs_of_training(study: Study, has_pathomics: bool) -> Iterator[_Need]:
    models = study.models
    has_encoders = models.encoders != []
    has_paper_head = has_encoders and any(head in PAPER_HEADS for head in models.heads or ())
    has_recipe_head = has_encoders and (not models.heads or any(head not in PAPER_HEADS for head in models.heads))
    elsewhere = " The DenseNet has its own keys, under [densenet]." if models.densenet else ""
    yield _Need(
        "training",
        MilSettings.model_fields,
        has_paper_head,
        f"only the heads {', '.join(PAPER_HEADS)} read it, and this study has none of them. "
        f"Remove it, or name one in `heads` under [models].{elsewhere}",
    )
    yield _Need(
        "training",
        ["patience", "earliest_stop"],
        study.training.early_stopping,
        "`early_stopping` is false. Remove one of the two.",
    )
    yield _Need(
        "training",
        ["guided"],
        has_recipe_head or (has_pathomics and not models.handcrafted),
        "it steadies the default recipe and ridge on pathomics, and this study has neither. Remove it.",
    )
    yield _Need(
        "training",
        ["guided"],
        bool(study.cohort.covariates),
        "this study has no covariates to be guided by. Remove it, or name `covariates` under [cohort].",
    )


def _needs_of_tiles(study: Study, has_pathomics: bool) -> Iterator[_Need]:
    extracts_embeddings = bool(_extracted_encoders(study))
    yield _Need(
        "tiles",
        TilesSection.model_fields,
        extracts_embeddings or has_pathomics or study.models.densenet,
        "this study extracts nothing from slides, and ready-made features keep their own tiles. Remove it.",
    )
    yield _Need(
        "tiles",
        ["mpp", "size", "min_cover", "normalise_stain"],
        extracts_embeddings,
        "it describes the tiles of encoders, and this study runs none on slides. "
        "Remove it, or name `encoders` under [models].",
    )
    yield _Need(
        "tiles",
        ["min_cover"],
        study.tiles.tissue != "clam",
        'CLAM has its own rule for tiles. Remove it, or set `tissue = "auto"` under [tiles].',
    )
    yield _Need(
        "tiles",
        ["quality_control", "fat_and_holes"],
        not study.cohort.masks,
        "`masks` under [cohort] replace tissue finding and quality control. Remove one of the two.",
    )


def _needs_of_pathomics(study: Study, has_pathomics: bool) -> Iterator[_Need]:
    yield _Need(
        "pathomics",
        PathomicsSection.model_fields,
        has_pathomics,
        "this study has no pathomics. Remove it, or set `pathomics = true` under [models], with `slides`.",
    )
    yield _Need(
        "pathomics",
        ["model"],
        not study.pathomics.nuclei,
        "`nuclei` supplies the nuclei in place of a model. Remove one of the two.",
    )
    yield _Need(
        "pathomics",
        ["epithelium"],
        study.pathomics.cell_filter,
        "only the cell filter reads it. Remove it, or set `cell_filter = true` under [pathomics].",
    )
