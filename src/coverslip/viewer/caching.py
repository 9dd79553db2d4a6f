"""A cache for the server's threads."""

import functools
import threading
from collections.abc import Callable
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


def shared_cache(make: Callable[P, T], size: int = 1) -> Callable[P, T]:
    """Keeps the latest results. A view's tiles are asked for at once, and all but one wait for the work they share."""
    lock, cached = threading.Lock(), functools.lru_cache(size)(make)

    def get(*args: P.args, **kwargs: P.kwargs) -> T:
        with lock:
            return cached(*args, **kwargs)  # type: ignore[arg-type]

    return get
