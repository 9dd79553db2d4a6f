"""Where `run`, `validate` and `similar` put their results, and how they share one `out`."""

import contextlib
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from coverslip.errors import InputError, RunError
from coverslip.outcomes.outcome import Target
from coverslip.store.atomic import taking_turns
from coverslip.store.contents import CONTENTS, SlideEntry, listed_slides, write_contents
from coverslip.store.folder_record import (
    AROUND_SIMILAR,
    RUN,
    SIMILAR,
    VALIDATE,
    FolderRecord,
    StatedOutcome,
    read_record,
    write_record,
)
from coverslip.store.layout import Store
from coverslip.store.ledger import Ledger, mark_as_output, withdraw
from coverslip.store.maps import SIMILARITY, maps_path
from coverslip.store.ownership import holder_of, open_ledger, require_available
from coverslip.store.results_folder import ResultsFolder, claimed
from coverslip.study.file.sections import Study
from coverslip.study.planning.plan import Plan, to_extract

VALIDATION = "validation"
"""The subfolder for a validation's results, where `out` holds a run's."""


@contextlib.contextmanager
def as_run_error() -> Iterator[None]:
    """Once work has begun, no fault is a refusal."""
    try:
        yield
    except (InputError, OSError) as error:
        raise RunError(f"{error}\nFinished work is kept, so running again resumes.") from error


def store_of(study: Study) -> Store:
    return Store(study.store or study.out / "store")


def placed_for_validation(study: Study) -> Study:
    """Return the study with the `out` of its validation, which is a subfolder if `out` holds a run."""
    holder = holder_of(study.out)
    if holder and holder.command == RUN:
        return study.model_copy(update={"out": study.out / VALIDATION, "store": store_of(study).root})
    return study


def _record_of(plan: Plan, command: str, model: str | None = None) -> FolderRecord:
    outcome = StatedOutcome.of(plan.study.outcome.model_dump(), _classes(plan.study, plan.cohort.outcome.target))
    return FolderRecord(command, outcome, model)


def _classes(study: Study, target: Target) -> Sequence[str]:
    return target.outputs if study.outcome.label else ()


def require_room(plan: Plan, command: str) -> FolderRecord | None:
    """Refuse a `run` or a `validate` that could not claim its folders, and return the record of what `out` holds."""
    study = plan.study
    inputs = _inputs(study)
    _require_usable_store(study)
    shared_with = (AROUND_SIMILAR, VALIDATE) if command == RUN else (AROUND_SIMILAR,)
    holder = require_available(study.out, _record_of(plan, command), inputs, shared_with=shared_with)
    if holder and (holder.command, command) == (VALIDATE, RUN):
        require_available(study.out / VALIDATION, holder, inputs)
    return holder


def claimed_for(plan: Plan, command: str) -> contextlib.AbstractContextManager[ResultsFolder]:
    """Claim the study's `out` for `run` or `validate`."""
    out = plan.study.out
    return claimed(out, command, partial(require_room, plan, command), partial(_move_validation_down, out))


@contextlib.contextmanager
def claimed_for_similar(plan: Plan) -> Iterator[ResultsFolder]:
    """Claim `<out>/similar`, and room in `out` itself for the maps and the list of slides that the viewer reads."""
    study = plan.study
    inputs = _inputs(study)
    _require_usable_store(study)
    holder = require_available(study.out, FolderRecord(AROUND_SIMILAR), inputs, shared_with=(RUN, VALIDATE))
    require_subfolder = partial(require_available, study.out / SIMILAR, FolderRecord(SIMILAR), inputs)
    require_subfolder()
    ledger = open_ledger(study.out)
    if holder is None:
        write_record(study.out, FolderRecord(AROUND_SIMILAR))
    with ledger.reporting_moves(), claimed(study.out / SIMILAR, SIMILAR, require_subfolder) as folder:
        yield folder


def holds_predictions(out: Path) -> bool:
    holder = holder_of(out)
    return holder is not None and holder.command != AROUND_SIMILAR


def add_slides(out: Path, entries: Sequence[SlideEntry]) -> None:
    """List more slides in a folder of predictions. Those that it lists already keep their patients and layers."""
    with taking_turns(Ledger(out).lock):
        listed = listed_slides(out)
        if added := [entry for entry in entries if entry.name not in listed]:
            write_contents(out, [*listed.values(), *added])


@contextlib.contextmanager
def publishing_study(folder: ResultsFolder, plan: Plan, model: str) -> Iterator[None]:
    """Publish a run or a validation of the `model` with that checksum, and clear away what that outdates.

    Earlier results that answer another question are moved aside: those of a cohort with none of these patients, and a
    validation of another model.
    """
    earlier = read_record(folder.root)
    earlier_slides = listed_slides(folder.root)
    replaced_model = earlier.model if earlier and earlier.model != model else None
    if replaced_model and folder.command == RUN:
        _move_validation_aside(folder, replaced_model)
    earlier_patients = {entry.patient for entry in earlier_slides.values()}
    is_another_cohort = bool(earlier_patients) and earlier_patients.isdisjoint(plan.cohort.samples.patients.tolist())
    is_another_validation = folder.command == VALIDATE and replaced_model is not None
    record = _record_of(plan, folder.command, model)
    with folder.publishing(record, keep_earlier=is_another_cohort or is_another_validation):
        yield
        for name, entry in listed_slides(folder.root).items():
            if name in earlier_slides and entry.replaces(earlier_slides[name]):
                withdraw(maps_path(folder.root, SIMILARITY, name))


def _inputs(study: Study) -> list[Path]:
    """Return the files and folders that the study reads, where a user might have put them among its results."""
    cohort = study.cohort
    folders = [cohort.slides, cohort.regions, cohort.masks, cohort.overrides, *cohort.features.values()]
    folders += [study.pathomics.nuclei, study.pathomics.epithelium, study.pairs.regions, study.validation.splits]
    return [*cohort.table, *filter(None, folders)]


def _require_usable_store(study: Study) -> None:
    if to_extract(study):
        store_of(study).require_usable(_inputs(study))


def _move_validation_down(out: Path, record: FolderRecord) -> None:
    """Move a validation to where it would have gone had a run come first."""
    if record.command != VALIDATE:
        return
    ledger = Ledger(out)
    heir = open_ledger(out / VALIDATION)
    write_record(heir.root, record)
    if slides := listed_slides(out):
        write_contents(heir.root, slides.values())  # Its paths are relative, so the file itself cannot move.
    ledger.withdraw(out / CONTENTS)
    for name in ("figures", "maps"):
        mark_as_output(heir.root / name)
    for path in ResultsFolder(out, VALIDATE).written_files():
        if path.parent.name != SIMILARITY:
            ledger.hand_over(path, heir)


def _move_validation_aside(folder: ResultsFolder, replaced_model: str) -> None:
    """Set aside a validation of the model that a rerun replaces. It cannot be made again, so it is kept."""
    validation = ResultsFolder(folder.root / VALIDATION, VALIDATE)
    record = holder_of(validation.root)
    # A validation with no ledger does not name its model. One of another run's model is still true.
    if record and record.command == VALIDATE and record.model in (None, replaced_model):
        open_ledger(validation.root)
        for path in validation.written_files():
            folder.ledger.move_aside(path)
        validation.remove_if_empty()
