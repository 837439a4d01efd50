"""Env ids as people type them."""

import re
from contextlib import suppress
from importlib import import_module

import gymnasium as gym

from sb3x.config.fields import spelled_as
from sb3x.envs.ids import current_id, find_spec, is_pooled, renamed, unknown_id
from sb3x.errors import InputError, nearest, notify
from sb3x.extras import MissingPackageError, package_of

PLACEHOLDER = "NewEnv_MAS"
"""Stands in a XuanCe config where the user's own env belongs."""

_PREFIXES = ("ALE/", "MiniGrid-", "BabyAI-", "rware-")
_PETTINGZOO_NAME = re.compile(r"\w+_v\d+", re.IGNORECASE)
# An id this like a registered one is a slip, and not the id of a package that is missing.
_TYPO_LIKENESS = 0.8


def known_env(reference: str, dry_run: bool) -> str:
    """With an id as it is registered. A dry run lets pass one whose package is missing."""
    module, _, name = reference.rpartition(":")
    if is_pooled(reference):
        return f"{module}:{find_spec(f'{module}:{in_own_case(name)}').id}"
    if module:
        return reference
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


def in_own_case(name: str) -> str:
    """The id as it is registered, from any letter case. An unknown one is left as it is."""
    if name in gym.registry:
        return name
    if _PETTINGZOO_NAME.fullmatch(name):
        return name.lower()
    for prefix in _PREFIXES:
        name = re.sub(f"^{prefix}", prefix, name, flags=re.IGNORECASE)
    is_like_old_atari = name.lower().endswith("-v4")
    if package := package_of(name) or ("ale_py" if is_like_old_atari else None):
        with suppress(ModuleNotFoundError):
            import_module(package)
    # The version is left aside, since a retired one is not registered.
    stem, version = re.split(r"(?i)(?=-v\d+$)|$", name, maxsplit=1)
    stems = (re.sub(r"-v\d+$", "", known) for known in gym.registry)
    return spelled_as(stem, stems) + version.lower()
