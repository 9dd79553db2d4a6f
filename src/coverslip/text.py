"""Comparing users' words, and quoting them in messages."""

import difflib
import re
import unicodedata
from collections.abc import Iterable


def fold_text(text: str) -> str:
    """Text as it is compared: without regard to case, stray spaces, or how accents and wide letters are stored."""
    return " ".join(unicodedata.normalize("NFKC", text).split()).casefold()


def split_at_capitals(name: str) -> str:
    """Return a name with a space wherever a capital starts a new word, as in `PatientID` and `TumorStroma`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)


def nearest(name: str, choices: Iterable[str]) -> str:
    """A sentence that suggests the closest choice, or nothing."""
    by_folded = {fold_text(choice): choice for choice in choices}
    found = difflib.get_close_matches(fold_text(name), by_folded, 1, 0.5)
    return f" Did you mean {by_folded[found[0]]!r}?" if found else ""


def some(items: Iterable[object], most: int = 5) -> str:
    """The first few items, for a message."""
    shown = [str(item) for item in items]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")


def rounded(value: float) -> str:
    """To about four digits, and never with an exponent for being large."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.4g}"
