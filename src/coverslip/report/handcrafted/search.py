"""The site-of-origin paper's Tables 1 and 2, and how often each feature was selected, from a fit's notes."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from coverslip.pathomics import dictionary
from coverslip.report.blocks import Block, Chart, Section, Table
from coverslip.report.handcrafted.style import auc_rows, family_name, shortened

_SHOWN = 20


def search_section(notes: Mapping[str, Any]) -> Section:
    recipes = {f"{own['selector']}, {own['classifier']}": own["aucs"] for own in notes["recipes"]}
    blocks: list[Block] = [
        f"{len(recipes)} pairs of a selector and a classifier were compared on {notes['samples']} training samples, "
        f"over {notes['folds']} folds of repeated cross-validation by patient. The best was {notes['selector']} with "
        f"{notes['classifier']}, which was then refitted on them all. Each class has its own model and features.",
        Table(
            "AUC by selector and classifier",
            auc_rows("Selector, classifier", recipes, notes["classes"]),
            "Means over the search's folds. They made the choice, so the best is flattered: they are not the result.",
            bold=[list(recipes).index(f"{notes['selector']}, {notes['classifier']}")],
        ),
    ]
    if not notes["selected"]:
        return Section("The handcrafted model", ["No pathomic feature varies among the training samples."])
    families = {family_name(name): aucs for name, aucs in notes["families"].items()}
    blocks += [
        Table(
            "AUC by feature family",
            auc_rows("Family", families, notes["classes"]),
            f"The chosen pair on each family alone, over {notes['family_folds']} of the search's folds. "
            "A family with no usable feature is left out.",
        ),
        _frequencies(notes),
        _final_features(notes),
    ]
    return Section("The handcrafted model", blocks)


def _frequencies(notes: Mapping[str, Any]) -> Chart:
    selected, classes = np.array(notes["selected"]), notes["classes"]
    features = pd.DataFrame(dictionary()).iloc[selected[:, 0]].reset_index(drop=True)
    shares = pd.DataFrame(selected[:, 1:] / notes["folds"], columns=[f"share_{name}" for name in classes])
    shown = min(_SHOWN, len(selected))
    return Chart(
        "selected_features",
        f"The share of folds in which each class selected a feature: the first {shown} of the {len(selected):,} that "
        "were ever selected. A feature that few folds select is not a stable finding.",
        pd.concat([features, shares], axis=1),
        partial(_draw_frequencies, classes),
        (max(8.5, 5.5 + 0.4 * len(classes)), 1.3 + 0.23 * shown),
    )


def _draw_frequencies(classes: list[str], figure: Figure, data: pd.DataFrame) -> None:
    shown, axes = data.head(_SHOWN), figure.subplots()
    shares = shown[[f"share_{name}" for name in classes]].to_numpy()
    axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=1)
    for row, column in np.argwhere(shares):
        share = shares[row, column]
        text, colour = f"{share:.0%}" if share >= 0.01 else "<1%", "white" if share > 0.6 else "black"
        axes.text(column + 0.5, row + 0.5, text, color=colour, size=8, ha="center", va="center")
    axes.set_yticks(np.arange(len(shown)) + 0.5, list(shown["name"]), size=8)
    axes.set_xticks(np.arange(len(classes)) + 0.5, map(shortened, classes), rotation=30, ha="left", size=9)
    axes.set(frame_on=False, ylim=(len(shown), 0))
    axes.tick_params(length=0, labeltop=True, labelbottom=False)


def _final_features(notes: Mapping[str, Any]) -> Table:
    features, counts = dictionary(), {column: own for column, *own in notes["selected"]}
    rows = [
        (name, features[column].name, features[column].meaning, f"{count / notes['folds']:.0%}")
        for label, (name, columns) in enumerate(zip(notes["classes"], notes["final"], strict=True))
        for column in columns
        for count in [counts[column][label] if column in counts else 0]
    ]
    columns = ["Class", "Feature", "Meaning", "Folds that selected it"]
    return Table("The final model's features", pd.DataFrame(rows, columns=columns), "Best first.", folded=True)
