"""From config files and flags to one checked run config. It imports no torch and no env."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import gymnasium as gym

from sb3x.config import yaml_text
from sb3x.config.layers import merge_layers, with_preset
from sb3x.config.run_config import RunConfig
from sb3x.envs.ids import current_id, unknown_id
from sb3x.errors import nearest, notify

# An id this like a registered one is a slip, and not the id of a package that is missing.
_TYPO_LIKENESS = 0.8


def resolve_config(files: Sequence[Path], flags: Mapping[str, Any], dry_run: bool) -> RunConfig:
    values = merge_layers([*map(yaml_text.read_mapping, files), flags])
    module, _, name = str(values["env"]).rpartition(":")
    if module:
        return with_preset(values, name)
    env_id = current_id(name)
    if env_id is None:
        if not dry_run or nearest(name, gym.registry, _TYPO_LIKENESS):
            raise unknown_id(name)
        notify(f"{name} is not registered here. To train on it, write module:{name}.")
    return with_preset({**values, "env": env_id or name}, env_id)
