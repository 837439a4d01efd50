"""Wrappers for envs that are seen through pixels. Pictures leave them with channels first."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.utils import RecordConstructorArgs

from sb3x.errors import InputError
from sb3x.wrappers.arguments import positive_int, true_or_false
from sb3x.wrappers.pictures import Crop, Preprocessor, Size, Stack, channels_first, is_picture

_WHOLE = None  # The key of an observation that is not a Dict.


class FrameSkip(gym.Wrapper, RecordConstructorArgs):
    """Repeats each action and sums the rewards.

    :param env: any env. For `max_pool`, it must observe pictures.
    :param frame_skip: how many of its steps an action lasts.
    :param max_pool: take the brighter of the last two frames at each pixel, as sprites may flicker.
    """

    def __init__(self, env: gym.Env, frame_skip: int = 4, max_pool: bool = False) -> None:
        RecordConstructorArgs.__init__(self, frame_skip=frame_skip, max_pool=max_pool)
        super().__init__(env)
        self._frame_skip = positive_int("frame_skip", frame_skip)
        pools = true_or_false("max_pool", max_pool)
        self._pooled = _pictures(env.observation_space, "max_pool") if pools else {}
        self._latest: dict[Any, np.ndarray] = {}
        if fps := env.metadata.get("render_fps"):
            self.metadata = {**env.metadata, "render_fps": fps / frame_skip}

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**kwargs)
        self._remember(observation)
        return observation, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        total = 0.0
        for _ in range(self._frame_skip):
            before = self._latest
            observation, reward, terminated, truncated, info = self.env.step(action)
            self._remember(observation)
            total += float(reward)
            if terminated or truncated:
                break
        pooled = _changed(observation, before, np.maximum)
        return pooled, total, terminated, truncated, info

    def _remember(self, observation: Any) -> None:
        self._latest = {key: _part(observation, key).copy() for key in self._pooled}


class PreprocessFrame(gym.ObservationWrapper, RecordConstructorArgs):
    """Crops, greys and resizes a picture, or each picture in a Dict, to `(1 or 3, *size)`.

    :param env: one that observes grey or RGB pictures of uint8, with channels first or last.
    :param size: the final `(height, width)`, one number for a square, or None for that of the crop.
    :param grayscale: one channel, or else as many as the picture has.
    :param crop: `(top, bottom, left, right)` in the env's pixels.
    """

    def __init__(
        self, env: gym.Env, size: Size = (84, 84), grayscale: bool = True, crop: Crop = None
    ) -> None:
        RecordConstructorArgs.__init__(self, size=size, grayscale=grayscale, crop=crop)
        super().__init__(env)
        self._preprocessors = {
            key: Preprocessor(space.shape, size, grayscale, crop)
            for key, space in _pictures(env.observation_space, "PreprocessFrame").items()
        }
        self.observation_space = _changed_space(
            env.observation_space,
            {key: spaces.Box(0, 255, p.shape, np.uint8) for key, p in self._preprocessors.items()},
        )

    def observation(self, observation: Any) -> Any:
        return _changed(observation, self._preprocessors, lambda change, picture: change(picture))


class FrameStack(gym.Wrapper, RecordConstructorArgs):
    """Joins the last frames on the channel axis, oldest first. A reset repeats the first frame.

    :param env: in its Dict, pictures are stacked and the rest passes. A Box that is no picture is
        joined on axis 0.
    :param frame_stack: how many frames an observation holds.
    """

    def __init__(self, env: gym.Env, frame_stack: int = 4) -> None:
        RecordConstructorArgs.__init__(self, frame_stack=frame_stack)
        super().__init__(env)
        space = env.observation_space
        boxes = {_WHOLE: space} if isinstance(space, spaces.Box) else _pictures(space, "FrameStack")
        is_pixels = all(is_picture(box) for box in boxes.values())
        self._arrange: Callable[[Any], np.ndarray] = channels_first if is_pixels else np.atleast_1d
        self._stacks = {key: Stack(frame_stack) for key in boxes}
        self.observation_space = _changed_space(
            space, {key: self._stacked_space(box, frame_stack) for key, box in boxes.items()}
        )

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**kwargs)
        return self._stacked(observation, Stack.fill), info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return self._stacked(observation, Stack.push), reward, terminated, truncated, info

    def _stacked(self, observation: Any, add: Callable[[Stack, np.ndarray], np.ndarray]) -> Any:
        return _changed(observation, self._stacks, lambda to, frame: add(to, self._arrange(frame)))

    def _stacked_space(self, box: Any, depth: int) -> spaces.Box:
        low, high = (Stack(depth).fill(self._arrange(bound)) for bound in (box.low, box.high))
        return spaces.Box(low, high, dtype=box.dtype)


def _pictures(space: spaces.Space[Any], user: str) -> dict[Any, Any]:
    parts = space.spaces if isinstance(space, spaces.Dict) else {_WHOLE: space}
    pictures = {key: part for key, part in parts.items() if is_picture(part)}
    if not pictures:
        raise InputError(
            f"{user} needs pictures, which are uint8 with two or three axes, alone or in a Dict. "
            f"The env's observations are {space}."
        )
    return pictures


def _part(observation: Any, key: Any) -> np.ndarray:
    return np.asarray(observation if key is _WHOLE else observation[key])


def _changed(observation: Any, tools: dict[Any, Any], change: Callable[..., Any]) -> Any:
    """The observation, with `change(tool, part)` for each part that has a tool."""
    parts = {key: change(tool, _part(observation, key)) for key, tool in tools.items()}
    if _WHOLE in parts:
        return parts[_WHOLE]
    return {**observation, **parts} if parts else observation


def _changed_space(space: Any, parts: dict[Any, Any]) -> spaces.Space[Any]:
    if _WHOLE in parts:
        return parts[_WHOLE]
    return spaces.Dict([(key, parts.get(key, deepcopy(part))) for key, part in space.items()])
