"""The sections on similar cases, and on where each primary resembles its metastasis."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from coverslip.explain.painting import colour_scale
from coverslip.report.blocks import Block, Gallery, Section, Table
from coverslip.store.maps import TileMap

ELSEWHERE = "(outside the regions)"
_FOLDED_ABOVE = 20


@dataclass(frozen=True, kw_only=True, eq=False)
class MappedPair:
    primary: str
    metastasis: str
    tile_map: TileMap
    basis: str
    """The features and their scaling, in words."""
    training_slides: int
    regions: pd.DataFrame
    """From the most similar down, and then `ELSEWHERE`."""
    closest: pd.DataFrame
    features: pd.DataFrame
    pictures: dict[str, bytes]
    """JPEG files: `map`, `closest` and `typical`, where there are slides."""

    @property
    def answer(self) -> str:
        opening = f"{self.primary} resembles {self.metastasis}"
        ranked = self.regions[:-1].dropna().to_dict("records")
        if not ranked:
            best = self.closest.to_dict("records")[0]
            return f"{opening} most at ({best['x']:.0f}, {best['y']:.0f}) px, with similarity {best['similarity']:.2f}."
        runner_up = "".join(f", against {own['mean_similarity']:.2f} in “{own['region']}”" for own in ranked[1:2])
        found = f"mean similarity {ranked[0]['mean_similarity']:.2f}{runner_up}"
        return f"Among its annotated regions, {opening} most in “{ranked[0]['region']}”: {found}."


def similar_sections(
    cases: pd.DataFrame, features: str, pairs: Sequence[MappedPair], excluded: pd.DataFrame
) -> list[Section]:
    sections = [_pair_section(pair) for pair in pairs] + [_cases_section(cases, features, bool(pairs))]
    if len(excluded):
        sections.append(Section("Left out", [Table("With reasons", excluded, folded=len(excluded) > _FOLDED_ABOVE)]))
    return sections


def _pair_section(pair: MappedPair) -> Section:
    blocks: list[Block] = [
        pair.answer,
        f"Patches are compared by {pair.basis}. Similarity is 1 ÷ (1 + distance in SDs), so 1 is identical. "
        "Looking alike suggests descent, and does not show it.",
    ]
    if "map" in pair.pictures:
        scale = colour_scale(pair.tile_map)
        legend = f"Similarity runs from {scale.low:.2f} (purple) to {scale.high:.2f} (yellow)."
        blocks.append(Gallery("The map", [(pair.primary, pair.pictures["map"])], legend))
    if len(pair.regions):
        blocks.append(_regions_table(pair.regions))
    captions = {"closest": f"The closest patches of {pair.primary}", "typical": f"Typical patches of {pair.metastasis}"}
    blocks += [
        Gallery(text, [("Closest first", pair.pictures[key])]) for key, text in captions.items() if key in pair.pictures
    ]
    if len(pair.features):
        blocks.append(Table("The ten features", pair.features.rename(columns=str.capitalize), folded=True))
    return Section(f"{pair.primary} and {pair.metastasis}", blocks)


def _regions_table(regions: pd.DataFrame) -> Table:
    rows = pd.DataFrame(
        {
            "Number": "" if math.isnan(row["rank"]) else f"{row['rank']:.0f}",
            "Region": row["region"],
            "Patches": f"{row['patches']:,}",
            "Mean similarity": f"{row['mean_similarity']:.3f}" if row["patches"] else "undefined",
        }
        for row in regions.to_dict("records")
    )
    return Table("Annotated regions", rows, "A patch counts in each region that holds its centre.")


def _cases_section(cases: pd.DataFrame, features: str, may_fold: bool) -> Section:
    if cases.empty:
        return Section("Similar cases", ["There is no other patient to compare with."])

    def named(column: str) -> pd.Series:
        label = f"{column}_class"
        return cases[column] + " (" + cases[label] + ")" if label in cases else cases[column]

    shown = (named("match") + cases["distance"].map(": {:.2f}".format)).groupby(named("query"), sort=False)
    rows = shown.agg("; ".join).rename_axis("Sample").reset_index(name="Most similar, with distance in SDs")
    text = f"Samples are compared by their mean {features} features. A patient’s own slides are never listed."
    return Section(
        "Similar cases", [text, Table("The most similar cases", rows, folded=may_fold and len(rows) > _FOLDED_ABOVE)]
    )
