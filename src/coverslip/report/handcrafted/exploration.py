"""The site-of-origin paper's exploration of its most selected features."""

from collections.abc import Mapping, Sequence

import pandas as pd

from coverslip.cohort.samples import Samples
from coverslip.explain.differences import against_the_rest, between_pairs
from coverslip.explain.embedding import LEAST_SAMPLES, agglomerate, embed
from coverslip.explain.exploration import Exploration, explore
from coverslip.learners.learner import Model
from coverslip.outcomes.classes import Classes
from coverslip.outcomes.outcome import Arrays
from coverslip.pathomics import dictionary
from coverslip.report.blocks import Block, Section, Table
from coverslip.report.handcrafted.heat_map import heat_map
from coverslip.report.handcrafted.retrieval import retrieval_blocks
from coverslip.report.handcrafted.style import auc_rows, family_name, number
from coverslip.report.handcrafted.umap import umap_by_class, umap_by_column
from coverslip.report.handcrafted.violins import violins
from coverslip.report.wording import p_value

_TITLE = "Exploring the selected features"


def exploration_section(
    model: Model,
    state: Arrays,
    samples: Samples,
    outcome: Classes,
    colour_by: Mapping[str, Sequence[str | None]],
    seed: int,
    *,
    fold: str | None = None,
) -> Section:
    """`samples` are the hold-out set, or else those that `fold` scores, and `state` was fitted without them.

    `colour_by` has each sample's cell in some columns of the table.
    """
    found = explore(model, state, samples, outcome)
    if found.overall.scaled.empty:
        return Section(_TITLE, ["No feature was selected, so there is nothing to explore."])
    source = (
        f"These are the {len(samples)} hold-out samples."
        if fold is None
        else f"The study has no hold-out set, so these are the {len(samples)} samples that fold {fold} scores, with "
        "the features of that fold's own search, which may differ from the final model's."
    )
    opening = (
        f"{source} Each is described by the {found.overall.scaled.shape[1]} features that the search selected most "
        "often. The search never saw these patients: on those it saw, even noise would seem to part the classes. "
        "All of this section is exploratory."
    )
    retrieval = retrieval_blocks(found.overall.retrieval, "retrieval", found.classes)
    layout = _layout(found, colour_by, seed)
    return Section(_TITLE, [opening, *layout, *_differences(found), *retrieval, _families(found)])


def _layout(found: Exploration, colour_by: Mapping[str, Sequence[str | None]], seed: int) -> list[Block]:
    scaled = found.overall.scaled
    if len(scaled) < LEAST_SAMPLES or len(scaled.drop_duplicates()) < 2:
        return [f"A UMAP and clusters need at least {LEAST_SAMPLES} samples, not all alike."]
    points = embed(scaled.to_numpy(), seed)
    places = pd.DataFrame({"sample": scaled.index, "umap_1": points[:, 0], "umap_2": points[:, 1]})
    clusters = agglomerate(points, len(set(found.labels)))
    counts = pd.crosstab(clusters, found.labels).rename_axis(columns=None)
    counts.insert(0, "Cluster", counts.index, allow_duplicates=True)
    return [
        umap_by_class(places.assign(**{"class": found.labels, "cluster": clusters}), found.classes),
        Table("Samples in each cluster", counts.reset_index(drop=True), "There are as many clusters as classes."),
        *(umap_by_column(places, place, *column) for place, column in enumerate(colour_by.items(), 1)),
        heat_map(scaled, found.labels, found.classes),
    ]


def _differences(found: Exploration) -> list[Block]:
    if found.means.index.nunique() < 2:
        return ["These samples are all of one class, so no classes can be compared."]
    tests, top = against_the_rest(found.means), list(found.overall.scaled)
    firsts = [own.scaled.columns[0] for own in found.families.values()]
    meanings = {own.name: own.meaning for own in dictionary()}
    glossary = pd.DataFrame({"Feature": found.means.columns, "Meaning": found.means.columns.map(meanings)})
    return [
        violins("violins", "The most selected features", found.means[top], tests, found.classes),
        violins("family_violins", "Each family's most selected feature", found.means[firsts], tests, found.classes),
        Table("What these features measure", glossary, folded=True),
        _pairs(between_pairs(found.means)),
    ]


def _pairs(tests: pd.DataFrame, most: int = 50) -> Table:
    shown = tests.sort_values("p", kind="stable").head(max(most, (tests["p_holm"] < 0.05).sum()))
    rows = {
        "Feature": shown["feature"],
        "Classes": [f"{own} and {other}" for own, other in zip(shown["class"], shown["other"], strict=True)],
        "Patients": [f"{a} and {b}" for a, b in zip(shown["patients"], shown["other_patients"], strict=True)],
        "AUC": shown["auc"].map(number),
        "p": shown["p"].map(p_value),
        "Corrected p": shown["p_holm"].map(p_value),
    }
    note = (
        f"The {len(shown)} least p of {len(tests)} Mann–Whitney tests, with Holm's correction for them all. AUC is the "
        "chance that the first class has the higher value. A patient with slides of two classes counts in each."
    )
    return Table("Differences between pairs of classes", pd.DataFrame(rows).reset_index(drop=True), note, folded=True)


def _families(found: Exploration) -> Table:
    views = {"All families": found.overall} | {family_name(name): own for name, own in found.families.items()}
    rows = auc_rows("Family", {name: own.aucs for name, own in views.items()}, found.classes)
    precisions = [number(own.retrieval.summary["mean_average_precision"].mean()) for own in views.values()]
    rows.insert(rows.shape[1], "Retrieval", precisions, allow_duplicates=True)
    note = (
        "Each class's own model, before calibration. Retrieval is the mean average precision of the family's ten most "
        "selected features. With few samples, the best family is partly the luckiest."
    )
    return Table("AUC by feature family, on these samples", rows, note, bold=[0])
