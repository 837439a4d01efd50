"""Dispatching rules. Under the env's mask, each makes a non-delay schedule."""

from typing import Any

import numpy as np

from sb3x.envs.jobshop.shops import COLUMNS


def shortest_processing_time(observation: Any, mask: Any) -> int:
    """SPT: the job whose next operation is the shortest."""
    return _highest(-observation["jobs"][:, COLUMNS.index("duration")], mask)


def most_work_remaining(observation: Any, mask: Any) -> int:
    """MWKR: the job whose remaining operations take the longest."""
    return _highest(observation["jobs"][:, COLUMNS.index("work_left")], mask)


def most_operations_remaining(observation: Any, mask: Any) -> int:
    """MOR: the job with the most operations left."""
    return _highest(observation["jobs"][:, COLUMNS.index("operations_left")], mask)


def _highest(priorities: np.ndarray, mask: Any) -> int:
    return int(np.where(mask, priorities, -np.inf).argmax())
