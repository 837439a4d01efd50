"""What is known of an algorithm without importing it."""

import pkgutil
from dataclasses import dataclass
from typing import Any

from gymnasium import Space, spaces

from sb3x.config.fields import Settings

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

    def load_class(self) -> Any:
        return pkgutil.resolve_name(self.import_path)

    def fits(self, action_space: Space[Any]) -> bool:
        return isinstance(action_space, self.action_spaces)
