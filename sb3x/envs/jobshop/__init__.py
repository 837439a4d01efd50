"""The job shop scheduling problem."""

from sb3x.envs.jobshop.env import JobShopEnv
from sb3x.envs.jobshop.rules import (
    most_operations_remaining,
    most_work_remaining,
    shortest_processing_time,
)

__all__ = [
    "JobShopEnv",
    "most_operations_remaining",
    "most_work_remaining",
    "shortest_processing_time",
]
