"""Atari as in Mnih et al. 2015, "Human-level control through deep reinforcement learning"."""

from collections.abc import Sequence
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import AtariPreprocessing, TransformReward

from sb3x.errors import InputError
from sb3x.wrappers.arguments import true_or_false
from sb3x.wrappers.frames import FrameStack
from sb3x.wrappers.stack import env_name

_FIRE = 1


class AtariFrames(gym.Wrapper):
    """Random no-ops at the start, each action for four frames, and a stack of 84x84 grey frames.

    A `Monitor` below it, as in `make_vec_env`, reports whole games at their own scores.

    :param env: an Atari game of ale-py.
    :param frame_stack: how many frames an observation holds.
    :param noop_max: the most no-ops at the start of a game.
    :param terminal_on_life_loss: the learner's episode ends with each life.
    :param clip_reward: the learner gets the sign of the reward.
    :param size: the frames' height and width.
    :param grayscale: one channel for each frame, or else three.
    :param frame_skip: frames for each action. By default 4, or 1 in a game that skips by itself,
        as the `ALE/` ids do, so that it is not skipped twice.
    """

    def __init__(
        self,
        env: gym.Env,
        frame_stack: int = 4,
        noop_max: int = 30,
        terminal_on_life_loss: bool = True,
        clip_reward: bool = True,
        size: Sequence[int] = (84, 84),
        grayscale: bool = True,
        frame_skip: int | None = None,
    ) -> None:
        game: Any = env.unwrapped
        if not hasattr(game, "ale"):
            raise InputError(f"AtariFrames needs an Atari game, and {env_name(env)} is none.")
        if frame_skip is None:
            frame_skip = 4 if game._frameskip == 1 else 1
        height, width = size
        is_grey = true_or_false("grayscale", grayscale)
        env = AtariPreprocessing(env, noop_max, frame_skip, (width, height), grayscale_obs=is_grey)
        env = _Lives(env, true_or_false("terminal_on_life_loss", terminal_on_life_loss))
        if true_or_false("clip_reward", clip_reward):
            env = TransformReward(env, _sign)
        super().__init__(FrameStack(env, frame_stack))


class _Lives(gym.Wrapper):
    """Presses FIRE for the games that wait for it, and can make each life an episode.

    Only the unseeded reset right after a lost life goes on with the game. SB3's `EpisodicLifeEnv`
    goes on at any reset, so that an evaluation would finish the games of the one before.
    """

    def __init__(self, env: gym.Env, ends_episodes: bool) -> None:
        super().__init__(env)
        game: Any = env.unwrapped
        self._ends_episodes = ends_episodes
        self._fires = not game.continuous and game.get_action_meanings()[_FIRE] == "FIRE"
        self._lives = 0
        self._between_lives: Any = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        paused, self._between_lives = self._between_lives, None
        is_resumed = paused is not None and seed is None
        observation, info = paused if is_resumed else self.env.reset(seed=seed, options=options)
        if self._fires:
            observation, _, terminated, truncated, info = self.env.step(_FIRE)
            if terminated or truncated:
                observation, info = self.env.reset()
        self._lives = info["lives"]
        return observation, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        # Some games show no lives for a few frames before they end.
        has_died, self._lives = 0 < info["lives"] < self._lives, info["lives"]
        if has_died and self._ends_episodes and not (terminated or truncated):
            self._between_lives, terminated = (observation, info), True
        return observation, reward, terminated, truncated, info


def _sign(reward: SupportsFloat) -> float:
    return float(np.sign(float(reward)))
