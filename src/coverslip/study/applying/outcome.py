"""Whether another study's outcome is the one that a saved model predicts."""

import dataclasses
import re

from coverslip.cohort.clinical import Clinical
from coverslip.cohort.column_names import words
from coverslip.cohort.endpoints import OVERALL, Endpoint, endpoint_in, endpoint_of_events
from coverslip.cohort.follow_up import time_unit_in
from coverslip.cohort.values import canonical
from coverslip.errors import InputError
from coverslip.outcomes.classes import ClassTarget
from coverslip.outcomes.survival import SurvivalTarget
from coverslip.study.file.outcome import OutcomeSection
from coverslip.study.saved_model import SavedModel

# With no other word to go by, "survival" means that the event is a death.
_SOME_SURVIVAL = Endpoint(OVERALL, True, r"\bsurv", is_vague=True)


def require_same_outcome(saved: SavedModel, stated: OutcomeSection, clinical: Clinical) -> list[str]:
    """Refuse an outcome that is not the model's, and return cautions where the columns' names leave that open."""
    target = saved.predictor.target
    if isinstance(target, ClassTarget) != bool(stated.label):
        raise InputError(f"The model predicts {target.kind}, and [outcome] does not. Name a study with that outcome.")
    trained = _trained_outcome(saved)
    if isinstance(target, ClassTarget):
        return _compare_labels(trained.label or "", stated.label or "", target, clinical)
    return _compare_endpoints(trained, stated)


def with_true_time_unit(saved: SavedModel) -> SavedModel:
    """Return the model with the unit that its training times were in, where it records a misreading of their name."""
    trained = _trained_outcome(saved)
    target = saved.predictor.target
    unit = trained.time_unit or time_unit_in(trained.time)
    if not isinstance(target, SurvivalTarget) or not unit or unit == target.unit:
        return saved
    predictor = dataclasses.replace(saved.predictor, target=dataclasses.replace(target, unit=unit))
    return dataclasses.replace(saved, predictor=predictor)


def _trained_outcome(saved: SavedModel) -> OutcomeSection:
    """Return the model's `[outcome]`. It records every key, which is more than a study file may state together."""
    recorded = saved.about["outcome"]
    defaults = {name: field.default for name, field in OutcomeSection.model_fields.items()}
    return OutcomeSection(**{name: value for name, value in recorded.items() if value != defaults.get(name, value)})


def _endpoint(outcome: OutcomeSection) -> Endpoint | None:
    """Return the endpoint that the event's column names, or the time's where that is more exact."""
    time = outcome.time or outcome.end_date
    clues = [endpoint_of_events(outcome.event, outcome.event_value), endpoint_in(time)]
    endpoint = min(filter(None, clues), key=lambda clue: clue.is_vague, default=None)
    if not endpoint and re.search(_SOME_SURVIVAL.pattern, words(f"{time} {outcome.event}")):
        return _SOME_SURVIVAL
    return endpoint


def _columns(outcome: OutcomeSection) -> str:
    return f"{outcome.time or outcome.end_date}, with an event where {outcome.event_rule}"


def _compare_endpoints(trained: OutcomeSection, stated: OutcomeSection) -> list[str]:
    predicted = _endpoint(trained)
    offered = _endpoint(stated)
    if predicted and offered and predicted.differs_from(offered):
        raise InputError(
            f"The model predicts {predicted.name} ({_columns(trained)}), but [outcome] is {offered.name} "
            f"({_columns(stated)}). Name this cohort's columns for {predicted.name}. If those are the ones, rename "
            "them in the table to say so."
        )
    if _columns(trained) == _columns(stated) or (predicted and offered and predicted.name == offered.name):
        return []
    return [
        f"The model was trained on {_columns(trained)}, and is scored on {_columns(stated)}. "
        "The names do not show that these are one endpoint, so check that they are."
    ]


def _labels_of_patients(clinical: Clinical, name: str) -> set[tuple[str, str]]:
    return {(patient, canonical(cell)) for patient, cell, _ in clinical.listed(name)}


def _compare_labels(trained: str, label: str, target: ClassTarget, clinical: Clinical) -> list[str]:
    if set(words(trained).split()) <= set(words(label).split()):
        return []
    if clinical.has(trained):
        trained_labels = _labels_of_patients(clinical, trained)
        labels = _labels_of_patients(clinical, label)
        holds_classes = {canonical(name) for name in target.classes} <= {value for _, value in trained_labels}
        if holds_classes and not labels <= trained_labels:
            raise InputError(
                f"The model predicts {trained!r}, which this table has too, but `label` is {label!r}, which differs "
                f'from it. Set `label = "{trained}"` under [outcome], or rename {trained!r} if it is something else.'
            )
    return [f"The model was trained on {trained!r}, and is scored on {label!r}. Check that these mean the same."]
