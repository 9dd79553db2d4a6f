"""Bags that a worker keeps in memory from one epoch, and one fold, to the next."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")


class BagCache:
    """Whatever comes first stays. An epoch visits every bag in turn, so evicting the oldest would never give a hit."""

    def __init__(self) -> None:
        self.budget = 1 << 30
        """Bytes. Bags beyond it are read from disk each time, which changes the speed and not the result."""
        self._kind: Hashable = None
        self._items: dict[Hashable, Any] = {}
        self._bytes = 0
        self._lock = threading.Lock()

    def hold(self, kind: Hashable) -> None:
        """Say what kind of item comes next. Items of another kind are dropped."""
        if kind != self._kind:
            self._kind, self._items, self._bytes = kind, {}, 0

    def get(self, key: Hashable, load: Callable[[], T]) -> T:
        if key in self._items:
            return self._items[key]
        item: Any = load()
        with self._lock:
            if self._bytes + item.nbytes <= self.budget:
                self._items[key] = item
                self._bytes += item.nbytes
        return item


cache = BagCache()
