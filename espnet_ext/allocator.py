"""glibc hands large blocks back to the system at once, and a network's next step on a CPU faults them in again."""

import ctypes
import os
import platform

# By the variable that sets it as a process starts: mallopt's number for it, and its bytes.
_THRESHOLDS = {"MALLOC_TRIM_THRESHOLD_": (-1, 1 << 29), "MALLOC_MMAP_THRESHOLD_": (-3, 1 << 25)}
KEEP_FREED_MEMORY = {variable: str(size) for variable, (_, size) in _THRESHOLDS.items()}  # for a child's environment


def keep_freed_memory() -> None:
    """The same in this process, except where the user has set a threshold."""
    if platform.libc_ver()[0] == "glibc":
        for variable, (parameter, size) in _THRESHOLDS.items():
            if variable not in os.environ:
                ctypes.CDLL(None).mallopt(parameter, size)
