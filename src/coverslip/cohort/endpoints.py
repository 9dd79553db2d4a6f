"""The endpoint that a column's name, or a status, speaks of."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from coverslip.cohort.column_names import words


@dataclass(frozen=True)
class Endpoint:
    name: str
    is_death: bool
    """Whether only a death can be its event."""
    pattern: str
    """The words that name it."""
    is_vague: bool = False
    """Whether those words are also used for the endpoints that are akin to it."""

    def differs_from(self, other: "Endpoint") -> bool:
        """Tell whether the two cannot be one endpoint under two names."""
        if self.is_death != other.is_death:
            return True
        return self.name != other.name and not (self.is_vague or other.is_vague)


OVERALL = "overall survival"
# The first that fits a name is taken, so the disease comes before death, as in `time_to_relapse_or_death`.
_ENDPOINTS = (
    Endpoint("progression-free survival", False, r"pf[si]|ttp|progression free"),
    Endpoint("disease-free survival", False, r"i?df[si]|rf[si]|ttr|(disease|recurrence|relapse) free"),
    Endpoint("metastasis-free survival", False, r"d?mf[si]|drf[si]|(metastasis|mets) free"),
    Endpoint("event-free survival", False, r"efs|event free", is_vague=True),
    Endpoint("progression", False, r"progress(ion|ed)|new tumou?r event", is_vague=True),
    Endpoint("recurrence", False, r"recur(rence|red)?|relapsed?|bcr", is_vague=True),
    Endpoint("metastasis", False, r"to (distant )?metastasis|(metastasis|mets) event", is_vague=True),
    Endpoint(
        "disease-specific survival",
        True,
        r"dss|b?css|(disease|cancer|cause) (specific|related)|(dead|died|death) (of|from) (\w+ )?(disease|cancer)",
    ),
    Endpoint("death of some cause", True, r"cause of death|death cause|dod", is_vague=True),
    Endpoint(OVERALL, True, r"os|overall survival|vital ?status"),
    Endpoint(OVERALL, True, r"death|dead|died|deceased|alive", is_vague=True),
)
# These may follow an abbreviation with no break, as in OSMONTHS and pfs5. OS9 is a gene.
_JOINED = r"(time|stat(us)?|event|cens\w*|days|months|years|(?!9\b)\d+\w*)?"
_FOLLOW_UP = (
    r"follow ?up|(?<!5 )fu|last (contact|seen|visit|known)|surv(ival|ived)?|censor\w*|cens|to event|event time|"
    r"(treatment|(primary )?therapy) outcome( first course| success)?"
)
# A relapse that a time counts from, or that an event is without, is not the endpoint. Freedom from it is.
_NOT_THE_ENDPOINT = re.compile(
    r"(?<!free )(?<!freedom )\b(from|since|after|post|without) (first |local )?(recurrence|relapse|progression)\b"
)
_FILLER = re.compile(
    r"time|status|event|flag|indicator|ind|code|binary|bin|date|dt|(day|week|month|year|yr|mo)s?|\d+[a-z]*|[ymds]|"
    r"to|of|at|in|from|since|or|is|after|within|last|first|total|age|length|duration|interval|log|free|overall|"
    r"diag\w*|dx|path|surgery|initial|treatment|demographic|patient|cdr|local|distant|disease|specific|lost|type|site|"
    r"period|reason|one|two|three|five|ten"
)


def endpoint_in(name: str) -> Endpoint | None:
    """Return the endpoint that a column is named after, if any."""
    spelled = _NOT_THE_ENDPOINT.sub(" ", words(name))
    return next(
        (endpoint for endpoint in _ENDPOINTS if re.search(rf"\b({endpoint.pattern}){_JOINED}\b", spelled)), None
    )


def endpoint_of_events(column: str, event_values: Iterable[object]) -> Endpoint | None:
    """Return the endpoint of a status column, by its name or else by the values that count as events."""
    if named := endpoint_in(column):
        return named
    endpoints = [endpoint_in(str(value)) for value in event_values]
    # An event of unknown meaning beside `Dead` may well be a relapse.
    if not all(endpoints):
        return next((endpoint for endpoint in endpoints if endpoint and not endpoint.is_death), None)
    return min(filter(None, endpoints), key=lambda endpoint: endpoint.is_death, default=None)


def names_follow_up(name: str) -> bool:
    """Tell whether a column is named only for what became of a patient, as `DSS` is and `recurrence_score` is not."""
    subjects = "|".join([_FOLLOW_UP, *(endpoint.pattern for endpoint in _ENDPOINTS)])
    rest, count = re.subn(rf"\b({subjects}){_JOINED}\b", " ", words(name))
    return count > 0 and all(_FILLER.fullmatch(word) for word in rest.split())
