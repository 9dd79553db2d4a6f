"""Each sample's most similar cases, and where each primary resembles its metastasis."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from coverslip.cohort.files import ANNOTATION_SUFFIXES, find_named
from coverslip.report.page import Page, write_page
from coverslip.report.similarity import similar_sections
from coverslip.store.contents import SlideEntry, write_contents
from coverslip.store.folder_record import SIMILAR, FolderRecord
from coverslip.store.results_folder import ResultsFolder
from coverslip.study.clusters.connection import connected
from coverslip.study.extraction.order import Job
from coverslip.study.extraction.slide_table import write_slide_table
from coverslip.study.output import add_slides, as_run_error, claimed_for_similar, holds_predictions
from coverslip.study.planning.plan import Plan, plan_study
from coverslip.study.preparation import entries, prepare
from coverslip.study.results import excluded_table, write_tables
from coverslip.study.similarity.cases import similar_cases
from coverslip.study.similarity.pair_maps import map_pairs
from coverslip.study.similarity.pair_results import mapped_pair, pair_tables, write_pairs
from coverslip.study.similarity.pairing import Pair, compared_features, find_pairs

_PAIRS_PRINTED = 3


@dataclass(frozen=True, eq=False)
class Similar:
    """What `similar` wrote to `folder`. Each table is also there as CSV."""

    folder: Path
    answer: list[str]
    cases: pd.DataFrame
    pairs: pd.DataFrame
    regions: pd.DataFrame
    closest: pd.DataFrame
    features: pd.DataFrame
    excluded: pd.DataFrame

    def __str__(self) -> str:
        return "\n".join([*self.answer, f"Report: {self.folder / 'report.html'}"])


def similar(study: Path | str, *, cluster: str | None = None) -> Similar:
    """Find each sample's most similar cases, and map each pair of `[pairs]`. No model is trained or needed.

    `cluster` is the address of a Dask scheduler. Raises `InputError` if the study is refused before any work, and
    `RunError` if it fails.
    """
    plan = plan_study(study, scan=True, folds=False)
    features, pairs, stated = compared_features(plan.study), find_pairs(plan), plan.study.pairs
    regions = find_named(stated.regions, ANNOTATION_SUFFIXES) if stated.regions else {}
    with claimed_for_similar(plan) as results, connected(cluster, plan.study.cluster):
        plan, jobs = prepare(plan)
        with as_run_error():
            return _compare(plan, jobs, pairs, features, regions, results)


def _compare(
    plan: Plan, jobs: list[Job], pairs: list[Pair], features: str, regions: dict[str, Path], results: ResultsFolder
) -> Similar:
    folder, cohort = results.root, plan.cohort
    slides = entries(plan.inventory, cohort.samples.patients, cohort.slides, jobs)
    cases = similar_cases(plan, features, folder / "work")
    found, lost = map_pairs(plan, jobs, slides, pairs, features, regions, folder / "work")
    mapped = [mapped_pair(pair, own, features) for pair, own in found.items()]
    excluded = excluded_table(lost + cohort.excluded)
    tables = {"cases": cases, "excluded": excluded} | pair_tables(mapped)
    answer = [f"Similar cases are listed for {cases['query'].nunique()} of {len(cohort.samples)} samples."]
    answer += [f"{len(mapped)} of {len(pairs)} pairs are mapped." if pairs else "[pairs] names no pair to map."]
    answer += [own.answer for own in mapped[:_PAIRS_PRINTED]]
    answer += [f"{own.id} are not mapped: {own.reason}" for own in lost[:_PAIRS_PRINTED]]
    sections = similar_sections(cases, features, mapped, excluded)
    page = Page(title=plan.study.title, subject="Similar cases and regions", answer=answer, sections=sections)
    with results.publishing(FolderRecord(SIMILAR)):
        write_tables(folder, tables)
        write_pairs(plan.study.out, folder / "pairs", mapped)
        _list_slides(plan.study.out, [entry for sample in slides for entry in sample], jobs)
        write_page(folder / "report.html", page)
    return Similar(folder, answer, **tables)


def _list_slides(out: Path, slides: list[SlideEntry], jobs: list[Job]) -> None:
    """Let the viewer find the slides, without changing what a run or a validation in `out` says of its own."""
    if holds_predictions(out):
        add_slides(out, slides)
    else:
        write_contents(out, slides)
        write_slide_table(jobs, out)
