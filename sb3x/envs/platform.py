"""The Platform domain of Masson, Ranchod and Konidaris (2016, arXiv:1509.01644).

The constants and the order of events in a tick are those that Bester et al. (2019) used.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from sb3x.errors import InputError
from sb3x.wrappers.arguments import set_render_mode

RUN, HOP, LEAP = range(3)
_NAMES = ("run", "hop", "leap")
_LARGEST_PARAMETERS = (30.0, 720.0, 430.0)
_TAKE_OFF_SPEEDS = {HOP: 35.0, LEAP: 25.0}

_PLATFORMS = ((0.0, 250.0), (475.0, 750.0), (985.0, 1035.0))  # Left and right edges, all level.
_GOAL = _PLATFORMS[-1][1]
_WIDEST_PLATFORM, _WIDEST_GAP = 275.0, 235.0
_BODY_WIDTH, _BODY_HEIGHT = 20.0, 30.0  # A body's position is that of its lower left corner.

_TICK = 0.05  # Seconds.
_RUN_TICKS = 20
_MOST_TICKS = 150  # A hop, the longest move, takes up to 144.
_MOST_STEPS = 200
_GRAVITY = 9.8
_DRAG = 0.99  # The share of its forward speed that the player keeps in a tick.
_GROUND_SPEED, _SPEED_SCALE, _LARGEST_PUSH = 70.0, 100.0, 30.0
_ENEMY_SPEED = 30.0
_SPEED_NOISE = 0.5 * _TICK


@dataclass(slots=True)
class _Enemy:
    left: float
    right: float
    x: float
    speed: float = -_ENEMY_SPEED

    def patrol(self, noise: float) -> None:
        speed = self.speed if self.left < self.x < self.right else -self.speed
        speed += _SPEED_NOISE * noise
        self.speed = speed if abs(speed) < _ENEMY_SPEED else math.copysign(_ENEMY_SPEED, speed)
        x = self.x + self.speed * _TICK
        self.x = self.left if x < self.left else self.right if x > self.right else x


class PlatformEnv(gym.Env[np.ndarray, Any]):
    """Cross three platforms, past two enemies and over two gaps.

    An action is `(choice, (run, hop, leap))`, of whose parameters only the chosen one counts. The
    reward is the share of the course that the move gained, so the goal gives a return of 1.

    :param render_mode: `"rgb_array"` to have `render` draw the course.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 2}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None) -> None:
        set_render_mode(self, render_mode)
        parameters = [spaces.Box(0.0, high, (1,), np.float32) for high in _LARGEST_PARAMETERS]
        self.action_space = spaces.Tuple([spaces.Discrete(3), spaces.Tuple(parameters)])
        self.observation_space = spaces.Box(0.0, 1.0, (9,), np.float32)
        self._place_bodies()
        self._steps_left = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._place_bodies()
        self._steps_left = _MOST_STEPS
        return self._observe(), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if not self._steps_left:
            raise gym.error.ResetNeeded("No episode is running. Call reset() before step().")
        choice, parameter = _read(action)
        start = self._x
        n_draws = 2 * (_RUN_TICKS if choice == RUN else _MOST_TICKS)
        noise = iter(self.np_random.standard_normal(n_draws).tolist())
        terminated = self._move(choice, parameter, noise)
        self._caption = f"{_NAMES[choice]} {parameter:.0f}"
        self._steps_left = 0 if terminated else self._steps_left - 1
        truncated = not (terminated or self._steps_left)
        info = {"ticks": len(self._trail), "is_success": self._x >= _GOAL}
        return self._observe(), (self._x - start) / _GOAL, terminated, truncated, info

    def render(self) -> Any:
        """The scene, with the path of the last move."""
        if self.render_mode is None:
            return None
        from PIL import Image, ImageDraw

        image = Image.new("RGB", (1088, 192), (226, 240, 250))
        pen, margin, floor = ImageDraw.Draw(image), 16, 152

        def draw_body(x: float, y: float, colour: str) -> None:
            left, feet = margin + x, floor - y
            pen.rectangle((left, feet - _BODY_HEIGHT, left + _BODY_WIDTH, feet), colour)

        for left, right in _PLATFORMS:
            pen.rectangle((margin + left, floor, margin + right, image.height), "dimgray")
        pen.line((margin + _GOAL, floor, margin + _GOAL, floor - 100), "seagreen", width=3)
        for x, y in self._trail[::3]:
            across, down = margin + x + _BODY_WIDTH / 2, floor - y
            pen.ellipse((across - 1, down - 1, across + 1, down + 1), "steelblue")
        for enemy in self._enemies:
            draw_body(enemy.x, 0.0, "firebrick")
        draw_body(self._x, self._y, "royalblue")
        pen.text((margin, 8), f"return {self._x / _GOAL:.2f}    {self._caption}", "black")
        return np.array(image)

    def _place_bodies(self) -> None:
        self._x = self._y = self._speed = 0.0
        self._enemies = [
            _Enemy(left, right - _BODY_WIDTH, x=right - _BODY_WIDTH)
            for left, right in _PLATFORMS[:2]
        ]
        self._trail: list[tuple[float, float]] = []
        self._caption = ""

    def _move(self, choice: int, parameter: float, noise: Iterator[float]) -> bool:
        """Play the ticks of one move, and say whether it ended the episode."""
        x, y, speed, rise = self._x, self._y, self._speed, 0.0
        self._trail = trail = []
        is_standing = _has_footing(x)
        while True:
            if is_standing:
                push, rise = _push_off(choice, parameter, speed, noise)
                speed = min(speed + push - _SPEED_NOISE * abs(next(noise)), _GROUND_SPEED)
            else:
                speed -= _SPEED_NOISE * abs(next(noise))
                rise -= _GRAVITY * _TICK
            enemy = self._enemies[x > _PLATFORMS[1][0]]  # The other one waits.
            enemy.patrol(next(noise))
            speed = speed if speed > 0.0 else 0.0
            x, y, speed = x + speed * _TICK, y + rise * _TICK, speed * _DRAG
            x = x if x < _GOAL else _GOAL
            if y < 0.0 and (place := _rebound(x, y)):
                (x, y), speed = place, 0.0
            trail.append((x, y))

            is_caught = y < _BODY_HEIGHT and abs(x - enemy.x) < _BODY_WIDTH
            has_ended = is_caught or y < 0.0 or x >= _GOAL
            is_standing = y == 0.0 and _has_footing(x)
            if has_ended or (len(trail) == _RUN_TICKS if choice == RUN else is_standing):
                self._x, self._y, self._speed = x, y, speed
                return has_ended

    def _observe(self) -> np.ndarray:
        x, enemy = self._x, self._enemies[self._x > _PLATFORMS[1][0]]
        index = sum(x >= left for left, _ in _PLATFORMS[1:])
        left, right = _PLATFORMS[index]
        next_left, next_right = (*_PLATFORMS, (_GOAL, _GOAL))[index + 1]
        features = (
            (x + _BODY_WIDTH) / (_GOAL + _BODY_WIDTH),
            self._speed / _SPEED_SCALE,
            enemy.x / _GOAL,
            (enemy.speed + _ENEMY_SPEED) / (2 * _ENEMY_SPEED),
            (right - left) / _WIDEST_PLATFORM,
            (next_right - next_left) / _WIDEST_PLATFORM,
            (next_left - right) / _WIDEST_GAP,
            left / _GOAL,
            0.0,  # How much higher the next platform is.
        )
        return np.array(features, np.float32)


def _read(action: Any) -> tuple[int, float]:
    try:
        choice, parameters = action
        choice = (RUN, HOP, LEAP).index(choice)
        parameter = float(np.asarray(parameters[choice]).item())
    except (TypeError, ValueError, LookupError):
        parameter = math.nan
    if math.isnan(parameter):
        raise InputError(
            f"An action is (choice, (run, hop, leap)), with a choice of 0, 1 or 2 and a number for "
            f"it, unlike {action!r}. For flat actions, use sb3x.make_vec_env or FlattenAction."
        )
    return choice, min(max(parameter, 0.0), _LARGEST_PARAMETERS[choice])


def _push_off(
    choice: int, parameter: float, speed: float, noise: Iterator[float]
) -> tuple[float, float]:
    """The forward speed that the player gains from the ground, and its upward speed."""
    if choice == RUN:
        return parameter, 0.0
    rise = _TAKE_OFF_SPEEDS[choice]
    wanted_speed = parameter / (2 * rise / _GRAVITY + 1)  # The parameter is a distance to aim for.
    push = wanted_speed - speed - abs(next(noise))
    return min(max(push, -_LARGEST_PUSH), _LARGEST_PUSH), rise - abs(next(noise))


def _has_footing(x: float) -> bool:
    return any(left - _BODY_WIDTH <= x <= right for left, right in _PLATFORMS)


def _rebound(x: float, y: float) -> tuple[float, float] | None:
    """Where a player who has sunk into a platform is put: on top, or off its end if nearer."""
    for left, right in _PLATFORMS:
        if left - _BODY_WIDTH < x < right:
            beside = left - _BODY_WIDTH if x < left else right
            return (beside, y) if abs(x - beside) < -y else (x, 0.0)
    return None
