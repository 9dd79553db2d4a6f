"""The program that a worker runs: take a unit from the supervisor, do it, answer."""

import logging
import os
import pickle
import signal
import threading
import time
import traceback
from typing import Any

from coverslip.errors import InputError, RunError
from coverslip.runtime import progress
from coverslip.runtime.workers import Failure

_REPORT_SECONDS = 0.2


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
            except BrokenPipeError:
                os._exit(1)  # The supervisor is gone.

    def emit(self, record: logging.LogRecord) -> None:
        self.send("log", (record.levelno, record.getMessage()))

    def report(self, fraction: float) -> None:
        if time.monotonic() - self._reported > _REPORT_SECONDS:
            self._reported = time.monotonic()
            self.send("progress", fraction)


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the supervisor's to handle.
    channel = _Channel()
    progress.listeners.append(channel.report)
    logger = logging.getLogger("coverslip")
    logger.addHandler(channel)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    orders = open(0, "rb")  # noqa: SIM115
    while orders.peek(1):
        function, unit = pickle.load(orders)
        try:
            result = function(unit)
        except InputError as error:
            result = Failure(str(error), bad_input=True)
        except RunError as error:
            result = Failure(str(error), fatal=True)
        except Exception as error:
            result = Failure(f"{type(error).__name__}: {error}", details=traceback.format_exc())
        channel.send("result", result)


if __name__ == "__main__":
    serve()
