"""Faults of a network file system that pass, such as a stale handle. They are nobody's mistake, and are tried again."""

import errno
import logging
import os
import time
from collections.abc import Callable

log = logging.getLogger(__name__)

PAUSES_S: tuple[float, ...] = (1, 10, 60)  # before each further try
_TRANSIENT = (errno.ESTALE, errno.EIO, errno.ETIMEDOUT, errno.ENOTCONN, errno.ESHUTDOWN, errno.EHOSTDOWN)
_UNRELATED_AFTER_S = 600


def is_transient(error: BaseException | None) -> bool:
    """Also if it was raised again as a ``UserError``: ``raise ... from None`` only hides the context."""
    while error:
        if isinstance(error, OSError) and error.errno in _TRANSIENT:
            return True
        error = error.__context__
    return False


def tells_of_transient(text: str) -> bool:
    """Of an error in a data loader, another rank or a C library, only the words arrive."""
    return any(os.strerror(number) in text for number in _TRANSIENT)


def retried[Result](action: Callable[[], Result]) -> Result:
    """``action`` must be safe to repeat."""
    failures = 0
    while True:
        started = time.monotonic()
        try:
            return action()
        except Exception as error:
            failures = 1 if time.monotonic() - started > _UNRELATED_AFTER_S else failures + 1
            if not is_transient(error) or failures > len(PAUSES_S):
                raise
            log.warning("  the file system failed, and is tried again in %g s: %s", PAUSES_S[failures - 1], error)
        time.sleep(PAUSES_S[failures - 1])
