"""Reasons for exclusion that say more of one item than it shares with the others."""


class DetailedReason(str):
    """A reason that names a row, a value or another file. It reads as the whole sentence.

    Summaries group exclusions by `cause`, which leaves that detail out.
    """

    cause: str


def detailed(text: str, *, cause: str) -> DetailedReason:
    """Return the reason `text`, to be grouped with others of the same `cause`."""
    reason = DetailedReason(text)
    reason.cause = cause
    return reason


def cause_of(reason: str) -> str:
    """Return the part of a reason that other items may share."""
    return reason.cause if isinstance(reason, DetailedReason) else reason


def for_its_patient(reason: str) -> DetailedReason:
    """Return why a slide is excluded, given why its patient is."""
    prefix = "its patient is excluded: "
    return detailed(prefix + reason, cause=prefix + cause_of(reason))
