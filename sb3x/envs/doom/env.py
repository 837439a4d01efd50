"""A ViZDoom scenario, seen through a stack of small frames."""

import math
import os
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, Literal

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.utils import EzPickle

from sb3x.envs.doom.buffers import Buffers, as_grey, buffer_names
from sb3x.envs.doom.controls import controls_for, reaches_of
from sb3x.errors import InputError
from sb3x.types import Observation
from sb3x.wrappers.arguments import positive_int, set_render_mode, true_or_false
from sb3x.wrappers.pictures import Crop, Preprocessor, Size, Stack

_TICS_PER_SECOND = 35


class DoomEnv(gym.Env, EzPickle):
    """Runs the engine headless. Observations are uint8 with channels first: `(4, 84, 84)`.

    A death or the goal sets `terminated` and repeats the last frame, since the engine draws none.
    A timeout sets only `truncated`, and gives the true final frame.

    :param scenario: the path of a .cfg file, or the name of a bundled one.
    :param config: settings over those of the .cfg, by its keys, as in `{"doom_skill": 3}`.
    :param frame_skip: how many tics an action lasts.
    :param frame_stack: how many frames an observation holds.
    :param resolution: the engine's `"WIDTHxHEIGHT"`, or None for that of the .cfg.
    :param crop: `(top, bottom, left, right)` in the engine's pixels.
    :param size: the final `(height, width)`, or None for that of the crop.
    :param fovea: spend the rows of `size` on the horizon, where things stand, and few on the
        floor and the ceiling.
    :param grayscale: one channel for each frame, or else three.
    :param max_pool: take the brighter of an action's last two tics at each pixel.
    :param game_variables: their names, or True for those of the .cfg. The observation is then a
        Dict of `screen` and `game_variables`.
    :param buffers: any of `depth`, `labels`, `automap`, `notifications` and `audio`, as parts of
        that Dict.
    :param info_variables: game variables to put in `info`, given as for `game_variables`.
    :param reward_shaping: what a change of 1 in each of these game variables adds to the reward,
        but not to `score`, as in `{"KILLCOUNT": 1, "HEALTH": 0.01}`.
    :param buttons: their names, in place of those of the .cfg.
    :param button_combinations: True for all that make sense, or a list of presses for each action.
        By default an action is no button or one.
    :param button_groups: act with a MultiDiscrete, of one choice each for turning, moving, firing
        and so on. "auto" does so in place of the default Discrete.
    :param continuous_buttons: act with a Box of one number for each button. By default only where
        all are delta buttons.
    :param reward_scale: multiplies the rewards, but not `score`.
    :param render_mode: `"rgb_array"` to have `render` give the engine's whole screen.
    """

    metadata: dict[str, Any] = {  # noqa: RUF012
        "render_modes": ["rgb_array"],
        "render_fps": _TICS_PER_SECOND / 4,
        "all_actions_legal": True,
        "renders_at_a_cost": True,
        "has_engine": True,
        "keeps_score": True,
    }

    def __init__(
        self,
        scenario: str | os.PathLike[str] | None = None,
        *,
        config: Mapping[str, Any] | None = None,
        frame_skip: int = 4,
        frame_stack: int = 4,
        resolution: str | Sequence[int] | None = "160x120",
        crop: Crop = None,
        size: Size = (84, 84),
        fovea: bool = False,
        grayscale: bool = True,
        max_pool: bool = False,
        game_variables: bool | Sequence[str] = False,
        buffers: Sequence[str] = (),
        info_variables: bool | Sequence[str] = False,
        reward_shaping: Mapping[str, float] | None = None,
        buttons: Sequence[str] | None = None,
        button_combinations: bool | Sequence[Sequence[str]] = False,
        button_groups: bool | Literal["auto"] = False,
        continuous_buttons: bool | None = None,
        reward_scale: float = 1.0,
        render_mode: str | None = None,
    ) -> None:
        arguments = {k: v for k, v in locals().items() if k not in ("self", "__class__")}
        EzPickle.__init__(self, **arguments)
        # These import ViZDoom, which a dry run or a look at the signature should not need.
        from sb3x.envs.doom.engine import Engine
        from sb3x.envs.doom.scenario import find_scenario, game_variables_of, load_game

        set_render_mode(self, render_mode)
        if not isinstance(reward_scale, int | float | np.number) or not 0 < reward_scale < np.inf:
            raise InputError(f"reward_scale must be a number above 0, not {reward_scale!r}.")
        if continuous_buttons is not None:
            true_or_false("continuous_buttons", continuous_buttons)
        self._reward_scale = float(reward_scale)
        self._frame_skip = positive_int("frame_skip", frame_skip)
        self._max_pool = true_or_false("max_pool", max_pool)
        self._stack = Stack(frame_stack)
        fps = _TICS_PER_SECOND / frame_skip
        self.metadata = {**DoomEnv.metadata, **self.metadata, "render_fps": fps}

        path = find_scenario(scenario)
        self._is_grey = true_or_false("grayscale", grayscale)
        in_colour = not grayscale or render_mode is not None  # Grey is quicker to draw.
        buffers, shaping = buffer_names(buffers), _checked_shaping(reward_shaping)
        game = load_game(path, config, resolution, buttons, in_colour, buffers)
        self._variables = game_variables_of(game, game_variables)
        self._info_variables = game_variables_of(game, info_variables)
        self._shaped, self._weights = game_variables_of(game, [*shaping]), [*shaping.values()]
        grouped = None if button_groups == "auto" else true_or_false("button_groups", button_groups)
        self._controls = controls_for(
            reaches_of(game), button_combinations, continuous_buttons, grouped
        )
        screen_shape = game.get_screen_height(), game.get_screen_width(), 1 if grayscale else 3
        self._preprocess = Preprocessor(screen_shape, size, grayscale, crop, fovea)
        plane = Preprocessor(screen_shape[:2], size, True, crop, fovea)
        self._buffers = Buffers(buffers, game, plane, self._frame_skip)
        self.action_space = self._controls.space
        self.observation_space = self._observation_space()

        self.action_names = self._controls.names
        """What each action presses, by group if there are any; or the button for each number."""
        self.score = 0.0
        """The game's own return in this episode so far. It is also in `info`."""
        self.own_skill: int = game.get_doom_skill()
        """The scenario's, from 1 to 5."""
        self._screen: np.ndarray | None = None
        self._is_playing = False
        self._engine = Engine(game, path.name)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self._engine.restart(int(self.np_random.integers(2**32)))
        self._buffers.forget()
        if (screen := self._look()) is None:
            raise InputError("The episode was over before it began. Lower episode_start_time.")
        self._screen, self.score, self._is_playing = screen, 0.0, True
        frames = self._stack.fill(self._preprocess(self._as_observed(screen)))
        self._potential = self._read_potential()
        return self._observe(frames), self._info()

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if not self._is_playing:
            raise gym.error.ResetNeeded("No episode is running. Call reset() before step().")
        reward, screen = self._play(self._controls(action))
        terminated = screen is None
        truncated = not terminated and self._engine.tics_left <= 0
        self._is_playing = not (terminated or truncated)
        self.score += reward
        stack = self._stack
        frames = stack.repeat() if screen is None else stack.push(self._preprocess(screen))
        before, self._potential = self._potential, self._read_potential()
        reward = (reward + (self._potential - before)) * self._reward_scale
        return self._observe(frames), reward, terminated, truncated, self._info()

    def set_skill(self, skill: int) -> None:
        """From the next episode on.

        :param skill: from 1, the easiest, to 5.
        """
        if skill not in range(1, 6):
            raise InputError(f"A skill is a whole number from 1 to 5, not {skill!r}.")
        self._engine.set_skill(int(skill))

    def render(self) -> Any:
        """The engine's whole screen, in colour."""
        if self.render_mode is None or self._screen is None:
            return None
        # It is grey if the render mode was set only after the engine had started.
        return self._screen.copy() if self._screen.ndim == 3 else np.dstack([self._screen] * 3)

    def close(self) -> None:
        self._engine.close()

    def _play(self, buttons: list[float]) -> tuple[float, np.ndarray | None]:
        """The reward, and the screen unless the episode has terminated."""
        tics = int(min(self._frame_skip, self._engine.tics_left))
        reward = 0.0
        for stretch in (tics - 1, 1) if self._max_pool and tics > 1 else (tics,):
            reward += self._engine.advance(buttons, stretch)
            if (screen := self._look()) is None:
                return reward, None
            before, self._screen = self._screen, screen
        assert before is not None
        assert screen is not None
        screen = self._as_observed(screen)
        return reward, np.maximum(self._as_observed(before), screen) if self._max_pool else screen

    def _look(self) -> np.ndarray | None:
        if (state := self._engine.state()) is None:
            return None
        self._buffers.read(state)
        return state.screen_buffer

    def _as_observed(self, screen: np.ndarray) -> np.ndarray:
        return as_grey(screen) if self._is_grey else screen

    def _read_potential(self) -> float:
        return float(self._engine.read(self._shaped) @ self._weights) if self._shaped else 0.0

    def _info(self) -> dict[str, Any]:
        values = zip(self._info_variables, self._engine.read(self._info_variables), strict=True)
        return {"score": self.score} | {variable.name: float(value) for variable, value in values}

    def _observe(self, frames: np.ndarray) -> Observation:
        parts = {name: part.copy() for name, part in self._buffers.latest.items()}
        if self._variables:
            parts["game_variables"] = self._engine.read(self._variables)
        return {"screen": frames, **parts} if parts else frames

    def _observation_space(self) -> spaces.Space[Any]:
        channels, *size = self._preprocess.shape
        screen = spaces.Box(0, 255, (self._stack.depth * channels, *size), np.uint8)
        parts: dict[str, Any] = dict(self._buffers.spaces)
        if n_variables := len(self._variables):
            parts["game_variables"] = spaces.Box(-np.inf, np.inf, (n_variables,), np.float32)
        return spaces.Dict({"screen": screen, **parts}) if parts else screen


def _checked_shaping(weights: Any) -> Mapping[str, float]:
    weights = {} if weights is None else weights
    if isinstance(weights, Mapping) and all(
        isinstance(each, Real) and math.isfinite(each) for each in weights.values()
    ):
        return weights
    raise InputError(f"reward_shaping must be like {{KILLCOUNT: 1}}, not {weights!r}.")
