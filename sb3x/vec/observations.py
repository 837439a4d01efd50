"""Questions about an observation space, as SB3 sees it."""

from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.vec_env import VecNormalize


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


def stored_space(space: Any, normalizer: VecNormalize | None) -> Any:
    """That of a buffer of normalised observations, which in the env's own may be integers.

    `VecNormalize` keeps the env's space, and SB3's buffers would cut off the fractions.
    """
    if normalizer is None or not normalizer.norm_obs:
        return space
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(key, stored_space(part, normalizer)) for key, part in space.items()])
    is_cut = is_vector(space) and space.dtype.kind != "f"
    return spaces.Box(-np.inf, np.inf, space.shape) if is_cut else space
