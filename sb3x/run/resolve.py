"""From config files and flags to one checked run config. It needs no torch and no env."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import gymnasium as gym

from sb3x.config.env_names import PLACEHOLDER, in_own_case
from sb3x.config.fields import SettingError
from sb3x.config.files import read_layers
from sb3x.config.layers import merge_layers, stacked, with_preset
from sb3x.config.registry import find_algorithm
from sb3x.config.run_config import RunConfig, Wrapper
from sb3x.config.translation import Layer, naming
from sb3x.envs.ids import current_id, find_spec, is_pooled, renamed, unknown_id
from sb3x.errors import InputError, nearest, notify
from sb3x.extras import MissingPackageError, package_of
from sb3x.user_code import pinned

# An id this like a registered one is a slip, and not the id of a package that is missing.
_TYPO_LIKENESS = 0.8


def resolve_config(files: Sequence[Path], flags: Mapping[str, Any], dry_run: bool) -> RunConfig:
    """Gives a notice for each of a translation's notes; for the routine ones, in a dry run only."""
    layers = read_layers(files, flags)
    values = merge_layers(layer.values for layer in layers)
    with naming(_source_of(("algo",), layers)):
        find_algorithm(values["algo"])
    module, _, name = str(values["env"]).rpartition(":")
    with naming(_source_of(("env",), layers)):
        if not module:
            name = values["env"] = _known_id(name, dry_run)
        elif is_pooled(values["env"]):
            name = find_spec(f"{module}:{in_own_case(name)}").id
            values["env"] = f"{module}:{name}"
    try:
        config = with_preset(values, name)
    except SettingError as error:
        with naming(
            _source_of(error.keys, layers) or _source_of(("hyperparams", *error.keys), layers)
        ):
            raise
    for layer in layers:
        for note in layer.notes:
            if dry_run or not note.is_routine:
                notify(note.text)
    return config.model_copy(update={"wrappers": [*map(_pinned_wrapper, config.wrappers)]})


def _source_of(keys: Sequence[Any], layers: Sequence[Layer]) -> str:
    """The file whose value at `keys` is the one that won. It is empty for a flag."""
    for layer in reversed(layers):
        part: Any = stacked([layer.values])
        for key in keys:
            if not (isinstance(part, Mapping) and key in part):
                break
            part = part[key]
        else:
            return layer.source
    return ""


def _known_id(name: str, dry_run: bool) -> str:
    if name == PLACEHOLDER:
        advice = f"{name} stands for an env of your own. Give it with --env, as file.py:callable."
        if not dry_run:
            raise InputError(advice)
        notify(advice)
        return name
    name = renamed(in_own_case(name))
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
