"""Makes an rware `Warehouse`, and reads how its episode stands."""

from enum import Enum
from typing import Any

from rware.warehouse import ImageLayer, ObservationType, RewardType, Warehouse

from sb3x.errors import unknown

METADATA = {"name": "rware", "render_modes": ["rgb_array"], "render_fps": 10}


def make_house(settings: dict[str, Any]) -> Any:
    """rware compares its enums by identity, so a number from a config would match none."""
    settings = dict(settings)
    for name, kind in (("reward_type", RewardType), ("observation_type", ObservationType)):
        if name in settings:
            settings[name] = _member(kind, name, settings[name])
    if layers := settings.get(name := "image_observation_layers"):
        settings[name] = [_member(ImageLayer, name, layer) for layer in layers]
    return Warehouse(**settings)


def ending(house: Any) -> tuple[bool, bool]:
    """`terminated` and `truncated`. rware itself calls its time limit a termination."""
    most_idle = house.max_inactivity_steps
    has_stalled = bool(most_idle and house._cur_inactive_steps >= most_idle)
    is_late = bool(house.max_steps and house._cur_steps >= house.max_steps)
    return has_stalled, is_late and not has_stalled


def _member(kind: type[Enum], name: str, value: Any) -> Enum:
    for member in kind:
        if value in (member, member.value) or str(value).upper() == member.name:
            return member
    raise unknown(name, value, [member.name.lower() for member in kind])
