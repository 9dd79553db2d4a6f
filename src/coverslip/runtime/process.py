"""One supervised process: a fresh interpreter that never imports the caller's script, and lives from unit to unit."""

import contextlib
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from coverslip.runtime.seating import Seat

_THREAD_VARIABLES = ("COVERSLIP_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_FIXED = {"OPENVINO_TELEMETRY_OPTOUT": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "CUBLAS_WORKSPACE_CONFIG": ":4096:8"}
_KILLED = -9

Listener = Callable[[str, Any], None]
"""Hears "progress" with a fraction, "log" with a level and a line, and "silence" for each second without a word."""


@dataclass(frozen=True)
class Failure:
    reason: str
    bad_input: bool = False
    """The unit raised `InputError`: trying again would not help."""
    fatal: bool = False
    """It raised `RunError`: the other units would fail in the same way."""
    details: str = ""
    passing: bool = False
    """The cause may have been the machine's, such as a lack of memory or a file server's lapse."""


class Process:
    """Calls and results cross as pickles, so that whoever only carries them imports nothing."""

    def __init__(self, seat: Seat, folder: str | None = None) -> None:
        environment = os.environ | _FIXED | dict.fromkeys(_THREAD_VARIABLES, str(seat.threads))
        environment |= {"COVERSLIP_DEVICE": seat.device, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        if seat.memory:
            environment["COVERSLIP_MEMORY_GB"] = str(seat.memory / 2**30)
        command = [sys.executable, "-P", "-m", "coverslip.runtime.worker", str(os.getpid())]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, cwd=folder
        )
        self._messages: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        threading.Thread(target=self._read, daemon=True).start()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe, contextlib.suppress(EOFError, pickle.UnpicklingError):
            while True:
                self._messages.put(pickle.load(pipe))
        self._messages.put(("ended", self._process.wait()))

    def call(self, call: bytes, silence: float, listen: Listener) -> bytes:
        """The result of a function and its unit, or a `Failure`."""
        assert self._process.stdin
        with contextlib.suppress(OSError, ValueError):  # The reader reports a process that has ended.
            pickle.dump(call, self._process.stdin)
            self._process.stdin.flush()
        silent = 0  # Counted, since the clock runs on while a job is suspended.
        while silent < silence:
            try:
                kind, value = self._messages.get(timeout=1)
            except queue.Empty:
                kind, value = "silence", None
            if kind == "result":
                return value
            if kind == "ended":
                cause = "was killed, probably for lack of memory" if value == _KILLED else f"crashed (status {value})"
                return self._fail(Failure(f"its process {cause}", passing=True))
            silent = silent + 1 if kind == "silence" else 0
            listen(kind, value)
        return self._fail(Failure(f"it made no progress for {silence:g} seconds, and was stopped", passing=True))

    def _fail(self, failure: Failure) -> bytes:
        self.stop()
        return pickle.dumps(failure)

    def stop(self) -> None:
        assert self._process.stdin
        self._process.kill()
        with contextlib.suppress(subprocess.TimeoutExpired):  # One that waits for a dead file server cannot end.
            self._process.wait(10)
        with contextlib.suppress(OSError):
            self._process.stdin.close()
