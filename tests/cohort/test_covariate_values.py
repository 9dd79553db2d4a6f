"""A covariate is read as what its name says, or refused by its row."""

import numpy as np
import pytest

from coverslip import InputError
from coverslip.cohort.covariates import Coding, choose_coding
from coverslip.cohort.values import Column

AGES = np.random.default_rng(0).integers(35, 88, 60)
CHILDRENS_MONTHS = np.random.default_rng(0).exponential(50, 60).round() + 1


def column(name, cells):
    return Column(name, [str(cell) for cell in cells], [f"row {row + 2}" for row in range(len(cells))])


def coded(name, cells, stated=None):
    return choose_coding(column(name, cells), stated).encode(column(name, cells))[:, 0].tolist()


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("age", AGES),
        ("age_at_diagnosis", AGES * 365),
        ("days_to_birth", AGES * -365),
        ("AGE", AGES * 12),
        ("age", AGES - 60),
        ("age", CHILDRENS_MONTHS),
        ("age", CHILDRENS_MONTHS * 30),
        ("age_squared", AGES**2),
        ("percentage", [*AGES, 615]),
    ],
)
def test_ages_in_any_one_unit_are_read_as_they_are(name, values):
    assert coded(name, values) == list(values)


@pytest.mark.parametrize(
    ("name", "values", "wrong"),
    [
        ("age", AGES, 7191666667),
        ("Age at Dx", AGES, 615),
        ("age", AGES, 150),
        ("age", AGES, -61),
        ("age", AGES, 0),
        ("age", AGES, 22400),
        ("age_at_diagnosis", AGES * 365, 61),
        ("age_months", AGES * 12, 7325),
        ("BMI", AGES / 2, 2345),
        ("tumour_size_cm", AGES / 10, 23333),
    ],
)
def test_a_number_that_its_name_rules_out_is_refused_by_its_row(name, values, wrong):
    with pytest.raises(InputError, match=f"'{wrong}' in row 2.*Correct or empty"):
        coded(name, [wrong, *values])


@pytest.mark.parametrize("decimals", [1, 3, 8])
def test_ages_that_mostly_lost_their_decimal_point_are_refused(decimals):
    ages = [f"{round(age + (row % 6) / 6, decimals):.10g}".replace(".", "") for row, age in enumerate(AGES)]
    with pytest.raises(InputError, match="decimal point"):
        coded("age", ages)


def test_stating_a_number_allows_an_odd_age_but_no_impossible_one():
    assert coded("age", [0, *AGES], "number")[0] == 0
    with pytest.raises(InputError, match="cannot be an age"):
        coded("age", [7191666667, *AGES], "number")


@pytest.mark.parametrize("typed", ["{} y", "{}y", "{} Years", "{} yrs.", "{} y/o", "{}-year-old", "{} years old"])
def test_ages_typed_with_their_unit_are_numbers(typed):
    assert coded("age", [typed.format(age) for age in AGES]) == list(AGES)
    assert coded("age", [typed.format(AGES[0]), *AGES[1:]]) == list(AGES)


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("age", [">89", "90+", "≥ 90", "90 or older", "63"], [90, 90, 90, 90, 63]),
        ("age", ["6 months", "2 years", "3 y"], [0.5, 2, 3]),
        ("size", ["2.5 cm", "3cm", "12 mm"], [2.5, 3, 1.2]),
        ("size", ["2,5 cm", "3,1", "1"], [2.5, 3.1, 1]),
        ("size_mm", ["2.5 cm", "30", "12"], [25, 30, 12]),
        ("psa", ["4.1 ng/mL", "10 ng/ml", "7"], [4.1, 10, 7]),
    ],
)
def test_units_are_converted(name, cells, expected):
    assert coded(name, cells) == pytest.approx(expected)


def test_another_cohort_is_converted_to_the_unit_of_training():
    coding = choose_coding(column("size", ["2.5 cm", "3 cm"]))
    assert coding.encode(column("size", ["25 mm", "40 mm"]))[:, 0].tolist() == pytest.approx([2.5, 4])


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("age", ["see note", *AGES]),
        ("age", ["adult"] * 30 + list(AGES)),
        ("age", [f"about {age}" for age in AGES]),
        ("age", [f"Patient is {age}" for age in AGES]),
        ("age", ["30 months", *AGES]),
        ("size", ["250 mm", *AGES / 10]),
        ("size", [f"{age / 10} x 2 cm" for age in AGES[:30]]),
        ("psa", ["<0.1"] * 30 + list(AGES / 10)),
    ],
)
def test_numbers_with_words_among_them_never_become_categories(name, cells):
    with pytest.raises(InputError, match=f"mostly a number, but has '{cells[0]}' in row 2"):
        coded(name, cells)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("age", [f"{start}-{start + 4}" for start in range(20, 90, 5)]),
        ("age", ["<50", "50-69", ">=70"]),
        ("her2", ["0", "1+", "2+", "3+"]),
        ("edition", ["5th", "6th", "7th"]),
        ("site", [f"{number}{letter}" for number in range(2, 9) for letter in "FZ"]),
    ],
)
def test_bands_and_codes_stay_categories(name, cells):
    assert choose_coding(column(name, cells)).kind == "categories"


@pytest.mark.parametrize("stage", ["Tis", "pTis", "cTis", "ypTis", "pTa", "rpTa", "pTis (DCIS)", "ypT0/is", "p Tis"])
def test_what_does_not_invade_ranks_below_t1(stage):
    assert coded("pT", [stage, "pT1mic", "pT2a(m)", "Stage IS", "pT4"]) == [0, 1, 2, 1, 4]


def test_a_model_of_the_first_format_keeps_the_ranks_of_its_training():
    coding = Coding("pT", "stage", stage_ranks=1)
    assert coding.encode(column("pT", ["pTis", "Tis", "pT2"]))[:, 0].tolist() == [1, 0, 2]
    assert coding.spelling("pTa") is None


def test_ages_that_all_lost_two_decimals_are_refused_until_they_are_said_to_be_days():
    hundredths = AGES * 100 + 25
    with pytest.raises(InputError, match="lost its decimal point, or a young patient's age in days"):
        coded("age", hundredths)
    assert coded("age", hundredths, "number") == coded("age_days", hundredths) == list(hundredths)


def test_a_young_adult_does_not_hide_that_ages_are_on_two_scales():
    with pytest.raises(InputError, match="'89' in row 2"):
        coded("age", [89, 54, 61, 70, 185, *(AGES * 10 + 5)])


def test_children_among_adults_are_no_second_scale_of_days():
    days = [1500, 2200, 3000, 4100, *(AGES * 365)]
    assert coded("age_at_diagnosis", days) == days


@pytest.mark.parametrize("name", ["Alter", "edad", "Âge", "dxage", "patientage", "years_old", "years_to_birth"])
def test_an_impossible_age_is_refused_under_other_names(name):
    with pytest.raises(InputError, match="cannot be an age"):
        coded(name, [7191666667, *AGES])


@pytest.mark.parametrize("typed", ["{} Jahre", "{} ans", "{} años", "{}岁"])
def test_years_in_other_languages_are_a_unit(typed):
    assert coded("age", [typed.format(age) for age in AGES]) == list(AGES)


def test_a_bare_is_does_not_invade_in_a_column_of_t_categories_but_is_a_stage_elsewhere():
    assert coded("pT", ["is", "a", "1", "2a", "mpT3"]) == [0, 0, 1, 2, 3]
    assert coded("stage", ["IS", "II"]) == [1, 2]
