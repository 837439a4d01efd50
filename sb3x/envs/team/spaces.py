"""The shape that every team has: its roster, its observation space and its action space."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from sb3x.errors import InputError
from sb3x.wrappers.action_structure import ActionStructure

TeamObservation = dict[str, np.ndarray]

_KEYS = {"obs", "state", "action_mask", "alive"}
_NUMBER_AT_THE_END = re.compile(r"[\W_]*\d+$")


@dataclass(frozen=True)
class Roster:
    """Who plays. An agent's place in `agents` is its row in every array."""

    agents: tuple[str, ...]
    groups: dict[str, tuple[int, ...]]
    """The rows of each kind of agent, in order of first appearance."""
    competitive: bool = False
    """Whether the groups play against each other."""
    structures: tuple[ActionStructure, ...] | None = None
    """In a team of unlike agents, what each one's row of the action stands for."""

    @classmethod
    def of(cls, agents: Iterable[object], competitive: bool = False) -> Self:
        """Groups the agents by name: `adversary_0` is in `adversary`."""
        names = tuple(map(str, agents))
        groups: dict[str, tuple[int, ...]] = {}
        for row, name in enumerate(names):
            group = _NUMBER_AT_THE_END.sub("", name) or "agent"
            groups[group] = (*groups.get(group, ()), row)
        return cls(names, groups, competitive)


def numbered(kind: str, n_agents: int) -> list[str]:
    """Names as PettingZoo gives them: `ally_0`, `ally_1` and so on."""
    return [f"{kind}_{number}" for number in range(n_agents)]


def is_team(observation_space: Any) -> bool:
    if not isinstance(observation_space, spaces.Dict) or set(observation_space.spaces) != _KEYS:
        return False
    if not all(isinstance(part, spaces.Box) for part in observation_space.values()):
        return False
    parts: Any = observation_space
    obs, mask, alive = parts["obs"].shape, parts["action_mask"].shape, parts["alive"].shape
    return len(obs) == len(mask) == 2 and obs[:1] == mask[:1] == alive


def slots_of(observation_space: Any, action_space: Any) -> np.ndarray | None:
    """`action_slots`, from a discrete team's own spaces. None for any other env."""
    if not (isinstance(action_space, spaces.MultiDiscrete) and is_team(observation_space)):
        return None
    return np.arange(observation_space["action_mask"].shape[1]) < action_space.nvec[:, None]


def team_spaces(
    obs_size: int, state_size: int, action_spaces: Sequence[spaces.Space[Any]]
) -> tuple[spaces.Dict, spaces.MultiDiscrete | spaces.Box]:
    """A team's observation space and action space.

    `obs_size` is that of the widest observation. `action_spaces` has one for each agent: all
    `Discrete`, or all `Box`.
    """
    slots = action_slots(action_spaces)
    observation_space = spaces.Dict(
        obs=spaces.Box(-np.inf, np.inf, (len(slots), obs_size), np.float32),
        state=spaces.Box(-np.inf, np.inf, (state_size,), np.float32),
        action_mask=spaces.Box(0, 1, slots.shape, np.int8),
        alive=spaces.Box(0, 1, (len(slots),), np.int8),
    )
    boxes = [space for space in action_spaces if isinstance(space, spaces.Box)]
    if not boxes:
        return observation_space, spaces.MultiDiscrete(slots.sum(axis=1))
    low, high = -np.ones(slots.shape, np.float32), np.ones(slots.shape, np.float32)
    low[slots] = np.concatenate([box.low.ravel() for box in boxes])
    high[slots] = np.concatenate([box.high.ravel() for box in boxes])
    return observation_space, spaces.Box(low, high, dtype=np.float32)


def action_slots(action_spaces: Sequence[spaces.Space[Any]]) -> np.ndarray:
    """Booleans `[agents, A]`: the actions, or the dimensions, that each agent has.

    For discrete actions, `action_mask[slots] > 0` is the flat mask of `action_masks()`.
    """
    choices = [space.n for space in action_spaces if isinstance(space, spaces.Discrete)]
    dimensions = [space.low.size for space in action_spaces if isinstance(space, spaces.Box)]
    counts = np.array(choices or dimensions)
    if not 0 < len(counts) == len(action_spaces):
        kinds = ", ".join(dict.fromkeys(map(str, action_spaces))) or "no agents"
        raise InputError(f"A team's actions must be all Discrete or all Box, but it has {kinds}.")
    return np.arange(counts.max()) < counts[:, None]
