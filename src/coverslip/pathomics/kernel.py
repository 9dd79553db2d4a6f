"""Numba kernels that import Numba at their first call, so that listing the features does not."""

from collections.abc import Callable
from functools import cached_property, update_wrapper
from typing import Any


class Kernel:
    """Decorates a plain loop: compiled, cached on disk, run without the GIL. Dividing by zero gives NaN or infinity."""

    def __init__(self, function: Callable[..., Any]) -> None:
        update_wrapper(self, function)
        self._function = function

    @cached_property
    def _compiled(self) -> Any:
        import numba

        return numba.njit(self._function, cache=True, nogil=True, error_model="numpy")

    @property
    def _numba_type_(self) -> Any:
        """Numba asks for this when one kernel calls another."""
        return self._compiled._numba_type_

    def __call__(self, *arguments: Any) -> Any:
        return self._compiled(*arguments)
