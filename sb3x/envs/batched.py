"""Envs whose dynamics are written once, for one episode and for a batch of them."""

import copy
from abc import ABC, abstractmethod
from typing import Any, Generic, Protocol, Self, TypeVar

import gymnasium as gym
import numpy as np

from sb3x.errors import InputError
from sb3x.types import Masks, Observation
from sb3x.wrappers.arguments import refuse_options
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
    """

    def reset(self, lane: Lane, rng: np.random.Generator) -> None:
        """Start a new episode in one lane, with all its chance drawn from `rng`."""

    def step(self, actions: np.ndarray) -> tuple[Any, Any, Any]:
        """Advance each lane by its action. Returns rewards, `terminated` and `truncated`."""

    def observe(self, lane: Lane = ()) -> Observation:
        """A new array of observations, or a dict of them, in the dtype of their space."""

    def info(self, lane: Lane) -> dict[str, Any]:
        """A new info dict for one lane."""

    def action_masks(self) -> Masks | None:
        """A new array of flat masks, or None if there are none. It is asked before a reset too."""


SimulatorT = TypeVar("SimulatorT", bound=Simulator)


class BatchedEnv(gym.Env[Any, Any], ABC, Generic[SimulatorT]):
    """One lane of a simulator. Made the usual way, it has the simulator to itself.

    A subclass sets its spaces, and returns a `Simulator` from `_make_simulator`. `make_vec_env` and
    runs then step all their envs in one call, unless it overrides `step` or `reset`. Its masks are
    the simulator's, or else its own `action_masks()` gives that of `self.lane`.
    """

    def __init__(self) -> None:
        self._is_running = False
        self._attach(self._make_simulator(()), ())

    @abstractmethod
    def _make_simulator(self, batch_shape: tuple[int, ...]) -> SimulatorT: ...

    def _attach(self, simulator: SimulatorT, lane: Lane) -> None:
        self.simulator, self.lane = simulator, lane
        # An env without masks must not have the method, which is how callers tell.
        if not hasattr(type(self), MASK_METHOD) and simulator.action_masks() is not None:
            setattr(self, MASK_METHOD, self._mask_of_lane)

    def _mask_of_lane(self) -> Masks | None:
        masks = self.simulator.action_masks()
        return None if masks is None else masks[self.lane]

    def lanes(self, n_lanes: int) -> list[Self]:
        """Copies of this env on one new simulator, whose `step` advances them all."""
        simulator = self._make_simulator((n_lanes,))
        envs = [copy.copy(self) for _ in range(n_lanes)]
        for lane, env in enumerate(envs):
            env._attach(simulator, lane)
            env.action_space = copy.deepcopy(self.action_space)
        return envs

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        self.simulator.reset(self.lane, self.begin_episode(seed, options))
        return self.simulator.observe(self.lane), self.simulator.info(self.lane)

    def begin_episode(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> np.random.Generator:
        """The env's own share of a reset. Returns the generator for the simulator's share."""
        super().reset(seed=seed)
        refuse_options(type(self).__name__, options)
        self._is_running = True
        return self.np_random

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if self.lane != ():
            raise InputError("One env of a batch cannot step alone. Step the VecEnv.")
        if not self._is_running:
            raise gym.error.ResetNeeded("No episode is running. Call reset() before step().")
        reward, terminated, truncated = self.simulator.step(np.asarray(action))
        self._is_running = not (terminated or truncated)
        observation, info = self.simulator.observe(), self.simulator.info(())
        return observation, float(reward), bool(terminated), bool(truncated), info


def copy_of_lane(observations: Observation, lane: int) -> Any:
    if isinstance(observations, dict):
        return {key: values[lane].copy() for key, values in observations.items()}
    return observations[lane].copy()
