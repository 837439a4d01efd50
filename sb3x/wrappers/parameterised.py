"""Reads an action space as one choice with parameters, and finds which are whose."""

from typing import Any

import numpy as np
from gymnasium import spaces

from sb3x.wrappers.action_layout import BoxLayout
from sb3x.wrappers.nesting import Keys, children, is_nested, leaves


def is_parameterised(space: Any) -> bool:
    """Whether it is a nesting of one Discrete, and of Boxes that hold at least one number."""
    parts = [leaf for _, leaf in leaves(space)]
    boxes = [part for part in parts if isinstance(part, spaces.Box)]
    others = [type(part) for part in parts if not isinstance(part, spaces.Box)]
    is_one_choice = len(others) == 1 and issubclass(others[0], spaces.Discrete)
    return is_one_choice and any(box.low.size for box in boxes)


def owners_of_parts(layout: BoxLayout) -> dict[str, int]:
    """By a part's name, the option that it belongs to, if the options' parts have their own nest.

    Boxes that stand right beside the choice, as a throttle and a wheel do beside two gears, may
    all count at once. Taken for one option's, such a number would stop learning.
    """
    if not is_parameterised(layout.space):
        return {}
    (choice,) = (part for part in layout.parts if isinstance(part.space, spaces.Discrete))
    groups = _groups(layout.space, choice.keys, int(choice.space.n)) or []
    return {
        part.name: option
        for option, keys in enumerate(groups)
        for part in layout.parts
        if len(keys) > len(choice.keys) and part.keys[: len(keys)] == keys
    }


class ParameterisedActions:
    """An action as a score for each choice and then each choice's parameters, all in -1..1.

    Where the space does not say which parameters are whose, each choice has a copy of them all.
    """

    def __init__(self, layout: BoxLayout) -> None:
        self.layout = layout
        (choice,) = (part for part in layout.parts if isinstance(part.space, spaces.Discrete))
        self.n_choices = int(choice.space.n)
        groups = _groups(layout.space, choice.keys, self.n_choices)
        self.is_paired = groups is not None
        entries = np.arange(layout.flat_space.shape[0])
        columns = [
            [
                entry
                for part in layout.parts
                if part is not choice and part.keys[: len(keys)] == keys
                for entry in entries[part.slice]
            ]
            for keys in groups or [()] * self.n_choices
        ]
        self.sizes = [len(own) for own in columns]
        """How many parameters each choice has."""
        self.width = self.n_choices + sum(self.sizes)

        # For each choice, where each entry of the flat action is read from when it is made.
        self.sources = np.zeros((self.n_choices, len(entries)), int)
        self.sources[:, choice.slice] = np.arange(self.n_choices)
        places = np.split(np.arange(self.n_choices, self.width), np.cumsum(self.sizes)[:-1])
        for index, own in enumerate(columns):
            self.sources[slice(None) if self.is_paired else index, own] = places[index]

    def ranked(self, proposals: np.ndarray, masks: np.ndarray | None) -> np.ndarray:
        """Actions from rows that begin with the choices' values, which become ranks.

        So a decoder that has masks, where these are missing, still finds the best legal choice.
        """
        actions = proposals.astype(np.float32)
        values = actions[:, : self.n_choices]
        legal_values = values if masks is None else np.where(masks, values, -np.inf)
        order = legal_values.argsort(1, kind="stable")  # Masked choices tie, on every CPU alike.
        values[:] = (2 * order.argsort(1) + 1) / self.n_choices - 1
        return actions

    def flatten(self, actions: np.ndarray) -> np.ndarray:
        """A batch of these actions as the layout's flat ones."""
        sources = self.sources[actions[:, : self.n_choices].argmax(1)]
        return np.take_along_axis(actions, sources, axis=1)


def _groups(space: Any, choice_keys: Keys, n_choices: int) -> list[Keys] | None:
    """The way to each choice's parameters, if there is one part for each, in a known order."""
    if n_choices == 1:
        return [()]
    keys: Keys = ()
    parts = [(key, part) for key, part in children(space) if (key,) != choice_keys]
    while len(parts) == 1 and is_nested(parts[0][1]):
        keys = (*keys, parts[0][0])
        parts = [item for item in children(parts[0][1]) if (*keys, item[0]) != choice_keys]
    names = [key for key, _ in parts]
    # Gymnasium sorts the keys of a plain dict, so names in that order may not be in the choices'.
    may_be_sorted = all(isinstance(name, str) for name in names) and names == sorted(names)
    groups = [(*keys, name) for name in names]
    holds_choice = any(choice_keys[: len(group)] == group for group in groups)
    return None if len(groups) != n_choices or may_be_sorted or holds_choice else groups
