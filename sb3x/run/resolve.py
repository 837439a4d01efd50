"""From config files and flags to one checked run config. It needs no torch and no env."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import gymnasium as gym

from sb3x.config import yaml_text
from sb3x.config.layers import merge_layers, with_preset
from sb3x.config.run_config import RunConfig, Wrapper
from sb3x.envs.extras import MissingPackageError, package_of
from sb3x.envs.ids import current_id, unknown_id
from sb3x.envs.user_code import pinned
from sb3x.errors import nearest, notify

# An id this like a registered one is a slip, and not the id of a package that is missing.
_TYPO_LIKENESS = 0.8


def resolve_config(files: Sequence[Path], flags: Mapping[str, Any], dry_run: bool) -> RunConfig:
    values = merge_layers([*map(yaml_text.read_mapping, files), flags])
    module, _, name = str(values["env"]).rpartition(":")
    if not module:
        name = values["env"] = _known_id(name, dry_run)
    config = with_preset(values, name)
    return config.model_copy(update={"wrappers": [*map(_pinned_wrapper, config.wrappers)]})


def _known_id(name: str, dry_run: bool) -> str:
    try:
        env_id = current_id(name)
    except MissingPackageError as error:
        if not dry_run:
            raise
        notify(str(error))
        return name
    if env_id is None:
        if not dry_run or package_of(name) or nearest(name, gym.registry, _TYPO_LIKENESS):
            raise unknown_id(name)
        notify(f"{name} is not registered here. To train on it, write module:{name}.")
    return env_id or name


def _pinned_wrapper(wrapper: Wrapper) -> Wrapper:
    if isinstance(wrapper, str):
        return pinned(wrapper)
    return {pinned(name): kwargs for name, kwargs in wrapper.items()}
