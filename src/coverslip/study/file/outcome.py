"""The keys of `[outcome]`: those of survival, or those of classes."""

from typing import Annotated, Literal, Self

from pydantic import model_validator

from coverslip.cohort.dates import DateOrder
from coverslip.cohort.values import canonical
from coverslip.study.file.keys import OneOrMore, Positive, Section, Values, key
from coverslip.text import some

_OF_CLASSES = {"label", "classes", "coverage"}
_OF_LENGTHS = {"time", "censored_time"}
_OF_DATES = {"start_date", "end_date", "censored_date", "date_order"}


class OutcomeSection(Section):
    time: str = key("", "The column of times to the event, or to the last follow-up.")
    censored_time: str | None = key(None, "The column of last follow-up, where `time` holds only events (as at GDC).")
    start_date: str = key("", "Instead of `time`: the column of dates from which time counts.")
    end_date: str = key("", "The column of dates of the event, or of the last follow-up.")
    censored_date: str | None = key(
        None, "The column of last follow-up, where `end_date` holds only events. `event` is then optional."
    )
    date_order: DateOrder | None = key(
        None, '`"day-first"`, `"month-first"` or `"year-first"`. Needed only if a column leaves it open.'
    )
    time_unit: Literal["days", "weeks", "months", "years"] | None = key(
        None, "By default, the unit in the column's name, or days between dates."
    )
    event: str = key("", "The column that says whether the event was seen.")
    event_value: Values = key([], "Its value, or values, for an event. Tables use 1 for either meaning.")
    censored_value: Values = key([], 'Its values for no event. Needed only if there are several, or if it is `""`.')
    horizons: Annotated[list[Positive], OneOrMore] | None = key(
        None, "Times at which survival is predicted. By default 1, 3 and 5 years."
    )
    label: str | None = key(None, "Instead of all the above: the column of classes.")
    classes: Values = key([], "Use only the samples with these labels. By default, every label is a class.")
    coverage: float = key(0.9, "How often a prediction's set of classes should hold the true one.", gt=0, lt=1)

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        given = self.model_fields_set
        if stray := sorted(given - _OF_CLASSES if self.label else given & _OF_CLASSES):
            fault = "is for survival, and `label` is for classes" if self.label else "needs `label`"
            raise ValueError(f"`{stray[0]}` {fault}")
        if given & _OF_LENGTHS and given & _OF_DATES:
            raise ValueError(
                f"`{min(given & _OF_LENGTHS)}` is for lengths of time, and `{min(given & _OF_DATES)}` is for dates"
            )
        needed = ["start_date", "end_date"] if given & _OF_DATES else ["time"]
        if not self.censored_date or given & {"event", "event_value", "censored_value"}:
            needed += ["event", "event_value"]
        for name in () if self.label else needed:
            if not getattr(self, name):
                meaning = type(self).model_fields[name].description
                raise ValueError(f"`{name}` is missing. {meaning} To predict a class, set `label` instead")
        if both := set(map(canonical, self.event_value)) & set(map(canonical, self.censored_value)):
            raise ValueError(f"{min(both)!r} is in both `event_value` and `censored_value`")
        return self

    @property
    def columns(self) -> list[str]:
        """Those that hold the answer, and so cannot be covariates."""
        names = (self.time, self.censored_time, self.end_date, self.censored_date, self.event, self.label)
        return [name for name in names if name]

    @property
    def event_rule(self) -> str:
        """What counts as an event, in words."""
        return f"{self.event} is {some(self.event_value)}" if self.event else f"{self.end_date} has a date"
