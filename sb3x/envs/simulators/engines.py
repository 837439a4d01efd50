"""Teams in which each episode runs on an engine of its own."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, Self

import numpy as np
from gymnasium import spaces

from sb3x.envs.team.batched import BatchedTeamEnv, TeamSimulator
from sb3x.envs.team.spaces import Roster, TeamObservation
from sb3x.wrappers.pictures import positive_int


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

    def reset(self, rng: np.random.Generator) -> None:
        self._n_steps = 0
        self._restart(rng)

    def step(self, actions: np.ndarray) -> tuple[np.ndarray, bool, bool]:
        """Returns each agent's reward, `terminated` and `truncated`."""
        self._n_steps += 1
        was_alive = self.alive
        reward, terminated, truncated = self._advance(actions)
        is_cut_off = (truncated or self._n_steps >= self._limit) and not terminated
        return float(reward) * was_alive, bool(terminated), bool(is_cut_off)

    def state(self) -> np.ndarray:
        return self.obs.ravel()

    def last_info(self) -> dict[str, Any]:
        return {}

    @abstractmethod
    def _restart(self, rng: np.random.Generator) -> None: ...

    @abstractmethod
    def _advance(self, actions: np.ndarray) -> tuple[float, bool, bool]: ...

    @abstractmethod
    def close(self) -> None:
        """It may be called more than once."""


class Engines(TeamSimulator):
    def __init__(self, batch_shape: tuple[int, ...], open_engine: Callable[[], Engine]) -> None:
        first = open_engine()
        super().__init__(batch_shape, first.action_spaces)
        self.engines = [first, *(open_engine() for _ in range(1, self.n_lanes))]
        self.obs_size, self.state_size = first.obs.shape[1], len(first.state())

    def _restart(self, lanes: Sequence[int], rngs: Sequence[np.random.Generator]) -> None:
        for lane, rng in zip(lanes, rngs, strict=True):
            self.engines[lane].reset(rng)

    def _advance(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        steps = [engine.step(own) for engine, own in zip(self.engines, actions, strict=True)]
        rewards, terminated, truncated = map(np.array, zip(*steps, strict=True))
        return rewards, terminated, truncated

    def _observe_all(self) -> TeamObservation:
        alive = np.array([engine.alive for engine in self.engines], np.int8)
        obs = np.array([engine.obs for engine in self.engines], np.float32)
        obs[alive == 0] = 0
        masks = alive[..., None] * self.actions.slots
        masks[..., 0] = 1
        state = np.array([engine.state() for engine in self.engines], np.float32)
        return {"obs": obs, "state": state, "action_mask": masks, "alive": alive}

    def _last_info(self, lane: int) -> dict[str, Any]:
        return self.engines[lane].last_info()


class EngineTeamEnv(BatchedTeamEnv[Engines]):
    def __init__(self, open_engine: Callable[[], Engine], kind: str) -> None:
        self._open_engine = open_engine
        super().__init__(Roster.of([]))
        self.roster = Roster.of(f"{kind}_{row}" for row in range(self.simulator.n_agents))

    @property
    def engine(self) -> Any:
        return self.simulator.engines[self.lane or 0]

    def _make_simulator(self, batch_shape: tuple[int, ...]) -> Engines:
        return Engines(batch_shape, self._open_engine)

    def lanes(self, n_lanes: int) -> list[Self]:
        self.close()  # The lanes take this env's place, and nothing else would close it.
        return super().lanes(n_lanes)

    def close(self) -> None:
        self.engine.close()
