"""What a run must know of an algorithm. For a registered one, that needs no import."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gymnasium import Space, spaces

from sb3x.config import arguments
from sb3x.config.arguments import REQUIRED, Arguments
from sb3x.config.fields import Settings
from sb3x.config.hyperparams import settings_model
from sb3x.errors import InputError
from sb3x.user_code import blamed_on, find_callable
from sb3x.wrappers.action_layout import ActionLayout

CHOICES = (spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)

_SHOWN_IF_GIVEN = re.compile(
    r"part_credit|layer_norm|munchausen\w*|bfloat16|overlap|curiosity|action_noise"
    r"|\w+_buffer_(class|kwargs)"
)


@dataclass(frozen=True, eq=False)
class Algorithm:
    name: str
    import_path: str
    summary: str = ""
    action_spaces: tuple[type[Space[Any]], ...] = (Space,)
    preset_family: str | None = None
    """The folder under presets/, which algorithms with like settings share."""
    towers: Sequence[set[str]] = ()
    reads_structure: Callable[[Space[Any]], bool] | None = None
    """For an algorithm that works on the env's own nested actions: whether it can read these."""
    for_teams: bool = False
    base: "Algorithm | None" = None
    """For a user's class, the nearest registered one that it derives from."""

    def load_class(self) -> Any:
        return find_class(self.import_path)

    @property
    def is_users(self) -> bool:
        return self.name == self.import_path

    @property
    def registered_name(self) -> str | None:
        return self.base.name if self.base else None if self.is_users else self.name

    @cached_property
    def arguments(self) -> Arguments:
        if not self.is_users:
            return arguments.listed(self.name)[0]
        own = arguments.of_algorithm(self.load_class())
        # An argument that the class only passes on keeps its kinds, however it is annotated.
        return own | {
            name: inherited._replace(default=own[name].default)
            for name, inherited in (self.base.arguments if self.base else {}).items()
            if name in own
        }

    def defaults(self) -> dict[str, Any]:
        """Those that a config shows. The others, such as objects, show only if they are given."""
        return {
            name: each.default
            for name, each in self.arguments.items()
            if isinstance(each.default, int | float | str | None) and each.default is not REQUIRED
            if not _SHOWN_IF_GIVEN.fullmatch(name)
        }

    @cached_property
    def settings(self) -> type[Settings]:
        return self.settings_with(None)

    def settings_with(self, policy: type | None) -> type[Settings]:
        """The model of its hyperparameters. `policy` is a user's class, or None for its own."""
        known, options = arguments.listed(name) if (name := self.registered_name) else ({}, {})
        if policy is None and self.is_users:
            policy = self.load_class().policy_aliases.get("MlpPolicy")
        own = options if policy is None else arguments.of_policy(policy)
        own = {key: options.get(key, argument) for key, argument in own.items()}
        return settings_model(self.name, self.arguments, own, {*known, *options}, self.towers)

    def fits(self, action_space: Space[Any], layout: ActionLayout | None = None) -> bool:
        """`layout` is that of the VecEnv, if `action_space` is the flat form of another."""
        if self.reads_structure is not None:
            return layout is not None and self.reads_structure(layout.space)
        return isinstance(action_space, self.action_spaces)


def find_class(reference: str) -> type:
    with blamed_on(reference):
        found = find_callable(reference)
    if not isinstance(found, type):
        raise InputError(f"{reference} is not a class.")
    return found
