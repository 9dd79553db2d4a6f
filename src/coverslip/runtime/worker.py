"""The program that a worker runs: take a unit from the supervisor, do it, answer."""

import contextlib
import errno
import logging
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from typing import Any

import psutil

from coverslip.errors import InputError, RunError
from coverslip.runtime import progress
from coverslip.runtime.process import Failure
from coverslip.store.atomic import cannot_write, unwritable

_REPORT_SECONDS = 0.2
_WATCH_SECONDS = 0.5
_LAPSES = (errno.EIO, errno.ESTALE, errno.ETIMEDOUT, errno.EAGAIN, errno.ENOMEM, errno.EMFILE, errno.ENFILE)


class _Channel(logging.Handler):
    """Carries results, progress and log lines to the supervisor."""

    def __init__(self) -> None:
        super().__init__()
        self._pipe = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)  # What a library prints must not enter the pipe.
        self._sending, self._reported = threading.Lock(), 0.0

    def send(self, kind: str, value: Any) -> None:
        message = pickle.dumps((kind, value))
        with self._sending:
            try:
                self._pipe.write(message)
                self._pipe.flush()
            except OSError:  # Windows reports a broken pipe as an invalid argument.
                os._exit(1)  # The supervisor is gone.

    def emit(self, record: logging.LogRecord) -> None:
        self.send("log", (record.levelno, record.getMessage()))

    def report(self, fraction: float) -> None:
        if time.monotonic() - self._reported > _REPORT_SECONDS:
            self._reported = time.monotonic()
            self.send("progress", fraction)


def _end_with(supervisor: int) -> None:
    """A supervisor that is killed cannot stop its workers, which would keep their cores and GPUs."""
    with contextlib.suppress(psutil.NoSuchProcess):
        process = psutil.Process(supervisor)
        while process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_WATCH_SECONDS)
    os._exit(1)


def _answer(call: bytes) -> Any:
    try:
        function, unit = pickle.loads(call)
        return function(unit)
    except InputError as error:
        return Failure(str(error), bad_input=True, passing=_is_lapse(error.__cause__))
    except RunError as error:
        return Failure(str(error), fatal=True)
    except Exception as error:
        if cannot_write(error):
            return Failure(str(unwritable(error)), fatal=True)
        return Failure(f"{type(error).__name__}: {error}", details=traceback.format_exc(), passing=_is_lapse(error))


def _is_lapse(error: BaseException | None) -> bool:
    return isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno in _LAPSES)


def serve(supervisor: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the supervisor's to handle.
    threading.Thread(target=_end_with, args=(supervisor,), daemon=True).start()
    channel = _Channel()
    progress.listeners.append(channel.report)
    logger = logging.getLogger("coverslip")
    logger.addHandler(channel)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    orders = open(0, "rb")  # noqa: SIM115
    while orders.peek(1):
        channel.send("result", pickle.dumps(_answer(pickle.load(orders))))


if __name__ == "__main__":
    serve(int(sys.argv[1]))
