"""Turns an action into the value of each of the game's buttons."""

from collections.abc import Iterable, Sequence
from itertools import product
from math import prod
from typing import Any

import numpy as np
from gymnasium import spaces

from sb3x.errors import InputError, unknown

_NOTHING = "NOOP"
_MOST_COMBINATIONS = 4096
_DEFAULT_REACH = 10.0
"""What a delta button gives at full tilt, each tic, unless the .cfg sets `button_max_value`."""
_OPPOSITES = {
    "MOVE_RIGHT": "MOVE_LEFT",
    "MOVE_BACKWARD": "MOVE_FORWARD",
    "MOVE_DOWN": "MOVE_UP",
    "TURN_RIGHT": "TURN_LEFT",
    "LOOK_DOWN": "LOOK_UP",
}

Reaches = dict[str, float | None]
"""The buttons in the game's order. A delta button has its largest value, an on/off one None."""


def reaches_of(game: Any) -> Reaches:
    return {
        button.name: (game.get_button_max_value(button) or _DEFAULT_REACH)
        if button.name.endswith("_DELTA")
        else None
        for button in game.get_available_buttons()
    }


class DiscreteControls:
    """Each action is a set of presses. A delta button has two: `NAME-` and `NAME+`."""

    def __init__(self, reaches: Reaches, combinations: bool | Sequence[Sequence[str]]) -> None:
        presses: dict[str, tuple[int, float]] = {}
        for index, (name, reach) in enumerate(reaches.items()):
            if reach is None:
                presses[name] = index, 1.0
            else:
                presses |= {f"{name}-": (index, -reach), f"{name}+": (index, reach)}
        if combinations is False:
            actions = [[], *([press] for press in presses)]
        elif combinations is True:
            actions = _all_combinations(presses)
        else:
            actions = _checked_combinations(combinations, presses)
        self.space: spaces.Space[Any] = spaces.Discrete(len(actions))
        self.names = [" ".join(action) or _NOTHING for action in actions]
        self._values = [[0.0] * len(reaches) for _ in actions]
        for values, action in zip(self._values, actions, strict=True):
            for index, value in (presses[press] for press in action):
                values[index] += value

    def __call__(self, action: Any) -> list[float]:
        choice = np.asarray(action)
        if choice.size != 1 or choice.item() not in range(len(self._values)):
            raise InputError(f"The action {action!r} is not in {self.space}.")
        return self._values[int(choice.item())]


class GroupedControls:
    """A choice for each group of rivals, such as the two ways to turn. Its first is neither."""

    def __init__(self, reaches: Reaches) -> None:
        groups = _rivals(DiscreteControls(reaches, False).names[1:])
        self._groups = [
            DiscreteControls(reaches, [[], *([press] for press in group)]) for group in groups
        ]
        self.space: spaces.Space[Any] = spaces.MultiDiscrete([len(each) + 1 for each in groups])
        self.names: Any = [group.names for group in self._groups]

    def __call__(self, action: Any) -> list[float]:
        if np.shape(action) != self.space.shape:
            raise InputError(f"The action {action!r} is not in {self.space}.")
        values = (group(choice) for group, choice in zip(self._groups, action, strict=True))
        return [sum(column) for column in zip(*values, strict=True)]


class ContinuousControls:
    """One number from -1 to 1 for each button. An on/off button is pressed above 0."""

    def __init__(self, reaches: Reaches) -> None:
        self.space: spaces.Space[Any] = spaces.Box(-1, 1, (len(reaches),), np.float32)
        self.names = list(reaches)
        self._reaches = list(reaches.values())

    def __call__(self, action: Any) -> list[float]:
        tilts = np.asarray(action, float)
        if tilts.shape != self.space.shape or np.isnan(tilts).any():
            raise InputError(f"The action {action!r} is not in {self.space}.")
        return [
            float(tilt > 0) if reach is None else tilt * reach
            for tilt, reach in zip(tilts.clip(-1, 1).tolist(), self._reaches, strict=True)
        ]


def controls_for(
    reaches: Reaches,
    combinations: bool | Sequence[Sequence[str]],
    continuous: bool | None,
    grouped: bool | None = False,
) -> DiscreteControls | GroupedControls | ContinuousControls:
    if grouped and (continuous or combinations is not False):
        raise InputError("button_groups takes no button_combinations or continuous_buttons.")
    if continuous is None:
        continuous = None not in reaches.values() and combinations is False and not grouped
    if grouped or (grouped is None and not continuous and combinations is False):
        return GroupedControls(reaches)
    if continuous and combinations is not False:
        raise InputError(
            "button_combinations is for Discrete actions. With continuous_buttons, any buttons "
            "can be pressed together already."
        )
    return ContinuousControls(reaches) if continuous else DiscreteControls(reaches, combinations)


def _rivals(presses: Iterable[str]) -> list[list[str]]:
    """Groups of which one can be pressed at a time: opposite directions, and choices of weapon."""
    groups: dict[str, list[str]] = {}
    for press in presses:
        name = "WEAPON" if "WEAPON" in press else _OPPOSITES.get(press, press.rstrip("+-"))
        groups.setdefault(name, []).append(press)
    return list(groups.values())


def _all_combinations(presses: Iterable[str]) -> list[list[str]]:
    choices = [[None, *group] for group in _rivals(presses)]
    if (count := prod(map(len, choices))) > _MOST_COMBINATIONS:
        raise InputError(
            f"These buttons have {count} combinations. List those you want in "
            "button_combinations, choose fewer buttons, or set button_groups or continuous_buttons."
        )
    return [[press for press in choice if press] for choice in product(*choices)]


def _checked_combinations(combinations: Any, presses: Iterable[str]) -> list[list[str]]:
    is_list = isinstance(combinations, list | tuple) and len(combinations) > 0
    if not is_list or not all(isinstance(action, list | tuple) for action in combinations):
        raise InputError(
            "button_combinations must be true, false, or lists of buttons such as "
            f"[[ATTACK], [ATTACK, TURN_LEFT]], not {combinations!r}."
        )
    actions = [[str(press).upper() for press in action] for action in combinations]
    for press in (press for action in actions for press in action):
        if press not in presses:
            raise unknown("button of this scenario", press, presses)
    return [list(dict.fromkeys(action)) for action in actions]
