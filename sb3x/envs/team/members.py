"""Translates between one agent's own spaces and its row in a team's arrays."""

import math
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
from gymnasium import spaces

from sb3x.errors import InputError, MaskError, notify
from sb3x.types import Masks
from sb3x.wrappers.action_layout import BoxLayout
from sb3x.wrappers.action_structure import NONE, ActionStructure
from sb3x.wrappers.mask_layout import MaskLayout, mask_layout
from sb3x.wrappers.mask_source import MASK_KEY
from sb3x.wrappers.nesting import as_space, leaves, part_name, pick
from sb3x.wrappers.observation_layout import is_text

_MOST_JOINT_ACTIONS = 4096


class Flattener:
    """Values of any fixed-size space as floats: choices are one-hot, and pictures are 0 to 1."""

    def __init__(self, space: Any, name: str) -> None:
        self._name = name
        self._parts = []
        self.size = 0
        for keys, leaf in leaves(as_space(space, name)):
            if is_text(leaf):
                notify(f"Text is dropped, so no policy sees {part_name(name, keys)}.")
                continue
            if not leaf.is_np_flattenable:
                raise InputError(f"{part_name(name, keys)} needs a fixed size, unlike {leaf}.")
            place = slice(self.size, self.size + spaces.flatdim(leaf))
            self._parts.append((keys, leaf, place, _is_picture(leaf)))
            self.size = place.stop

    def write(self, value: Any, row: np.ndarray) -> None:
        for keys, leaf, place, is_picture in self._parts:
            part = pick(value, self._name, keys) if keys else value
            try:
                numbers = np.asarray(part if isinstance(leaf, spaces.Box) else _encoded(leaf, part))
                row[place] = numbers.reshape(place.stop - place.start)
            except (TypeError, ValueError) as error:
                found = part if np.size(part) < 10 else f"an array of shape {np.shape(part)}"
                raise InputError(
                    f"{part_name(self._name, keys)} should be in {leaf}, but is {found}."
                ) from error
            if is_picture:
                row[place] /= 255


class Member:
    """:param flattens: whether its actions become a flat Box, as in a team of unlike agents."""

    layout: BoxLayout | None = None
    mask: Masks | None = None

    def __init__(self, env: Any, agent: object, flattens: bool = False) -> None:
        self.name = str(agent)
        observation_space = env.observation_space(agent)
        self._is_bare = not isinstance(observation_space, spaces.Dict | dict)
        if not self._is_bare:
            observation_space = {k: v for k, v in observation_space.items() if k != MASK_KEY}
        self._flattener = Flattener(observation_space, f"{agent}'s observation")
        self.obs_size = self._flattener.size
        self._own_actions = env.action_space(agent)
        self._choices = mask_layout(self._own_actions)
        if flattens:
            try:
                self.layout = BoxLayout(self._own_actions)
            except InputError as error:
                raise InputError(f"{self.name}'s {error}") from None
            self.structure = ActionStructure.of_box(self.layout)
        self.action_space = self.layout.flat_space if self.layout else self._team_action_space()

    def _team_action_space(self) -> spaces.Space[Any]:
        """Several choices become one, among all their combinations."""
        own = self._own_actions
        if self._choices is None:
            return own
        count = math.prod(self._choices.sizes.tolist())
        if count > _MOST_JOINT_ACTIONS and len(self._choices.sizes) > 1:
            raise InputError(
                f"{self.name}'s actions, {own}, make {count:,} combinations, and a team's agent "
                f"can have {_MOST_JOINT_ACTIONS:,} at most. Split it into several agents."
            )
        return spaces.Discrete(count)

    def observe(self, observation: Any, info: Mapping[str, Any], row: np.ndarray) -> Any:
        """Writes the observation into `row`. Returns the agent's raw mask, or None."""
        mask = info.get(MASK_KEY)
        if isinstance(observation, dict) and MASK_KEY in observation:
            mask = observation[MASK_KEY]
            if self._is_bare:  # PettingZoo's tutorial declares the space of this part alone.
                observation = observation.get("observation")
        self._flattener.write(observation, row)
        self.mask = None
        return mask

    def legal_actions(self, mask: Any) -> np.ndarray:
        """Booleans over `action_space`, of which at least one is True."""
        if self._choices is None:
            raise MaskError(f"{self.name} has an action mask, but its actions are continuous.")
        if self.layout is not None:
            return self._legal_entries(self._choices.stack([mask], 1, self.name)[0])
        legal = self._choices.flatten(mask, self.name)
        if len(self._choices.sizes) > 1:
            parts = np.split(legal, self._choices.offsets[1:])
            legal = reduce(np.logical_and.outer, parts).ravel()
        if not legal.any():
            raise MaskError(
                f"{self.name} is alive, but its action mask leaves no action legal. Keep one "
                "action legal, or terminate the agent."
            )
        return legal

    def _legal_entries(self, mask: Masks) -> np.ndarray:
        """A bit's "off" has no entry, so the whole mask is kept for `own_action`."""
        self.mask, columns = mask, np.array(self.structure.option_columns)
        legal = np.ones(self.structure.width, bool)
        legal[columns[columns != NONE]] = mask[columns != NONE]
        return legal

    def own_action(self, action: Any) -> Any:
        """What the env is given for the agent's entry in a team's action."""
        own = self._own_actions
        if self.layout is not None:
            return self.layout.decode(action[: self.structure.width], self.mask)
        if isinstance(own, spaces.Discrete):
            return action + int(own.start)
        if self._choices is not None:
            options = np.unravel_index(action, self._choices.sizes) + self._choices.start
            return options.reshape(own.shape).astype(own.dtype)
        values = np.clip(action[: own.low.size].reshape(own.shape), own.low, own.high)
        return np.asarray(values if own.dtype.kind == "f" else values.round(), own.dtype)


def are_unlike(action_spaces: Sequence[Any]) -> bool:
    """False if all the agents choose, or all give a Box of numbers."""
    are_boxes = all(isinstance(space, spaces.Box) for space in action_spaces)
    return not (are_boxes or all(map(MaskLayout.of, action_spaces)))


def _is_picture(space: Any) -> bool:
    is_bytes = isinstance(space, spaces.Box) and space.dtype == np.uint8 and len(space.shape) > 1
    return bool(is_bytes and (space.low == 0).all() and (space.high == 255).all())


def _encoded(space: Any, value: Any) -> Any:
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        # Unchecked, a value outside the space would set the wrong place without an error.
        value = np.asarray(value, space.dtype).reshape(space.shape or ())
        if value not in space:
            raise ValueError(value)
    return spaces.flatten(space, value)
