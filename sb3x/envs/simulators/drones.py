"""The hovering tasks of gym-pybullet-drones, with that package's rewards and episode ends."""

import io
from contextlib import redirect_stdout
from enum import Enum
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from sb3x.envs.simulators.engines import Engine, EngineTeamEnv
from sb3x.errors import InputError, unknown
from sb3x.extras import install_advice
from sb3x.wrappers.arguments import positive_int, set_render_mode

_METADATA = {"render_modes": ["rgb_array"], "render_fps": 30}
_FRAME_HEIGHT, _FRAME_WIDTH = 240, 320


class HoverEnv(gym.Env):
    """One drone climbs to a point and stays there.

    :param act: `rpm`, `pid`, `vel`, `one_d_rpm` or `one_d_pid`.
    :param physics: `pyb`, `dyn`, `pyb_gnd`, `pyb_drag`, `pyb_dw` or `pyb_gnd_drag_dw`.
    :param episode_length: the most steps in an episode, in place of the package's 8 seconds.
    """

    metadata = _METADATA

    def __init__(
        self,
        act: str = "rpm",
        physics: str = "pyb",
        episode_length: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        set_render_mode(self, render_mode)
        self.engine = Aviary("HoverAviary", act, physics, episode_length)
        self.observation_space = spaces.Box(-np.inf, np.inf, self.engine.obs[0].shape, np.float32)
        self.action_space = self.engine.action_spaces[0]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self.engine.reset(self.np_random, options)
        return self.engine.obs[0], {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if np.shape(action) != (shape := self.action_space.shape):
            raise InputError(f"The drone takes actions of shape {shape}, not {np.shape(action)}.")
        reward, terminated, truncated = self.engine.step(np.asarray(action)[None])
        return self.engine.obs[0], reward, terminated, truncated, {}

    def render(self) -> Any:
        return self.engine.frame() if self.render_mode else None

    def close(self) -> None:
        self.engine.close()


class MultiHoverEnv(EngineTeamEnv["Aviary"]):
    """A team of drones, each with its own point. The other arguments are `HoverEnv`'s."""

    metadata = _METADATA

    def __init__(
        self,
        num_drones: int = 2,
        act: str = "rpm",
        physics: str = "pyb",
        episode_length: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        set_render_mode(self, render_mode)
        size = {"num_drones": positive_int("num_drones", num_drones)}
        super().__init__(Aviary("MultiHoverAviary", act, physics, episode_length, **size), "drone")

    def render(self) -> Any:
        return self.engine.frame() if self.render_mode else None


class Aviary(Engine):
    def __init__(
        self, task: str, act: str, physics: str, episode_length: int | None, **size: int
    ) -> None:
        super().__init__(episode_length)
        with install_advice("gym_pybullet_drones", f"Drones/{task}-v0"):
            from gym_pybullet_drones import envs
            from gym_pybullet_drones.utils.enums import ActionType, Physics

        settings = {"act": _member("act", act, ActionType), **size}
        settings["physics"] = _member("physics", physics, Physics)
        with redirect_stdout(io.StringIO()):  # It prints the drone's data sheet.
            self._aviary = getattr(envs, task)(**settings)
        self._is_open = True
        if episode_length is not None:
            self._aviary.EPISODE_LEN_SEC = np.inf
        low, high = self._aviary.action_space.low, self._aviary.action_space.high
        self.action_spaces = [spaces.Box(*bounds) for bounds in zip(low, high, strict=True)]
        self.obs = np.zeros(self._aviary.observation_space.shape, np.float32)
        self.alive = np.ones(len(low), bool)

    def _restart(self, rng: np.random.Generator) -> None:
        # The package would carry its last actions, and its controllers' errors, into the episode.
        history = self._aviary.action_buffer
        history.extend([np.zeros_like(history[0])] * len(history))
        for controller in getattr(self._aviary, "ctrl", ()):
            controller.reset()
        self.obs = self._aviary.reset()[0].astype(np.float32)

    def _advance(self, actions: np.ndarray) -> tuple[float, bool, bool]:
        space = self._aviary.action_space
        actions = np.clip(actions, space.low, space.high)  # A copy too, as the package keeps it.
        obs, reward, terminated, truncated, _ = self._aviary.step(actions)
        self.obs = obs.astype(np.float32)
        return reward, terminated, truncated

    def frame(self) -> np.ndarray:
        import pybullet

        view = pybullet.computeViewMatrix((1.2, -1.2, 1.1), (0, 0, 0.6), (0, 0, 1))
        lens = pybullet.computeProjectionMatrixFOV(60, _FRAME_WIDTH / _FRAME_HEIGHT, 0.1, 50)
        pixels = pybullet.getCameraImage(
            _FRAME_WIDTH, _FRAME_HEIGHT, view, lens, physicsClientId=self._aviary.CLIENT
        )[2]
        return np.array(pixels, np.uint8).reshape(_FRAME_HEIGHT, _FRAME_WIDTH, 4)[..., :3]

    def close(self) -> None:
        # pybullet hands out a client's number again, so a second close could end another env.
        if self._is_open:
            self._is_open = False
            self._aviary.close()


def _member(name: str, value: str, options: type[Enum]) -> Any:
    try:
        return options(value)
    except ValueError:
        raise unknown(name, value, [option.value for option in options]) from None
