"""A particle env's checked settings."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

from sb3x.envs.mpe.sight import Sight
from sb3x.errors import InputError
from sb3x.wrappers.arguments import positive_int


@dataclass(frozen=True)
class Rules:
    n_agents: int
    n_landmarks: int
    max_cycles: int
    continuous_actions: bool
    num_agent_neighbors: int | None = None
    num_landmark_neighbors: int | None = None
    radius: float | None = None
    knn_mode: str = "compact"
    local_ratio: float = 0.0
    terminate_on_success: bool = False

    def __post_init__(self) -> None:
        positive_int("max_cycles", self.max_cycles)
        for name in ("num_agent_neighbors", "num_landmark_neighbors"):
            if (value := getattr(self, name)) is not None:
                positive_int(name, value)
        for name in ("continuous_actions", "terminate_on_success"):
            if (value := getattr(self, name)) not in (True, False):
                raise InputError(f"{name} must be True or False, not {value!r}.")
        ratio: Any = self.local_ratio
        if not (isinstance(ratio, Real) and 0 <= float(ratio) <= 1):
            raise InputError(f"local_ratio must be a number from 0 to 1, not {ratio!r}.")

    def sights(self) -> tuple[Sight, Sight]:
        """That of the landmarks, and that of the other agents."""
        return (
            Sight(self.num_landmark_neighbors, self.radius, self.knn_mode),
            Sight(self.num_agent_neighbors, self.radius, self.knn_mode),
        )
