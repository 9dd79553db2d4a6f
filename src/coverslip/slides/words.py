"""Splitting the names of channels and classes into words."""

import re

from coverslip.text import fold_text, split_at_capitals

_LETTERS = re.compile(r"[^\W\d_]+")


def spaced(name: str) -> str:
    """Return a name as it is compared, with a space wherever a capital starts a new word, as in `TumorStroma`."""
    return fold_text(split_at_capitals(name))


def words_of(name: str) -> list[str]:
    """Return the words of a name in lower case, without its digits and punctuation."""
    return _LETTERS.findall(spaced(name))
