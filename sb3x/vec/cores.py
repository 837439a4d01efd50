"""How much of the machine this process may use."""

import os


def usable_cores() -> int:
    """Those that `taskset` or a cluster's scheduler has left it, where the system tells."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
