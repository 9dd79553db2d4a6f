"""Workers are sent paths, so each must see the same files as the command that sent them."""

import socket
from pathlib import Path

from coverslip.errors import RunError


def require_visible(*paths: Path) -> None:
    """Stop the run, rather than blame a slide or write results where nobody will find them."""
    if missing := next((path for path in paths if not path.exists()), None):
        raise RunError(
            f"A worker on {socket.gethostname()} cannot see {missing}. Inputs, weights, the store and the results "
            "must be on a file system that every worker has, under the same path."
        )
