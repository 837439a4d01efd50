"""Envs whose dynamics are written once, for one episode and for a batch of them."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Any, Generic, Protocol, Self, TypeVar

import gymnasium as gym
import numpy as np

from sb3x.errors import InputError
from sb3x.wrappers.stack import MASK_METHOD

# An index into the batch axis. `()` takes the whole array, whether or not it has that axis.
Lane = int | tuple[()]


class Simulator(Protocol):
    """Independent episodes, one in each lane of a leading batch axis.

    A lone env's simulator has no such axis: its totals are then scalars, on which numpy is
    much quicker than on arrays of one.

    These members are optional, and save time:

    - `reset_many(lanes, rngs)` stands in for a `reset` of each, and `infos()` for every `info`.
    - `forbids_actions = False` says that every mask is all True, which spares the audit.
    - `n_illegal` is how many lanes broke their masks in the last step. Having it takes the place
      of the audit, and promises that every mask leaves a legal action.

    If its env has `keeps_score` in its metadata, `score` is each lane's return to report.
    """

    def reset(self, lane: Lane, rng: np.random.Generator) -> None:
        """Start a new episode in one lane."""

    def step(self, actions: np.ndarray) -> tuple[Any, Any, Any]:
        """Advance every lane. Returns the rewards, `terminated` and `truncated`."""

    def observe(self, lane: Lane = ()) -> Any:
        """A new array of observations, or a dict of them."""

    def info(self, lane: Lane) -> dict[str, Any]:
        """A new info dict for one lane."""

    def action_masks(self) -> np.ndarray | None:
        """A new array of flat boolean masks, or None if the env has none."""


SimulatorT = TypeVar("SimulatorT", bound=Simulator)


class BatchedEnv(gym.Env[Any, Any], ABC, Generic[SimulatorT]):
    """One lane of a simulator. Made the usual way, it has the simulator to itself.

    A subclass sets its spaces, and returns a `Simulator` from `_make_simulator`. `make_vec_env` and
    runs then step all their envs in one call, unless it overrides `step` or `reset`. Its
    `action_masks()` are the simulator's, if that has any.
    """

    def __init__(self) -> None:
        self.simulator = self._make_simulator(())
        self.lane: Lane = ()
        self._is_running = False

    @abstractmethod
    def _make_simulator(self, batch_shape: tuple[int, ...]) -> SimulatorT: ...

    def __getattr__(self, name: str) -> Any:
        # An env without masks must not have the method, which is how callers tell.
        simulator = vars(self).get("simulator") if name == MASK_METHOD else None
        if simulator is None or simulator.action_masks() is None:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return lambda: simulator.action_masks()[self.lane]

    def lanes(self, n_lanes: int) -> list[Self]:
        """Copies of this env on one new simulator, whose `step` advances them all."""
        simulator = self._make_simulator((n_lanes,))
        envs = [copy.copy(self) for _ in range(n_lanes)]
        for lane, env in enumerate(envs):
            env.simulator, env.lane = simulator, lane
            env.action_space = copy.deepcopy(self.action_space)
        return envs

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self.simulator.reset(self.lane, self.begin_episode(seed, options))
        return self.simulator.observe(self.lane), self.simulator.info(self.lane)

    def begin_episode(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> np.random.Generator:
        """The env's own share of a reset. Returns the generator for the simulator's share."""
        super().reset(seed=seed)
        if options:
            raise InputError(f"{type(self).__name__}.reset takes no options, but got {options}.")
        self._is_running = True
        return self.np_random

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self.lane != ():
            raise InputError("One env of a batch cannot step alone. Step the VecEnv.")
        if not self._is_running:
            raise gym.error.ResetNeeded("No episode is running. Call reset() before step().")
        reward, terminated, truncated = self.simulator.step(np.asarray(action))
        self._is_running = not (terminated or truncated)
        observation, info = self.simulator.observe(), self.simulator.info(())
        return observation, float(reward), bool(terminated), bool(truncated), info


def reset_lanes(
    simulator: Simulator, lanes: Sequence[int], rngs: Sequence[np.random.Generator]
) -> None:
    if reset_many := getattr(simulator, "reset_many", None):
        reset_many(lanes, rngs)
    else:
        for lane, rng in zip(lanes, rngs, strict=True):
            simulator.reset(lane, rng)


def all_infos(simulator: Simulator, n_lanes: int) -> list[dict[str, Any]]:
    if infos := getattr(simulator, "infos", None):
        return infos()
    return [simulator.info(lane) for lane in range(n_lanes)]


def copy_of_lane(observations: Any, lane: int) -> Any:
    if isinstance(observations, dict):
        return {key: values[lane].copy() for key, values in observations.items()}
    return observations[lane].copy()


def runs_batched(creator: Any) -> bool:
    """Whether `creator` is an env class whose simulator can stand in for separate copies of it.

    A user's class must bring its own simulator, and leave stepping and resetting to that.
    """
    kind = creator.func if isinstance(creator, partial) else creator
    if not (isinstance(kind, type) and issubclass(kind, BatchedEnv)):
        return False
    has_simulator = kind.__module__.startswith("sb3x.") or overrides(kind, "_make_simulator")
    return has_simulator and not overrides(kind, "step", "reset")


def overrides(kind: type, *methods: str) -> bool:
    """Whether any of them is the user's."""
    homes = (getattr(getattr(kind, name, None), "__module__", "sb3x.") for name in methods)
    return not all(home.startswith("sb3x.") for home in homes)
