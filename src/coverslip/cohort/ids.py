"""Ids as tables spell them."""

import re
from collections.abc import Iterable

from coverslip.cohort.files import slide_key
from coverslip.cohort.values import canonical


def listed_key(cell: str) -> str:
    """The key of the slide that a cell names, with or without its folder and extension."""
    return slide_key(re.split(r"[/\\]", cell)[-1])


def starts_of(key: str) -> list[str]:
    """The starts of a name that end with a whole word, longest first."""
    return [key[:end] for end in range(len(key), 0, -1) if not key[end : end + 1].isalnum()]


class NearIds:
    """Ids that differ only as spreadsheets and people change them: `007` and `7.0`, or `P-01` and `p1`.

    They are pointed out, and never taken for the same.
    """

    def __init__(self, ids: Iterable[str]) -> None:
        self._ids = {_loose(own): own for own in ids}

    def find(self, *ids: str) -> str | None:
        """The known id that is near the first of these to have one."""
        return next((self._ids[key] for key in map(_loose, ids) if key and key in self._ids), None)

    def hint(self, *ids: str) -> str:
        """For the end of a reason."""
        return f" (is it {near!r}, spelled another way?)" if (near := self.find(*ids)) else ""


def _loose(text: str) -> tuple[str, ...]:
    return tuple(word.lstrip("0") for word in re.findall(r"\d+|[^\W\d_]+", canonical(text)))
