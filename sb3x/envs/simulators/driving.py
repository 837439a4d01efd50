"""MetaDrive, which allows one engine in a process. Each env therefore starts a process."""

import io
import os
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.utils import EzPickle

from sb3x.envs.simulators.hosted import Hosted
from sb3x.errors import unknown
from sb3x.extras import install_advice
from sb3x.wrappers.arguments import positive_int, refuse_options

_ENDINGS = ("arrive_dest", "crash", "out_of_road")


class DrivingEnv(gym.Env, EzPickle):
    """`metadrive.MetaDriveEnv`, of version 0.3 or 0.4.

    :param horizon: the most steps in an episode. MetaDrive's own default is no limit, under which
        the episode of a car that stands still never ends.
    :param config: MetaDrive's other settings, such as `map` and `traffic_density`.
    """

    metadata: dict[str, Any] = {"render_modes": [], "has_engine": True}  # noqa: RUF012

    def __init__(
        self, horizon: int | None = 1000, render_mode: str | None = None, **config: Any
    ) -> None:
        EzPickle.__init__(self, horizon, **config)
        if render_mode is not None:
            # SB3's factory asks for frames, and takes this type of error to mean that it gets none.
            raise TypeError(f"MetaDrive-v0 has no render mode, so not {render_mode!r}.")
        config["horizon"] = horizon if horizon is None else positive_int("horizon", horizon)
        self._engine = Hosted("MetaDrive", partial(_Engine, config))
        self.observation_space, self.action_space, self._scenarios = self._engine.call("describe")

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        refuse_options("MetaDrive-v0", options)
        # What MetaDrive calls a seed is the number of a scenario, which must be among its own.
        scenario = self._scenarios[self.np_random.integers(len(self._scenarios))]
        return self._engine.call("reset", scenario), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        return self._engine.call("step", action)

    def close(self) -> None:
        self._engine.close()


class _Engine:
    """The side that runs in the engine's process. Version 0.3 has the API of the old gym."""

    def __init__(self, config: dict[str, Any]) -> None:
        # Version 0.3 ships protobuf files too old for the fast parser that TensorBoard installs.
        os.environ.setdefault("PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION", "python")
        banner = io.StringIO()  # Every env would print it again.
        with (
            install_advice("metadrive", "MetaDrive-v0"),
            redirect_stdout(banner),
            redirect_stderr(banner),
        ):
            from metadrive import MetaDriveEnv

        known = list(MetaDriveEnv.default_config().keys())
        for name in config:
            if name not in known:
                raise unknown("MetaDrive setting", name, known)
        self._env = MetaDriveEnv(config)

    def describe(self) -> tuple[spaces.Space[Any], spaces.Space[Any], range]:
        env, config = self._env, self._env.config
        count = config["num_scenarios" if "num_scenarios" in config else "environment_num"]
        scenarios = range(config["start_seed"], config["start_seed"] + count)
        return _as_gymnasium(env.observation_space), _as_gymnasium(env.action_space), scenarios

    def reset(self, scenario: int) -> Any:
        outcome = self._env.reset(scenario)
        return outcome[0] if isinstance(outcome, tuple) else outcome

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, *_, details = self._env.step(action)
        truncated = bool(details["max_step"])
        if truncated:  # Version 0.3 has one flag for every ending.
            terminated = any(details[ending] for ending in _ENDINGS)
        info = {key: value for key, value in details.items() if np.isscalar(value)}
        if terminated or truncated:
            info["is_success"] = bool(details["arrive_dest"])
        return observation, float(reward), bool(terminated), truncated, info

    def close(self) -> None:
        self._env.close()


def _as_gymnasium(space: Any) -> spaces.Space[Any]:
    if hasattr(space, "spaces"):
        return spaces.Dict({key: _as_gymnasium(part) for key, part in space.spaces.items()})
    if hasattr(space, "nvec"):
        return spaces.MultiDiscrete(space.nvec)
    if hasattr(space, "n"):
        return spaces.Discrete(space.n)
    return spaces.Box(space.low, space.high, dtype=space.dtype)
