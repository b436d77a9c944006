"""On PYTHONPATH, this gives every process a file system without flock, and with stale handles.

Each file in the folder $STALE_HANDLES has a module's name and the end of a path. The first time that a process which
runs that module opens such a path, it fails, and the file is deleted.
"""

import errno
import fcntl
import os
import sys
from contextlib import suppress
from pathlib import Path


def no_flock(*_):
    raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))


def fail_once(event, arguments):
    for token, (module, ending) in FAULTS.items() if event == "open" else ():
        if module in sys.orig_argv and str(arguments[0]).endswith(ending) and token.exists():
            token.unlink()
            raise OSError(errno.ESTALE, os.strerror(errno.ESTALE), arguments[0])


fcntl.flock = no_flock
FAULTS = {}
for token in Path(os.environ["STALE_HANDLES"]).iterdir():
    with suppress(FileNotFoundError):
        FAULTS[token] = token.read_text().split()
sys.addaudithook(fail_once)
