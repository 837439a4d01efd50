"""Choosing the five settings of a text sampler, prompt by prompt."""

import math
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from sb3x.errors import InputError
from sb3x.user_code import find_callable
from sb3x.wrappers.action_layout import BoxLayout

Settings = dict[str, float]

_RANGES = {
    "temperature": (0.0, 1.0),
    "top_p": (0.0, 1.0),
    "frequency_penalty": (-2.0, 2.0),
    "presence_penalty": (0.0, 1.0),
    "best_of": (1, 20),
}


class SamplingEnv(gym.Env[np.ndarray, np.ndarray]):
    """An episode is one prompt: it shows its traits, and takes five knobs as a `Box(-1, 1)`.

    The traits, each from -1 to 1, are how open-ended, how prone to repeats and how hard it is.

    :param scorer: a function from a dict of the named settings to a reward, or its
        `module:name`. The default is synthetic: 10 at `best_settings`, and less with the squared
        distance from them.
    """

    def __init__(self, scorer: Callable[[Settings], float] | str | None = None) -> None:
        self._scorer = self._synthetic_score if scorer is None else _as_function(scorer)
        self._layout = BoxLayout(
            {
                name: spaces.Box(low, high, (), np.int8 if isinstance(low, int) else np.float64)
                for name, (low, high) in _RANGES.items()
            }
        )
        self.action_space = self._layout.flat_space
        self.observation_space = spaces.Box(-1.0, 1.0, (3,), np.float32)
        self._prompt = np.zeros(3, np.float32)

    def settings(self, action: Any) -> Settings:
        """The named settings that a flat action stands for. `best_of` is an int."""
        return {name: value.item() for name, value in self._layout.decode(action).items()}

    def action_for(self, settings: Settings) -> np.ndarray:
        """The flat action that stands for these settings."""
        return self._layout.encode(settings)

    @staticmethod
    def best_settings(observation: Any) -> Settings:
        """What the default scorer rewards most."""
        openness, repetition, difficulty = map(float, observation)
        return {
            "temperature": 0.5 + 0.3 * openness - 0.1 * difficulty,
            "top_p": 0.7 + 0.25 * openness,
            "frequency_penalty": 0.3 + 1.4 * repetition,
            "presence_penalty": 0.4 + 0.2 * repetition + 0.15 * openness * repetition,
            "best_of": round(2 + 4 * (1 + difficulty) ** 2),
        }

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._prompt = self.np_random.uniform(-1, 1, 3).astype(np.float32)
        return self._prompt.copy(), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        settings = self.settings(action)
        score = self._scorer(dict(settings))
        try:
            reward = float(score)
        except (TypeError, ValueError):
            reward = math.nan
        if not math.isfinite(reward):
            raise InputError(f"The scorer gave {score!r} for {settings}, not a finite number.")
        return self._prompt.copy(), reward, True, False, {"settings": settings}

    def _synthetic_score(self, settings: Settings) -> float:
        best = self.best_settings(self._prompt)
        misses = [(settings[k] - best[k]) / (high - low) for k, (low, high) in _RANGES.items()]
        return 10 * (1 - sum(miss**2 for miss in misses))


def _as_function(scorer: Any) -> Callable[[Settings], float]:
    function = find_callable(scorer) if isinstance(scorer, str) and ":" in scorer else scorer
    if not callable(function):
        raise InputError(f"scorer must be a function, module:name or file.py:name, not {scorer!r}.")
    return function
