"""How a team's policy explores in training: from the envs' arrays to theirs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch as th

from sb3x.networks.team.actors import Memory
from sb3x.networks.team.frames import Frames
from sb3x.networks.team.policy import TeamPolicy

AgentInputs = Sequence[np.ndarray]
"""The `obs`, `action_mask` and `alive` of a batch of envs."""


class Runner:
    """For any actor, on any device."""

    def __init__(self, policy: TeamPolicy) -> None:
        self._actor, self._device = policy.actor, policy.device
        space: Any = policy.action_space
        self._bounds = (space.low, space.high) if policy.is_continuous else None

    def step(self, inputs: AgentInputs, memory: Memory, level: float) -> tuple[np.ndarray, Memory]:
        """`Actor.step`."""
        parts = (th.as_tensor(part, dtype=th.float32, device=self._device) for part in inputs)
        with th.inference_mode():
            actions, memory = self._actor.step(Frames.of_step(*parts), memory, level)
        return actions.cpu().numpy(), memory

    def for_env(self, actions: np.ndarray) -> np.ndarray:
        """`TeamPolicy.for_env`."""
        if self._bounds is None:
            return actions
        low, high = self._bounds
        return np.minimum(np.maximum(low + (high - low) * ((actions + 1) / 2), low), high)
