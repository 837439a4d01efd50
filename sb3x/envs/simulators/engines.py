"""What the drones and football share: an engine in this process, and a team that plays on it."""

from abc import ABC, abstractmethod
from typing import Any, Generic, NoReturn, TypeVar

import numpy as np
from gymnasium import spaces

from sb3x.envs.team.base import BaseTeamEnv, Info
from sb3x.envs.team.spaces import Roster, TeamObservation, numbered
from sb3x.wrappers.arguments import positive_int, refuse_options


class Engine(ABC):
    """One episode at a time, for agents that share a reward. `obs` and `alive` are kept current."""

    action_spaces: list[spaces.Space[Any]]
    obs: np.ndarray
    alive: np.ndarray

    def __init__(self, episode_length: int | None) -> None:
        is_unlimited = episode_length is None
        self._limit = np.inf if is_unlimited else positive_int("episode_length", episode_length)
        self._n_steps = 0

    def __getstate__(self) -> NoReturn:
        raise TypeError("its state is in the simulator")

    def reset(self, rng: np.random.Generator, options: Info | None) -> None:
        refuse_options(type(self).__name__, options)
        self._n_steps = 0
        self._restart(rng)

    def step(self, actions: np.ndarray) -> tuple[float, bool, bool]:
        """Returns the reward, `terminated` and `truncated`."""
        self._n_steps += 1
        reward, terminated, truncated = self._advance(actions)
        is_cut_off = (truncated or self._n_steps >= self._limit) and not terminated
        return float(reward), bool(terminated), bool(is_cut_off)

    def state(self) -> np.ndarray:
        return self.obs.ravel()

    def last_info(self) -> Info:
        return {}

    @abstractmethod
    def _restart(self, rng: np.random.Generator) -> None: ...

    @abstractmethod
    def _advance(self, actions: np.ndarray) -> tuple[float, bool, bool]: ...

    @abstractmethod
    def close(self) -> None:
        """It may be called more than once."""


EngineT = TypeVar("EngineT", bound=Engine)


class EngineTeamEnv(BaseTeamEnv, Generic[EngineT]):
    """The agents are named `kind_0`, `kind_1` and so on."""

    def __init__(self, engine: EngineT, kind: str) -> None:
        self.engine = engine
        n_agents, obs_size = engine.obs.shape
        roster = Roster.of(numbered(kind, n_agents))
        super().__init__(roster, obs_size, len(engine.state()), engine.action_spaces)

    def _restart(self, seed: int | None, options: Info | None) -> tuple[TeamObservation, Info]:
        self.engine.reset(self.np_random, options)
        return self._observe(), {}

    def _advance(self, actions: np.ndarray) -> tuple[TeamObservation, np.ndarray, bool, bool, Info]:
        was_alive = self.engine.alive
        reward, terminated, truncated = self.engine.step(actions)
        info = self.engine.last_info() if terminated or truncated else {}
        return self._observe(), reward * was_alive, terminated, truncated, info

    def _observe(self) -> TeamObservation:
        alive = self.engine.alive.astype(np.int8)
        mask = alive[:, None] * self.actions.slots
        mask[:, 0] = 1
        obs = (alive[:, None] * self.engine.obs).astype(np.float32)
        state = self.engine.state().astype(np.float32)
        return {"obs": obs, "state": state, "action_mask": mask, "alive": alive}

    def close(self) -> None:
        self.engine.close()
