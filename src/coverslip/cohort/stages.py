"""Stages, TNM categories and grades as ranks. The numeral counts, and the sub-stage does not."""

import re
from typing import Literal

import numpy as np

from coverslip.cohort.column_names import names_t_category

# Version 1 is `first_stage_rank`, which some saved models were trained with. Version 2 is `stage_rank`.
StageRanks = Literal[1, 2]

_ROMAN = {"0": 0, "i": 1, "ii": 2, "iii": 3, "iv": 4}
_NUMERAL = r"(?P<numeral>iv|i{1,3}|[0-4]|x)"
_TNM_PREFIX = r"[ycpram]{0,3} ?"
_REMARKS = r"( ?\(.*\))?"
# Stage IIIB, pT2a(m), N1mi, G3. X means that it was not assessed.
_STAGE = re.compile(rf"(stage ?|grade ?|g|{_TNM_PREFIX}[tnm] ?)?{_NUMERAL}( ?([a-e]\d?|is|s|mic?))?{_REMARKS}")
# Tis, pTa, ypT0/is, pTis (DCIS), CIS: none invades, so all rank below T1.
_NOT_INVASIVE = rf"({_TNM_PREFIX}t ?(is( ?(pu|pd|[dl]cis|paget))?|a|0)|[dl]?cis|(carcinoma )?in situ)"
_IN_SITU = re.compile(rf"(stage )?{_NOT_INVASIVE}{_REMARKS}( ?[/+,] ?({_NOT_INVASIVE}|is))?")
# GB is borderline malignancy, which AJCC puts before G1.
_UNNUMBERED = {"i/ii nos": 1.5, "low grade": 1.0, "high grade": 3.0, "gb": 0.0}

_FIRST_STAGE = re.compile(rf"(stage ?|grade ?|g|[ycpr]{{0,2}}[tnm])?{_NUMERAL}([a-d]\d?|is|s|mi| ?\(.*\))?")
_FIRST_UNNUMBERED = {"tis": 0.0, "ta": 0.0, "stage tis": 0.0, "i/ii nos": 1.5, "low grade": 1.0, "high grade": 3.0}


def stage_rank(text: str, column_name: str = "") -> float | None:
    """Return the rank of a canonical value, NaN if it was not assessed, or None if it is no stage."""
    # A column of T categories may leave out the T. In any other, `is` stands for Stage IS.
    is_bare_in_situ = text in ("is", "a") and names_t_category(column_name)
    if is_bare_in_situ or _IN_SITU.fullmatch(text):
        return 0.0
    return _UNNUMBERED.get(text, _numeral(_STAGE, text))


def first_stage_rank(text: str) -> float | None:
    """Return the rank as models of format 1 were trained with it, which reads `pTis` as T1."""
    return _FIRST_UNNUMBERED.get(text, _numeral(_FIRST_STAGE, text))


def _numeral(pattern: re.Pattern[str], text: str) -> float | None:
    stage = pattern.fullmatch(text)
    if not stage:
        return None
    numeral = stage["numeral"]
    return np.nan if numeral == "x" else float(_ROMAN.get(numeral, numeral))
