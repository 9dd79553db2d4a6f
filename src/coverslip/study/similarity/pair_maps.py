"""Mapping a study's pairs: which slides are described, and which patients each pair's measure may learn from."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np

from coverslip.cohort.bags import Bag
from coverslip.cohort.clinical import Exclusion
from coverslip.cohort.files import slide_key
from coverslip.learners.learner import PATHOMICS
from coverslip.outcomes.outcome import Arrays
from coverslip.runtime.workers import Failure
from coverslip.store.contents import SlideEntry
from coverslip.store.features import describe
from coverslip.study.extraction.order import Job
from coverslip.study.keyed import keep_arrays, keep_files
from coverslip.study.planning.plan import Plan
from coverslip.study.similarity.pair_patches import SlidePatches, write_patches
from coverslip.study.similarity.pair_unit import REFERENCE_PATCHES, SIGNAL_PATCHES, Described, PairUnit, map_pair
from coverslip.study.similarity.pairing import Pair

logger = logging.getLogger(__name__)

MAX_REFERENCE_SLIDES = 60
_NO_PLACES = "its features have no `coords` to place them by. Use .h5 files that have them."


def map_pairs(
    plan: Plan,
    jobs: Sequence[Job],
    entries: list[list[SlideEntry]],
    pairs: Sequence[Pair],
    features: str,
    regions: dict[str, Path],
    work: Path,
) -> tuple[dict[Pair, Arrays], list[Exclusion]]:
    """The results of `map_pair`, and the reason for each pair that has none.

    `entries` are each sample's slides, and `regions` are files by slide key.
    """
    study, slides = plan.study, _slides(plan, entries, features)
    reasons = {own.id: own.reason for own in plan.cohort.excluded if own.kind == "slide"}
    usable = [pair for pair in pairs if set(pair) <= slides.keys()]
    reference = _reference(plan) if usable else []
    if features == PATHOMICS:
        most: dict[str, int | None] = dict.fromkeys(reference, REFERENCE_PATCHES)
        most |= {pair.metastasis: SIGNAL_PATCHES for pair in usable} | {pair.primary: None for pair in usable}
        slides, failed = _with_patches(slides, jobs, most, study.seed, work)
    else:
        failed = {name: _NO_PLACES for pair in usable for name in pair if not slides[name].bag.slides[0][0].grid}
    reasons |= failed
    units, lost = {}, {}
    for pair in pairs:
        if absent := [name for name in pair if name in failed or name not in slides]:
            lost[pair] = f"{absent[0]} cannot be used: {reasons.get(absent[0], 'there is no such file')}"
            continue
        patients = {slides[name].entry.patient for name in pair}
        units[pair] = PairUnit(
            primary=slides[pair.primary],
            metastasis=slides[pair.metastasis],
            reference=[
                slides[name] for name in reference if name in slides and slides[name].entry.patient not in patients
            ],
            is_pathomic=features == PATHOMICS,
            regions=regions.get(slide_key(pair.primary)),
            closest=study.pairs.patches,
            seed=study.seed,
        )
    results = dict(zip(units, keep_arrays(map_pair, list(units.values()), work, "Mapping pairs"), strict=True))
    lost |= {pair: own.reason for pair, own in results.items() if isinstance(own, Failure)}
    found = {pair: own for pair, own in results.items() if not isinstance(own, Failure)}
    return found, [Exclusion("pair", str(pair), reason) for pair, reason in lost.items()]


def _slides(plan: Plan, entries: list[list[SlideEntry]], features: str) -> dict[str, Described]:
    """Every slide by name, with the study's own tiles."""
    cohort, listed = plan.cohort, chain(*entries)
    return {
        match.name: Described(next(listed), Bag((files,)), int(label))
        for own, bag, label in zip(cohort.slides, cohort.samples.bags[features], cohort.outcome.strata, strict=True)
        for match, files in zip(own, bag.slides, strict=True)
    }


def _reference(plan: Plan) -> list[str]:
    """A random sample of the training slides, in which the classes take turns."""
    cohort, by_class = plan.cohort, defaultdict[int, list[str]](list)
    for row in plan.splits[-1].train:
        by_class[cohort.outcome.strata[row]] += [match.name for match in cohort.slides[row]]
    rng = np.random.default_rng(plan.study.seed)
    turns = zip_longest(*(rng.permutation(names).tolist() for names in by_class.values()))
    return sorted([name for turn in turns for name in turn if name][:MAX_REFERENCE_SLIDES])


def _with_patches(
    slides: dict[str, Described], jobs: Sequence[Job], most: dict[str, int | None], seed: int, work: Path
) -> tuple[dict[str, Described], dict[str, str]]:
    """The slides of `most`, with so many 64 µm patches in place of their tiles, and why any failed."""
    by_key = {job.file.key: job for job in jobs}
    names = sorted(most, key=lambda name: most[name] is not None)  # Whole slides go first, since they take longest.
    units = [SlidePatches(by_key[slide_key(name)], most[name], seed) for name in names]
    files = dict(zip(names, keep_files(write_patches, units, work, ".h5", "Describing patches"), strict=True))
    failed = {name: own.reason for name, own in files.items() if isinstance(own, Failure)}
    for name, reason in failed.items():
        logger.warning("The patches of %s are set aside: %s", name, reason)
    bags = {name: Bag(((describe(own),),)) for name, own in files.items() if isinstance(own, Path)}
    return {name: slides[name]._replace(bag=bag) for name, bag in bags.items()}, failed
