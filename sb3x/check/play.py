"""Random legal play that watches an env for the faults that spoil training without an error."""

import inspect
import reprlib
import time
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils.env_checker import data_equivalence

from sb3x.errors import notify
from sb3x.wrappers.action_layout import BoxLayout
from sb3x.wrappers.first_steps import sketch
from sb3x.wrappers.mask_layout import mask_layout
from sb3x.wrappers.mask_source import MaskSource
from sb3x.wrappers.nesting import as_space, leaves, part_name, pick
from sb3x.wrappers.observation_layout import is_text
from sb3x.wrappers.padding import needs_padding
from sb3x.wrappers.stack import env_name, is_bookkeeper, layers

OLD_API = "Old gym API"

_MOST_STEPS = 2000
_MOST_SECONDS = 5.0  # For an env whose steps are dear.
_REPLAYED_STEPS = 50


class Fault(Exception):
    """One that leaves nothing more to check."""


def require_current_api(env: gym.Env) -> None:
    # Below gym.make's wrappers, which would only fail to unpack what the env returns.
    own = next(layer for layer in layers(env) if not is_bookkeeper(layer))
    try:
        inspect.signature(own.reset).bind(seed=0, options=None)
    except TypeError:
        raise Fault(f"{OLD_API}: reset() must take the keywords seed and options.") from None
    first: Any = own.reset(seed=0)
    if not (isinstance(first, tuple) and len(first) == 2 and isinstance(first[1], dict)):
        raise Fault(f"{OLD_API}: reset() must return (observation, info).")


class RandomPlayer:
    def __init__(self, env: gym.Env) -> None:
        self.faults: dict[str, str] = {}
        """The first of each kind."""
        self.steps = self.episodes = 0
        self.seconds = 0.0
        self.masks = MaskSource(env)
        self._env = env
        self._actions = as_space(env.action_space, "action")
        self._layout = BoxLayout(self._actions) if mask_layout(self._actions) else None
        self._parts = leaves(as_space(env.observation_space, "observation"))
        self._last: Any = None
        self._last_copy: Any = None

    def explore(self) -> None:
        """Also counts the steps, the episodes and the time that the env took."""
        self._begin(seed=0)
        while self.steps < _MOST_STEPS and self.seconds < _MOST_SECONDS:
            self._step()
        if not self.episodes:
            notify(f"No episode ended in {self.steps:,} steps. If none can, add a time limit.")

    def try_seeds(self) -> None:
        if self._env.spec is not None and self._env.spec.nondeterministic:
            return
        # No more than the exploration had time for.
        length = min(_REPLAYED_STEPS, self.steps // 4)
        first, again, other = (self._record(seed, length) for seed in (1, 1, 2))
        advice = "Call super().reset(seed=seed), and draw only from self.np_random."
        if not data_equivalence(first[1:], again[1:]) and "nan" not in self.faults:
            self.faults["seed"] = (
                "Seeding has no effect, or too little: the same seed and actions gave different "
                f"episodes. {advice}"
            )
        elif data_equivalence(first[0], other[0]) or not data_equivalence(first[0], again[0]):
            self.faults["seed"] = f"Seeding has no effect on the env's generator. {advice}"
        elif data_equivalence(first[1:], other[1:]):
            notify("Two seeds gave the same episode. That is right only if the env has no chance.")

    def _record(self, seed: int, length: int) -> list[Any]:
        """The state of the env's generator, and then what the same actions lead to."""
        self._begin(seed)
        state = self._env.unwrapped.np_random.bit_generator.state
        return [str(state), self._last_copy, *(self._step() for _ in range(length))]

    def _begin(self, seed: int) -> None:
        self._actions.seed(0)
        self._rng = np.random.default_rng(0)
        self._reset(seed)

    def _reset(self, seed: int | None) -> None:
        observation, info = self._timed(self._env.reset, seed=seed)
        self.masks.observe(info)
        self._inspect(observation)

    def _step(self) -> tuple[Any, float]:
        action = self._legal_action()
        self.masks.expect(action)
        observation, reward, terminated, truncated, info = self._timed(self._env_step, action)
        self.steps += 1
        self._inspect(observation)
        if np.ndim(reward) > 0:
            raise Fault(f"The reward is {reward!r}, and must be one number.")
        self._require_finite(float(reward), "the reward")
        outcome = self._last_copy, float(reward)
        if terminated or truncated:
            self.episodes += 1
            self._reset(None)
        else:
            self.masks.observe(info)
        return outcome

    def _env_step(self, action: Any) -> Any:
        try:
            result: Any = self._env.step(action)
            is_old = len(result) == 4
        except ValueError as error:  # A wrapper was the first to unpack it.
            if not (is_old := "(expected 5, got 4)" in str(error)):
                raise
        if is_old:
            raise Fault(
                f"{OLD_API}: step() must return (observation, reward, terminated, truncated, info)."
            )
        return result

    def _legal_action(self) -> Any:
        layout = self._layout
        if layout is None or layout.masks is None:
            return self._actions.sample()
        masks = self.masks.read_all(layout.masks, env_name(self._env))
        return layout.decode_legally(self._rng.uniform(-1, 1, layout.flat_space.shape), masks)

    def _inspect(self, observation: Any) -> None:
        if "nan" not in self.faults and not data_equivalence(self._last, self._last_copy, True):
            self.faults.setdefault(
                "buffer",
                "The env reuses its observation buffer: an observation changed after it was "
                "returned, as would those kept for replay or at an episode's end. Return a copy.",
            )
        self._last, self._last_copy = observation, deepcopy(observation)
        for keys, space in self._parts:
            name, value = part_name("observation", keys), pick(observation, "observation", keys)
            is_array = not needs_padding(space)
            if is_text(space) or (is_array and not self._require_finite(value, name)):
                continue
            if value not in space:
                found = sketch(value) if is_array else f"it is {reprlib.repr(value)}"
                self.faults.setdefault(
                    "space", f"At step {self.steps}, {name} is not in {space}: {found}."
                )

    def _require_finite(self, value: Any, name: str) -> bool:
        array = np.asarray(value)
        if array.dtype.kind != "f" or np.isfinite(array).all():
            return True
        found = "NaN" if np.isnan(array).any() else "An infinity"
        self.faults.setdefault("nan", f"{found} came up in {name} at step {self.steps}.")
        return False

    def _timed(self, method: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        start = time.perf_counter()
        result = method(*args, **kwargs)
        self.seconds += time.perf_counter() - start
        return result
