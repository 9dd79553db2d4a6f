"""What could mislead a model: hospitals, unfamiliar slides and artefacts."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from coverslip.evaluation.hospitals import HospitalCheck
from coverslip.evaluation.predictor import SLIDES, UNFAMILIAR
from coverslip.evaluation.scoring import Scored
from coverslip.learners.novelty import FALSE_ALARMS
from coverslip.report.blocks import Block, Gallery, Section, Table
from coverslip.text import some


def quality_section(
    scored: Scored,
    hospitals: Mapping[str, HospitalCheck],
    artefacts: pd.DataFrame,
    pictures: Sequence[tuple[str, bytes]],
) -> Section:
    """`artefacts` has a row per slide, with the share of each kind, indexed by the outcome of the slide's patient."""
    blocks: list[Block] = []
    scored = scored.distinct
    if (flags := scored.columns[SLIDES].get(UNFAMILIAR)) is not None:
        blocks.append(
            f"{flags.sum()} of {len(flags)} samples ({flags.mean():.1%}) are unlike those that their model was trained "
            f"on{f': {some(scored.samples.ids[flags], 8)}' * bool(flags.any())}. By chance, each feature set flags "
            f"about {FALSE_ALARMS:.0%}, or one sample a fold in a small study."
        )
    if hospitals:
        rows = [(name, f"{own.auc:.2f}", own.hospitals, own.patients) for name, own in hospitals.items()]
        note = (
            "A cross-validated linear classifier of each hospital against the rest, where 0.5 is chance. Hospitals "
            "with few patients are left out."
        )
        columns = ["Features", "AUC", "Hospitals", "Patients"]
        blocks.append(Table("Do the features show the hospital?", pd.DataFrame(rows, columns=columns), note))
    if artefacts.size:
        blocks.append(_artefacts(artefacts.dropna()))  # An overridden slide has no shares.
    if pictures:
        note = "The slides that lost most to artefacts come first. The store has a picture of every slide."
        blocks.append(Gallery("Tissue", pictures, note))
    return Section("Quality control", blocks)


def _artefacts(shares: pd.DataFrame) -> Table:
    percent = np.vectorize("{:.1%}".format)
    table = {
        "Artefact": [str(name).removeprefix("share_").replace("_", " ") for name in shares],
        "Slides over 1%": (shares > 0.01).sum().to_numpy(),
        "Largest share": percent(shares.max()),
    }
    table |= {f"Mean: {name}": percent(own.mean()) for name, own in shares.groupby(level=0)}
    note = "Shares of the tissue, all of which were masked. One that differs by outcome could give the outcome away."
    return Table("Artefacts", pd.DataFrame(table), note)
