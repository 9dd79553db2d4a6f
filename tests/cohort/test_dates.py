from datetime import date

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coverslip import InputError
from coverslip.cohort.dates import read_dates
from coverslip.cohort.values import Column

CLEAR = ["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%Y-%m-%dT13:05:00Z", "%Y-%m-%d 00:00:00.000", "%Y年%m月%d日", "%d %b %Y"]
CLEAR += ["%d-%b-%y", "%B %d, %Y", "%d%b%Y", "%d%b%Y:10:30:00", "%A, %dth of %B %Y", "%b. %d %Y 1:05 PM"]
OPEN = {"%d/%m/%Y": "day-first", "%d.%m.%y": "day-first", "%d. %m. %Y": "day-first", "%d-%m-%y": "day-first"}
OPEN |= {"%m/%d/%Y 0:00": "month-first", "%m/%d/%y": "month-first", "%y-%m-%d": "year-first"}
days = st.lists(st.dates(date(1970, 1, 1), date(2060, 1, 1)), min_size=1, max_size=5)


def read(cells, order=None, others=()):
    def column(cells):
        return Column("died", list(cells), [f"row {row + 2}" for row in range(len(cells))])

    return read_dates(column(cells), column([*cells, *others]), order).tolist()


@pytest.mark.parametrize("spelling", CLEAR)
@given(days)
def test_a_clear_spelling_gives_its_day(spelling, days):
    assert read([day.strftime(spelling) for day in days]) == [day.toordinal() for day in days]


@pytest.mark.parametrize("spelling", OPEN)
@given(days)
def test_an_open_spelling_gives_its_day_or_asks_for_the_order(spelling, days):
    cells, expected = [day.strftime(spelling) for day in days], [day.toordinal() for day in days]
    assert read(cells, OPEN[spelling]) == expected
    try:
        found = read(cells)
    except InputError as error:
        found = expected if "date_order" in str(error) else error
    assert found == expected


def test_a_spreadsheets_count_of_days_is_a_date():
    np.testing.assert_array_equal(
        read(["45322", "45322,5", None, "NaT"]), [date(2024, 1, 31).toordinal()] * 2 + [np.nan] * 2
    )


def test_a_patient_outside_the_study_can_settle_the_order():
    assert read(["01/02/2020"], others=["01/13/2020", "text"]) == [date(2020, 1, 2).toordinal()]


@pytest.mark.parametrize(
    ("cells", "order", "words"),
    [
        (["05/05/2020", "01/02/2020"], None, "day-first or month-first: '01/02/2020' in row 3"),
        (["13/01/2020", "01/02/2020", "01/13/2020"], None, "mixes orders.*row 2.*row 4"),
        (["13/01/2020"], "month-first", "whole dates, month-first.*row 2"),
        (["2020-01-02", "2020-03-04", "2020-05-06", "13/01/2020", "25/12/2020"], "day-first", "swapped day and month"),
        *(([cell], None, "whole dates.*row 2") for cell in ("2020", "Mar-15", "03/2015", "31/02/2020", "9999-12-31")),
        *(([cell], None, "whole dates.*row 2") for cell in ("1900-01-01", "734", "99999", "before 1/2/2020")),
    ],
)
def test_a_doubtful_date_is_refused_by_its_row(cells, order, words):
    with pytest.raises(InputError, match=words):
        read(cells, order)
