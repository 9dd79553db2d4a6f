"""Applying a saved model to slides or feature files."""

import contextlib
import logging
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypedDict, Unpack

import numpy as np
import pandas as pd

from coverslip.cohort.clinical import Clinical
from coverslip.cohort.matching import Match
from coverslip.cohort.samples import Samples
from coverslip.evaluation.predictor import BOTH, SLIDES, UNFAMILIAR
from coverslip.evaluation.tables import predictions_table
from coverslip.outcomes.outcome import Arrays
from coverslip.outcomes.survival import SurvivalTarget
from coverslip.store.contents import write_contents
from coverslip.store.folder_record import PREDICT, FolderRecord
from coverslip.store.ownership import require_available
from coverslip.store.results_folder import claimed
from coverslip.study.applying.covariates import with_covariates_of
from coverslip.study.applying.frozen import adapted, frozen_order, with_other_tilings
from coverslip.study.applying.inputs import gather, stated_scale
from coverslip.study.clusters.connection import connected
from coverslip.study.explaining.mapping import Scoring, write_heat_maps
from coverslip.study.extraction.order import Job, Order
from coverslip.study.file.cohort import CohortSection
from coverslip.study.file.sections import ModelsSection, PathomicsSection, Study
from coverslip.study.output import as_run_error, store_of
from coverslip.study.planning.assembly import bags_of, coded, slides_by_sample
from coverslip.study.planning.inventory import Inventory
from coverslip.study.preparation import entries, extract_into, jobs_for
from coverslip.study.record import marks_of
from coverslip.study.results import excluded_table, write_tables
from coverslip.study.saved_model import SavedModel
from coverslip.text import some

logger = logging.getLogger(__name__)

Place = Path | str


class Options(TypedDict, total=False):
    """The keywords of `TrainedModel.predict`."""

    table: Place | None
    patient: str | None
    slide: str | None
    covariate_columns: Mapping[str, str] | None
    slide_mpp: float | None
    overrule_mpp: bool
    store: Place | None
    weights: Mapping[str, Place] | None
    regions: Place | None
    masks: Place | None
    overrides: Place | None
    nuclei: Place | None
    epithelium: Place | None
    cluster: str | None


@dataclass(frozen=True, eq=False, repr=False)
class Predictions:
    """Each table is also in `out` as CSV."""

    out: Path | None
    predictions: pd.DataFrame
    excluded: pd.DataFrame
    curves: pd.DataFrame | None = None
    """For survival: each sample's curve by the `slides` model."""

    @property
    def headline(self) -> pd.DataFrame:
        """The rows of the `slides` model."""
        return self.predictions[self.predictions["model"] == SLIDES].drop(columns="model")

    def __repr__(self) -> str:
        lines = [self.headline.to_string(index=False, max_rows=20, float_format="{:.3f}".format)]
        lines += [f"These are by `{SLIDES}`. The table also has `{BOTH}`."] * (BOTH in set(self.predictions["model"]))
        lines += [f"{len(self.excluded)} excluded, each with its reason."] * bool(len(self.excluded))
        return "\n".join(lines + [f"Predictions: {self.out and self.out / 'predictions.csv'}"] * bool(self.out))

    def _repr_html_(self) -> str:
        return self.headline.to_html(index=False, max_rows=40, float_format="{:.3f}".format)


@dataclass(frozen=True, eq=False, repr=False)
class TrainedModel:
    """Made by `load_model`."""

    saved: SavedModel

    def __repr__(self) -> str:
        saved, target = self.saved, self.saved.predictor.target
        features = ", ".join(saved.about["features"])
        return f"A model of {some(target.outputs)} from {features}, trained on {saved.training['samples']} samples"

    def predict(
        self,
        inputs: Place | Iterable[Place],
        out: Place | None = None,
        *,
        table: Place | None = None,
        patient: str | None = None,
        slide: str | None = None,
        covariate_columns: Mapping[str, str] | None = None,
        slide_mpp: float | None = None,
        overrule_mpp: bool = False,
        store: Place | None = None,
        weights: Mapping[str, Place] | None = None,
        regions: Place | None = None,
        masks: Place | None = None,
        overrides: Place | None = None,
        nuclei: Place | None = None,
        epithelium: Place | None = None,
        cluster: str | None = None,
    ) -> Predictions:
        """Predict for slides or feature files, or folders of them. With no `out`, nothing is kept on disk.

        Each file is its own patient, unless `table` groups them. Its `patient` and `slide` columns are by default named
        as in training, and if it has the covariates, the clinical models predict too. `covariate_columns` gives their
        columns where the names differ. Other options are as in `extract`.
        """
        if out:
            require_available(Path(out), FolderRecord(PREDICT), [Path(table)] if table else [])
        trained, paths = (
            self.saved.about["cohort"],
            [Path(own) for own in ([inputs] if isinstance(inputs, Place) else inputs)],
        )
        clinical = Clinical([Path(table)], [patient] if patient else trained["patient"], {}) if table else None
        slide = slide or (
            trained["slide"] if clinical and trained["slide"] and clinical.has(trained["slide"]) else None
        )
        mpp, overrule_mpp = stated_scale(self.saved, clinical, slide_mpp, overrule_mpp)
        inventory = gather(self.saved, paths, clinical, slide, mpp, overrule_mpp)
        saved, _ = with_covariates_of(self.saved, clinical, inventory.matches, slide, covariate_columns or {})
        with contextlib.nullcontext(out) if out else tempfile.TemporaryDirectory() as folder:
            study = Study.model_construct(
                out=Path(folder).absolute(),
                store=_path(store),
                cohort=CohortSection.model_construct(
                    slides=paths[0] if inventory.slides or inventory.refused else None,
                    slide=slide,
                    regions=_path(regions),
                    masks=_path(masks),
                    overrides=_path(overrides),
                ),
                models=ModelsSection.model_construct(
                    weights={name: Path(own) for name, own in (weights or {}).items()}
                ),
                pathomics=PathomicsSection.model_construct(nuclei=_path(nuclei), epithelium=_path(epithelium)),
            )
            saved, study = adapted(saved, study, dict.fromkeys(inventory.features, Path()))
            with connected(cluster, study.cluster):
                return _predict(saved, study, inventory, clinical, keep=bool(out))


def load_model(folder: Place | TrainedModel) -> TrainedModel:
    """The model that `run` saved. It needs none of its training data."""
    return folder if isinstance(folder, TrainedModel) else TrainedModel(SavedModel.load(Path(folder)))


def predict(
    model: Place | TrainedModel, inputs: Place | Iterable[Place], out: Place | None = None, **options: Unpack[Options]
) -> Predictions:
    """`load_model(model).predict(inputs, out, ...)`."""
    return load_model(model).predict(inputs, out, **options)


def _path(place: Place | None) -> Path | None:
    return Path(place).absolute() if place else None


def _predict(
    saved: SavedModel, study: Study, inventory: Inventory, clinical: Clinical | None, keep: bool
) -> Predictions:
    _samples(saved, study, inventory, clinical)  # Faults of the table are refused before any work.
    order = frozen_order(saved, study)
    if order:
        store_of(study).require_usable()
    with claimed(study.out, PREDICT, partial(require_available, study.out, FolderRecord(PREDICT))) as folder:
        inventory, jobs = _with_extracted_features(saved, study, inventory, order)
        samples, slides = _samples(saved, study, inventory, clinical)
        with as_run_error():
            columns = saved.predictor.predict(samples)
            _caution(saved, inventory, samples, columns[SLIDES])
            tables = {
                "predictions": predictions_table(samples, columns, study.cohort.unit == "slide"),
                "excluded": excluded_table(inventory.excluded),
            } | _curves(saved, study.cohort.unit, samples, columns[SLIDES])
            if keep:
                listed = entries(inventory, samples.patients, slides, jobs)
                with folder.publishing(FolderRecord(PREDICT)):
                    write_tables(study.out, tables)
                    write_contents(study.out, (entry for sample in listed for entry in sample))
                    write_heat_maps(study.out, [Scoring(saved.predictor, samples, listed, columns)])
    return Predictions(study.out if keep else None, **tables)


def _with_extracted_features(
    saved: SavedModel, study: Study, inventory: Inventory, order: Order | None
) -> tuple[Inventory, list[Job]]:
    """Return the inventory with all that the model needs from the slides, and the jobs that made it."""
    inventory = with_other_tilings(saved, study, inventory, {match.key for match in inventory.matches})
    if order is None:
        return inventory, []
    remaining = {match.key for match in inventory.matches}
    return extract_into(inventory, order, jobs_for(order, inventory, remaining))


def _samples(
    saved: SavedModel, study: Study, inventory: Inventory, clinical: Clinical | None
) -> tuple[Samples, list[list[Match]]]:
    slides, by_slide = slides_by_sample(inventory, study.cohort.unit), study.cohort.unit == "slide"
    names, keys = np.array([own[0].name for own in slides]), [own[0].patient for own in slides]
    patients = np.array([clinical.patients[key] for key in keys]) if clinical else names
    listed = (study.cohort.slide, [own[0].listed for own in slides]) if by_slide else (None, [])
    columns = {own.name: clinical.column(own.name, keys, *listed) for own in saved.codings} if clinical else {}
    bags = bags_of(inventory, saved.about["feature_sets"], slides)
    return Samples(
        names if by_slide else patients, patients, patients, coded(saved.codings, columns, len(keys)), bags
    ), slides


def _caution(saved: SavedModel, inventory: Inventory, samples: Samples, columns: Arrays) -> None:
    seen, marks = set(saved.training["seen"]), marks_of(inventory, inventory.matches)
    if known := [match.name for match, own in zip(inventory.matches, marks, strict=True) if seen & set(own.values())]:
        logger.warning(
            "The model may have been trained on %s, in which case these predictions flatter it.", some(known)
        )
    if UNFAMILIAR in columns and columns[UNFAMILIAR].any():
        logger.warning("Unlike the training data, so not to be relied on: %s.", some(samples.ids[columns[UNFAMILIAR]]))


def _curves(saved: SavedModel, unit: str, samples: Samples, columns: Arrays) -> dict[str, pd.DataFrame]:
    target, calibration = saved.predictor.target, saved.predictor.calibrations[SLIDES]
    if not isinstance(target, SurvivalTarget):
        return {}
    times = calibration["times"]
    survival = target.curves(columns["risk"], calibration, times)
    rows = {unit: samples.ids.repeat(len(times)), "time": np.tile(times, len(samples)), "survival": survival.ravel()}
    return {"curves": pd.DataFrame(rows)}
