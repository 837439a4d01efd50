"""Questions about an observation space, as SB3 sees it."""

from typing import Any

from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space


def parts_of(space: spaces.Space[Any]) -> list[spaces.Space[Any]]:
    """The parts of a Dict, or else the space itself."""
    return list(space.values()) if isinstance(space, spaces.Dict) else [space]


def is_vector(space: spaces.Space[Any]) -> bool:
    """Whether a policy takes the values as they are: a Box that is not an image."""
    return isinstance(space, spaces.Box) and not is_image_space(space)


def row_of(observations: Any, env: int) -> Any:
    """One env's observation, from a VecEnv's."""
    if isinstance(observations, dict):
        return {key: values[env] for key, values in observations.items()}
    return observations[env]
