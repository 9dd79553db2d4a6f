"""The section that says, in named features, what a deep model responds to."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from coverslip.explain.vocabulary import TILES_EACH_WAY
from coverslip.report.blocks import BLUE, GREY, ORANGE, Block, Chart, Section, Table
from coverslip.report.wording import interval, p_value
from coverslip.text import rounded

_NAMED_IN_SENTENCE, _NEAR_EQUAL = 3, 0.85


def vocabulary(found: pd.DataFrame, *, map_name: str, predicted: str, notes: list[str]) -> Section:
    """`found` is from `explain.vocabulary.contrasts`."""
    caption = (
        f"In each patient, up to {TILES_EACH_WAY} tiles that raise {predicted} most are compared with as many that "
        f"lower it most, by “{map_name}”. The 95% intervals are over patients, and hold for all {len(found)} features "
        "together (Bonferroni). Hollow points are inconclusive."
    )
    caution = (
        "This describes the fitted model, whether or not it predicts well. A feature may only accompany what the model "
        "sees, and is not shown to cause the outcome."
    )
    chart = Chart("vocabulary", caption, found.drop(columns=["more", "less"]), _draw, (7.5, 1.1 + 0.21 * len(found)))
    table = Table("The features, and what each means", _rows(found), folded=True)
    shown: list[Block] = [chart, table] if _is_clear(found).any() else [table]
    return Section("What the deep model responds to", [sentence(found, predicted), *shown, *notes, caution])


def sentence(found: pd.DataFrame, predicted: str) -> str:
    """The largest clear differences, one to a topic. Of a topic's near equals, the first listed is the plainest."""
    clear = found[_is_clear(found)].assign(size=lambda own: own["difference"].abs())
    leading = clear[clear["size"] >= _NEAR_EQUAL * clear.groupby("topic")["size"].transform("max")]
    named = leading.drop_duplicates("topic").nlargest(_NAMED_IN_SENTENCE, "size")
    if named.empty:
        return f"No named feature clearly tells the tiles that raise {predicted} from those that lower it."
    *first, last = named["more"].where(named["difference"] > 0, named["less"])
    listed = f"{', '.join(first)} and {last}" if first else last
    return f"The tiles that raise {predicted} have {listed}, compared with the same patient’s tiles that lower it."


def _is_clear(found: pd.DataFrame) -> pd.Series:
    return (found["low"] > 0) | (found["high"] < 0)


def _rows(found: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Feature": row["label"],
            "Meaning": row["meaning"],
            "Raising tiles": rounded(row["raising"]),
            "Lowering tiles": rounded(row["lowering"]),
            "Difference, in SDs": interval(row["difference"], row["low"], row["high"], "+.2f"),
            "Corrected p": p_value(row["p"]),
            "Patients who agree": f"{row['agreeing']} of {row['patients']}",
        }
        for row in found.to_dict("records")
    )


def _draw(figure: Figure, found: pd.DataFrame) -> None:
    axes, clear = figure.subplots(), _is_clear(found)
    starts = (found["topic"] != found["topic"].shift()).to_numpy()
    places = np.arange(len(found)) + 0.6 * starts.cumsum()
    colours = np.where(clear, np.where(found["difference"] > 0, ORANGE, BLUE), GREY).tolist()
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.hlines(places, found["low"], found["high"], colours)
    axes.scatter(found["difference"], places, 24, np.where(clear, colours, "white"), edgecolors=colours, zorder=3)
    for place, topic in zip(places[starts], found["topic"][starts], strict=True):
        axes.axhline(place - 0.8, color="#e3e6e9", linewidth=0.8, zorder=0)
        axes.text(1.01, place, topic, color=GREY, va="center", transform=axes.get_yaxis_transform())
    axes.set_yticks(places, found["label"])
    axes.set(ylim=(places[-1] + 0.8, places[0] - 0.8), xlabel="Raising tiles less lowering tiles, in SDs among tiles")
    axes.tick_params(axis="y", length=0, labelsize=9)
    axes.spines["left"].set_visible(False)
