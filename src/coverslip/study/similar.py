"""Each sample's most similar cases, and where each primary resembles its metastasis."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from coverslip.cohort.files import ANNOTATION_SUFFIXES, find_named
from coverslip.errors import InputError, RunError
from coverslip.report.blocks import Section
from coverslip.report.similarity import similar_sections
from coverslip.store.atomic import sweep
from coverslip.store.contents import write_contents
from coverslip.store.table_writer import write_csv
from coverslip.study.extraction.order import Job
from coverslip.study.pair_maps import map_pairs
from coverslip.study.pair_results import mapped_pair, pair_tables, write_pairs
from coverslip.study.pairing import Pair, compared_features, find_pairs
from coverslip.study.plan import Plan, plan_study
from coverslip.study.preparation import entries, prepare
from coverslip.study.similar_cases import similar_cases

_PAIRS_PRINTED = 10


@dataclass(frozen=True, eq=False)
class Similar:
    """What `similar` wrote to `folder`. Each table is also there as CSV."""

    folder: Path
    answer: list[str]
    sections: list[Section] = dataclasses.field(repr=False)
    cases: pd.DataFrame
    pairs: pd.DataFrame
    regions: pd.DataFrame
    closest: pd.DataFrame
    features: pd.DataFrame
    excluded: pd.DataFrame

    def __str__(self) -> str:
        return "\n".join([*self.answer, f"Results: {self.folder}"])


def similar(study: Path | str) -> Similar:
    """Find each sample's most similar cases, and map each pair of `[pairs]`. No model is trained or needed.

    Raises `InputError` if it is refused before any work, and `RunError` if it fails.
    """
    plan = plan_study(study, scan=True, folds=False)
    features, pairs, stated = compared_features(plan.study), find_pairs(plan), plan.study.pairs
    regions = find_named(stated.regions, ANNOTATION_SUFFIXES) if stated.regions else {}
    folder = plan.study.out / "similar"
    try:
        (folder / "work").mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder} cannot be written ({error.strerror}). Set `out` to another folder.") from error
    sweep(folder)
    plan, jobs = prepare(plan)
    try:
        return _compare(plan, jobs, pairs, features, regions, folder)
    except (InputError, OSError) as error:
        raise RunError(f"{error}\nFinished work is kept, so running again resumes.") from error


def _compare(
    plan: Plan, jobs: list[Job], pairs: list[Pair], features: str, regions: dict[str, Path], folder: Path
) -> Similar:
    cases = similar_cases(plan, features, folder / "work")
    found, lost = map_pairs(plan, jobs, pairs, features, regions, folder / "work")
    mapped = [mapped_pair(pair, own, features) for pair, own in found.items()]
    excluded = pd.DataFrame(map(dataclasses.astuple, lost + plan.cohort.excluded), columns=["kind", "id", "reason"])
    tables = {"cases": cases, "excluded": excluded} | pair_tables(mapped)
    for name, table in tables.items():
        write_csv(folder / f"{name}.csv", list(table.columns), table.to_dict("records"))
    write_pairs(plan.study.out, folder / "pairs", mapped)
    write_contents(plan.study.out, entries(plan, jobs))
    answer = [f"Similar cases are listed for {cases['query'].nunique()} of {len(plan.cohort.samples)} samples."]
    answer += [f"{len(mapped)} of {len(pairs)} pairs are mapped." if pairs else "[pairs] names no pair to map."]
    answer += [own.answer for own in mapped[:_PAIRS_PRINTED]]
    answer += [f"{own.id} are not mapped: {own.reason}" for own in lost[:_PAIRS_PRINTED]]
    return Similar(folder, answer, similar_sections(cases, features, mapped, excluded), **tables)
