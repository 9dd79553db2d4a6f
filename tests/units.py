"""Units of work that misbehave, in a module that workers can import."""

import errno
import logging
import os
import signal
import time

from coverslip.errors import InputError, RunError
from coverslip.store.atomic import write_text


def behave(how):
    print("noise on standard output")
    if how == "crash":
        os.abort()
    if how == "hang":
        time.sleep(60)
    if how in ("refuse", "fatal", "bug"):
        raise {"refuse": InputError, "fatal": RunError, "bug": KeyError}[how](how)
    logging.getLogger("coverslip.unit").warning("did %s", how)
    return os.getpid(), os.environ["COVERSLIP_DEVICE"]


def die_once(marker):
    """As under the out-of-memory killer, while other workers hold the memory."""
    if not marker.exists():
        marker.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return "done"


def lapse_once(marker):
    if not marker.exists():
        marker.touch()
        raise InputError("it cannot be opened") from OSError(errno.ESTALE, "Stale file handle")
    return "done"


def linger(marker):
    """Says which process it is, and waits. Where that has been said, it is done."""
    if not marker.exists():
        write_text(marker, str(os.getpid()))
        time.sleep(300)
    return "done"


def crash_on_p1(job):
    from coverslip.study.extraction.steps import process_slide

    return os.abort() if job.file.name == "P1" else process_slide(job)
