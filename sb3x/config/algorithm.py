"""What is known of an algorithm without importing it."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from gymnasium import Space, spaces

from sb3x.config.fields import Settings
from sb3x.wrappers.action_layout import ActionLayout

CHOICES = (spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


@dataclass(frozen=True)
class Algorithm:
    name: str
    import_path: str
    settings: type[Settings]
    """A test holds these to the constructor."""
    action_spaces: tuple[type[Space[Any]], ...]
    preset_family: str
    """The folder under presets/, which algorithms with like settings share."""
    summary: str
    reads_structure: Callable[[Space[Any]], bool] | None = None
    """For an algorithm that works on the env's own nested actions: whether it can read these."""
    for_teams: bool = False

    def load_class(self) -> Any:
        return pkgutil.resolve_name(self.import_path)

    def fits(self, action_space: Space[Any], layout: ActionLayout | None = None) -> bool:
        """`layout` is that of the VecEnv, if `action_space` is the flat form of another."""
        if self.reads_structure is not None:
            return layout is not None and self.reads_structure(layout.space)
        return isinstance(action_space, self.action_spaces)
