"""An example of your own env with mixed actions. Copy it, and run

sb3x check envs/text_sampler.py:NamedKnobs
sb3x train --algo ppo --env envs/text_sampler.py:NamedKnobs

With stock SB3, wrap it first: `sb3x.wrappers.FlattenAction(NamedKnobs())`.
"""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class NamedKnobs(gym.Env):
    """Set five sampling knobs for each prompt. The action space is a plain dict."""

    def __init__(self, prompts: int = 16) -> None:
        self.prompts = prompts
        self.observation_space = spaces.Box(0.0, 1.0, (2,), np.float32)
        self.action_space: Any = {
            "temperature": spaces.Box(0.0, 1.0, (1,), np.float32),
            "top_p": spaces.Box(0.0, 1.0, (1,), np.float32),
            "frequency_penalty": spaces.Box(-2.0, 2.0, (1,), np.float32),
            "presence_penalty": spaces.Box(0.0, 1.0, (1,), np.float32),
            "best_of": spaces.Box(1, 20, (1,), np.int8),
        }
        self.prompt = np.zeros(2, np.float32)
        self.answered = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self.answered = 0
        return self._next_prompt(), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        reward = self.score(**{name: value.item() for name, value in action.items()})
        self.answered += 1
        return self._next_prompt(), reward, False, self.answered >= self.prompts, {}

    def score(
        self,
        temperature: float,
        top_p: float,
        frequency_penalty: float,
        presence_penalty: float,
        best_of: int,
    ) -> float:
        """A made-up judge. Here you would sample your model and rate its answer."""
        openness, length = self.prompt.tolist()
        misses = [
            temperature - openness,
            top_p - 0.9,
            (frequency_penalty - length) / 4,
            presence_penalty - length / 2,
        ]
        quality = best_of / (best_of + 1) - sum(miss**2 for miss in misses)
        return quality - 0.02 * best_of  # Each sample costs.

    def _next_prompt(self) -> np.ndarray:
        self.prompt = self.np_random.random(2, np.float32)
        return self.prompt.copy()


class TupleKnobs(NamedKnobs):
    """The same, with a Tuple of Boxes."""

    def __init__(self, prompts: int = 16) -> None:
        super().__init__(prompts)
        self.names = list(self.action_space)
        self.action_space = spaces.Tuple(self.action_space.values())

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        return super().step(dict(zip(self.names, action, strict=True)))
