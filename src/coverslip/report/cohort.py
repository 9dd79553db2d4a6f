"""Who was analysed, and who was not."""

from collections.abc import Mapping, Sequence

import pandas as pd
from matplotlib.figure import Figure

from coverslip.cohort.case_mix import Trait
from coverslip.report.blocks import BLUE, GREY, Block, Chart, Section, Table

_MAX_LISTED = 2000


def facts_table(title: str, facts: Mapping[str, str], note: str = "", folded: bool = False) -> Table:
    return Table(title, pd.DataFrame(facts.items(), columns=["", ""]), note, folded=folded)


def flow_chart(steps: Sequence[tuple[str, str]]) -> Chart:
    """Each step is what remains, and what leaves on the way to the next."""
    data = pd.DataFrame(steps, columns=["remaining", "leaving"])
    return Chart("flow", "From files to analysed patients.", data, _flow, (7.5, 0.85 * len(steps) - 0.2))


def _flow(figure: Figure, data: pd.DataFrame) -> None:
    axes = figure.subplots()
    axes.set(xlim=(0, 1), ylim=(len(data) - 0.7, -0.3))
    axes.axis("off")
    box = {"boxstyle": "round,pad=0.5", "facecolor": "#eef5fa", "edgecolor": BLUE, "linewidth": 0.8}
    axes.plot([0.25, 0.25], [0, len(data) - 1], "-", color=GREY, linewidth=0.8)
    for place, (remaining, leaving) in enumerate(data.itertuples(index=False)):
        axes.text(0.25, place, remaining, ha="center", va="center", bbox=box)
        if leaving:
            arrow = {"arrowstyle": "<-", "color": GREY, "linewidth": 0.8, "relpos": (0, 0.5)}
            axes.annotate(leaving, (0.25, place + 0.5), (0.42, place + 0.5), va="center", color=GREY, arrowprops=arrow)


def case_mix_table(groups: Mapping[str, Sequence[Trait]]) -> Table:
    """A column for each group. Two groups also get their standardised difference."""
    by_name = {group: {trait.name: trait for trait in own} for group, own in groups.items()}
    names = list(dict.fromkeys(name for own in by_name.values() for name in own))
    covariates = [name.partition(": ")[0] for name in names]
    names.sort(key=lambda name: covariates.index(name.partition(": ")[0]))
    table = {"Characteristic": names} | {
        group: [own[name].text if name in own else "" for name in names] for group, own in by_name.items()
    }
    note = "Numbers are given as median (quartiles). For modelling, a missing value takes the training patients’ mean."
    if len(groups) == 2:
        first, second = by_name.values()
        gaps = [second[name].difference(first[name]) if name in first and name in second else pd.NA for name in names]
        table["Standardised difference"] = ["" if pd.isna(gap) else f"{gap:+.2f}" for gap in gaps]
        note += " A standardised difference beyond 0.2 either way is usually worth explaining."
    return Table("Case mix", pd.DataFrame(table), note)


def never_scored_section(patients: Sequence[str]) -> Section | None:
    """Return the list of the patients who only train, if there are any."""
    if not patients:
        return None
    text = (
        f"{len(patients)} patient(s) are never scored, since the supplied splits have them only in training sets. They "
        "train those splits’ models and the final one, and have no prediction and no heat map."
    )
    note = "The rest are in never_scored.csv." if len(patients) > _MAX_LISTED else ""
    listed = pd.DataFrame({"Patient": patients[:_MAX_LISTED]})
    return Section("Never scored", [text, Table(f"All {len(patients)}, by id", listed, note, folded=True)])


def excluded_section(excluded: pd.DataFrame, ids_by_cause: Mapping[tuple[str, str], Sequence[str]]) -> Section:
    """Return the count of exclusions for each kind and cause, and then the list of them."""
    if excluded.empty:
        return Section("Excluded", ["Every slide and patient was used."])
    counts = [(kind, cause, len(ids)) for (kind, cause), ids in ids_by_cause.items()]
    note = "The rest are in excluded.csv." * (len(excluded) > _MAX_LISTED)
    listed = excluded.head(_MAX_LISTED).rename(columns=str.capitalize)
    blocks: list[Block] = [
        Table("", pd.DataFrame(counts, columns=["Kind", "Excluded because", "Count"])),
        Table(f"All {len(excluded)}, each with its reason", listed, note, folded=True),
    ]
    return Section("Excluded", blocks)
