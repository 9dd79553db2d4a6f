"""The keys of `[outcome]`: those of survival, or those of classes."""

from typing import Annotated, Literal, Self

from pydantic import model_validator

from coverslip.study.file.keys import OneOrMore, Positive, Section, Values, key

_OF_CLASSES = {"label", "classes", "coverage"}


class OutcomeSection(Section):
    time: str = key("", "The column of times to the event, or to the last follow-up.")
    censored_time: str | None = key(None, "The column of last follow-up, where `time` holds only events (as at GDC).")
    time_unit: Literal["days", "weeks", "months", "years"] | None = key(
        None, "By default, the unit in the column's name."
    )
    event: str = key("", "The column that says whether the event was seen.")
    event_value: Values = key([], "Its value, or values, for an event. Tables use 1 for either meaning.")
    censored_value: Values = key([], "Its values for no event. Needed only if there are several.")
    horizons: Annotated[list[Positive], OneOrMore] | None = key(
        None, "Times at which survival is predicted. By default 1, 3 and 5 years."
    )
    label: str | None = key(None, "Instead of all the above: the column of classes.")
    classes: Values = key([], "Use only the samples with these labels. By default, every label is a class.")
    coverage: float = key(0.9, "How often a prediction's set of classes should hold the true one.", gt=0, lt=1)

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if stray := sorted(self.model_fields_set - _OF_CLASSES if self.label else self.model_fields_set & _OF_CLASSES):
            fault = "is for survival, and `label` is for classes" if self.label else "needs `label`"
            raise ValueError(f"`{stray[0]}` {fault}")
        for name in () if self.label else ("time", "event", "event_value"):
            if not getattr(self, name):
                meaning = type(self).model_fields[name].description
                raise ValueError(f"`{name}` is missing. {meaning} To predict a class, set `label` instead")
        return self

    @property
    def columns(self) -> list[str]:
        """Those that hold the answer, and so cannot be covariates."""
        return [name for name in (self.time, self.censored_time, self.event, self.label) if name]
