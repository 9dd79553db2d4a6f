"""Where `run`, `validate` and `similar` put their results, and how they share one `out`."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from coverslip.errors import InputError, RunError
from coverslip.outcomes.outcome import Target
from coverslip.store.atomic import taking_turns
from coverslip.store.contents import CONTENTS, SlideEntry, listed_slides, write_contents
from coverslip.store.folder_record import RUN, SIMILAR, VALIDATE, FolderRecord, StatedOutcome, write_record
from coverslip.store.layout import Store
from coverslip.store.ledger import Ledger, mark_as_output, withdraw
from coverslip.store.maps import SIMILARITY, maps_path
from coverslip.store.ownership import (
    VIEWER_FILES,
    ResultsFolder,
    claimed,
    holder_of,
    open_ledger,
    require_available,
)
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


def record_of(plan: Plan, command: str, model: str | None = None) -> FolderRecord:
    outcome = StatedOutcome.of(plan.study.outcome.model_dump(), _classes(plan.study, plan.cohort.outcome.target))
    return FolderRecord(command, outcome, model)


def _classes(study: Study, target: Target) -> Sequence[str]:
    return target.outputs if study.outcome.label else ()


def require_room(plan: Plan, command: str) -> FolderRecord | None:
    """Refuse a `run` or a `validate` that could not claim its folders, and return the record of what `out` holds."""
    study = plan.study
    inputs = _inputs(study)
    _require_usable_store(study)
    shared_with = (SIMILAR, VALIDATE) if command == RUN else (SIMILAR,)
    holder = require_available(study.out, record_of(plan, command), inputs, shared_with=shared_with)
    if holder and (holder.command, command) == (VALIDATE, RUN):
        require_available(study.out / VALIDATION, holder, inputs)
    return holder


@contextlib.contextmanager
def claimed_for(plan: Plan, command: str) -> Iterator[ResultsFolder]:
    """Claim the study's `out` for `run` or `validate`."""
    holder = require_room(plan, command)
    if holder and (holder.command, command) == (VALIDATE, RUN):
        _move_validation_down(plan.study.out, holder)
    with claimed(plan.study.out, record_of(plan, command), shared_with=(SIMILAR,)) as folder:
        yield folder


@contextlib.contextmanager
def claimed_for_similar(plan: Plan) -> Iterator[ResultsFolder]:
    """Claim `<out>/similar`, and room in `out` itself for the maps and the list of slides that the viewer reads."""
    study = plan.study
    inputs = _inputs(study)
    record = record_of(plan, SIMILAR)
    _require_usable_store(study)
    holder = require_available(study.out, record, inputs, outputs=VIEWER_FILES, shared_with=(RUN, VALIDATE))
    require_available(study.out / SIMILAR, record, inputs)
    ledger = open_ledger(study.out)
    if holder is None:
        write_record(study.out, FolderRecord(SIMILAR))
    with ledger.reporting_moves(), claimed(study.out / SIMILAR, record) as folder:
        yield folder


def holds_predictions(out: Path) -> bool:
    holder = holder_of(out)
    return holder is not None and holder.command != SIMILAR


def add_slides(out: Path, entries: Sequence[SlideEntry]) -> None:
    """List more slides in a folder of predictions. Those that it lists already keep their patients and layers."""
    with taking_turns(Ledger(out).lock):
        listed = listed_slides(out)
        if added := [entry for entry in entries if entry.name not in listed]:
            write_contents(out, [*listed.values(), *added])


@contextlib.contextmanager
def publishing_study(folder: ResultsFolder, record: FolderRecord) -> Iterator[None]:
    """Publish a run or a validation, and take away what other commands made of the model or slides that it replaces."""
    earlier = holder_of(folder.root)
    earlier_slides = listed_slides(folder.root)
    if record.command == RUN and earlier and earlier.model and earlier.model != record.model:
        _move_validation_aside(folder, earlier.model)
    with folder.publishing(record):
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
    ledger = open_ledger(out)
    heir = open_ledger(out / VALIDATION)
    write_record(heir.root, record)
    if slides := listed_slides(out):
        write_contents(heir.root, slides.values())  # Its paths are relative, so the file itself cannot move.
    ledger.withdraw(out / CONTENTS)
    for name in ("figures", "maps"):
        mark_as_output(heir.root / name)
    folder = ResultsFolder(out, VALIDATE)
    for path in folder.written_files():
        if path.parent.name != SIMILARITY:
            ledger.hand_over(path, heir)
    folder.vacate()


def _move_validation_aside(folder: ResultsFolder, replaced_model: str) -> None:
    """Set aside a validation of the model that a rerun replaces. It cannot be made again, so it is never deleted."""
    validation = ResultsFolder(folder.root / VALIDATION, VALIDATE)
    record = holder_of(validation.root)
    # A validation with no ledger does not name its model. One of another run's model is still true.
    if record and record.command == VALIDATE and record.model in (None, replaced_model):
        open_ledger(validation.root)
        for path in validation.written_files():
            folder.ledger.move_aside(path)
        validation.vacate()
