"""Env ids as people type them."""

import re
from contextlib import suppress
from importlib import import_module

import gymnasium as gym

from sb3x.config.fields import spelled_as
from sb3x.extras import package_of

PLACEHOLDER = "NewEnv_MAS"
"""Stands in a XuanCe config where the user's own env belongs."""

_PREFIXES = ("ALE/", "MiniGrid-", "BabyAI-", "rware-")
_PETTINGZOO_NAME = re.compile(r"\w+_v\d+", re.IGNORECASE)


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
