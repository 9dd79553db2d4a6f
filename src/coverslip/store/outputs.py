"""The names that each command writes at the top of its folder."""

from dataclasses import dataclass

from coverslip.store.contents import CONTENTS
from coverslip.store.folder_record import AROUND_SIMILAR, EXTRACT, PREDICT, RUN, SIMILAR, VALIDATE

UNFINISHED = "UNFINISHED.txt"
SLIDE_TABLE = "pathomics.parquet"


@dataclass(frozen=True)
class Outputs:
    files: tuple[str, ...]
    folders: tuple[str, ...] = ()
    caches: tuple[str, ...] = ()
    """Folders of finished units of work, which serve to resume and are no results."""

    @property
    def results(self) -> tuple[str, ...]:
        return (*self.files, *self.folders)

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.results, *self.caches)


_PREDICTIONS = ("predictions.csv", "excluded.csv", CONTENTS)
_SCORES = ("report.html", "metrics.csv", "folds.csv", "comparisons.csv", SLIDE_TABLE, *_PREDICTIONS)
_DRAWS = ("repeats.csv", "never_scored.csv")
_PAIRS = ("cases.csv", "pairs.csv", "regions.csv", "closest.csv", "features.csv")

OUTPUTS = {
    RUN: Outputs((*_SCORES, *_DRAWS), ("model", "figures", "maps"), ("fits", "vocabulary")),
    VALIDATE: Outputs(_SCORES, ("figures", "maps"), ("vocabulary",)),
    PREDICT: Outputs(("curves.csv", *_PREDICTIONS), ("maps",)),
    SIMILAR: Outputs(("report.html", "excluded.csv", *_PAIRS), ("figures", "pairs"), ("work",)),
    AROUND_SIMILAR: Outputs((CONTENTS, SLIDE_TABLE), ("maps",)),
    EXTRACT: Outputs((CONTENTS, SLIDE_TABLE)),
}
