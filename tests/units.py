"""Units of work that misbehave, in a module that workers can import."""

import logging
import os
import time

from coverslip.errors import InputError, RunError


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
