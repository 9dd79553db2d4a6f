"""The two ways in which Coverslip says no."""


class InputError(Exception):
    """The user's input cannot be used. The message names the thing, the cause and the remedy."""


class RunError(Exception):
    """Work began and could not be finished."""
