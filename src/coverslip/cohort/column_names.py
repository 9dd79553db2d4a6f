"""What a column's name says that it holds."""

import re
from typing import Literal

from coverslip.text import split_at_capitals

BaselineTrait = Literal["age", "sex", "stage", "grade", "size"]

_TRAITS: dict[BaselineTrait, re.Pattern[str]] = {
    "age": re.compile(
        r"\b(dx|pt|pat|patient)?age(s|dx|diag\w*|at(dx|diag|surg)\w*|years?|yrs?|\d*)\b"
        r"|\b((days|years) to birth|birth days to|years old|alter|edad|âge|età|idade|leeftijd)\b|年龄|年齢"
    ),
    "sex": re.compile(r"\b(sex|gender|female|male)\b"),
    "stage": re.compile(r"stag(e|ing)|\b(ajcc|uicc|figo|tnm)\b|^(\w+ )?(y?[cp] ?)?[tnm]( category)?$"),
    "grade": re.compile(r"grad(e|ing)|gleason|\bisup\b"),
    "size": re.compile(r"\b(size|diameter|thickness)\b"),
}
_T_CATEGORY = re.compile(r"\b(y?[cp])?t( ?(stage|category))?$")
_CODES = re.compile(r"\b(site|tss|hospital|cent(re|er)|institution|batch|code|icd\w*|morphology|histology)\b")


def words(name: str) -> str:
    """Return a name as plain words: `PatientID` is `patient id`, and `OS (months)` is `os months`."""
    return " ".join(re.findall(r"[^\W_]+", split_at_capitals(name).lower()))


def names_codes(name: str) -> bool:
    """Tell whether a column is named for something that is often numbered without being measured."""
    return bool(_CODES.search(words(name)))


def names_t_category(name: str) -> bool:
    """Tell whether a column is named for the T of TNM, as `pT` and `ajcc_pathologic_t` are."""
    return bool(_T_CATEGORY.search(words(name)))


def trait_in(name: str) -> BaselineTrait | None:
    """Return which of the usual clinical variables a column is named after, if any."""
    return next((trait for trait, pattern in _TRAITS.items() if pattern.search(words(name))), None)
