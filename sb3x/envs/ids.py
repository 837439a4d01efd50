"""Looks up registered env ids."""

import re
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator, parse_env_id

from sb3x.errors import InputError, nearest, notify
from sb3x.extras import install_advice, package_of

# Each of our particle envs, and the version of mpe2's that it equals.
_PARTICLE_ENVS = {
    "simple_adversary": ("MPEAdversary-v0", 3),
    "simple_push": ("MPEPush-v0", 3),
    "simple_reference": ("MPEReference-v0", 3),
    "simple_spread": ("MPESpread-v0", 4),
}
_PETTINGZOO_NAME = re.compile(r"(\w+)_v(\d{1,3})")
_POOLED = "envpool:"
_POOLED_FAMILIES = re.compile(r"gymnasium\.envs\.(classic_control|box2d|mujoco|toy_text)\b")
_RETIRED_RWARE_ID = re.compile(r"(rware-.+)-v[01]")


def find_spec(env_id: str) -> EnvSpec:
    """The spec of `Id-v0` or `module:Id-v0`. A retired version gives its successor.

    For `envpool:Id-v0` it is gymnasium's spec, and envpool need not be installed.
    """
    module, _, name = env_id.rpartition(":")
    if is_pooled(env_id):
        return _twin_of_pooled(name)
    if module and not is_vectorized(env_id):
        with install_advice(module, env_id):
            import_module(module)
    else:
        name = renamed(name)
    current = current_id(name)
    if current is None:
        raise unknown_id(name)
    return gym.registry[current]


def is_pooled(reference: object) -> bool:
    return isinstance(reference, str) and reference.startswith(_POOLED)


def is_vectorized(reference: object) -> bool:
    """Whether it asks for an id's vector entry point, as `vector:CartPole-v1` does."""
    return isinstance(reference, str) and reference.startswith("vector:")


def renamed(name: str) -> str:
    """The id that a PettingZoo name or an old rware id stands for, with a notice; else the name.

    It imports no env package, so it serves a dry run where the package is missing.
    """
    if name in gym.registry:
        return name
    if match := _RETIRED_RWARE_ID.fullmatch(name):
        notify(f"{name} is retired; using {match[1]}-v2.")
        return f"{match[1]}-v2"
    if match := _PETTINGZOO_NAME.fullmatch(name):
        stem, version = match[1], int(match[2])
        ours, latest = _PARTICLE_ENVS.get(stem, ("", -1))
        if version <= latest:
            reason = "is retired" if version < latest else "is mpe2's name"
            notify(f"{name} {reason}; using {ours}, which equals mpe2's {stem}_v{latest}.")
            return ours
        if (env_id := f"MAgent2/{stem}-v{version}") in gym.registry:
            notify(f"{name} is MAgent2's name; using {env_id}.")
            return env_id
    return name


def current_id(env_id: str) -> str | None:
    """The id itself if it can be made, else its successor (with a notice), else None."""
    if env_id not in gym.registry:
        _import_package_of(env_id)
    if env_id in gym.registry and not _is_placeholder(gym.registry[env_id]):
        return env_id
    try:
        namespace, name, version = parse_env_id(env_id)
    except gym.error.Error:
        return None
    later = [
        spec
        for spec in gym.registry.values()
        if (spec.namespace, spec.name) == (namespace, name)
        and not _is_placeholder(spec)
        and (version is None or (spec.version or 0) > version)
    ]
    if not later:
        return None
    successor = max(later, key=lambda spec: spec.version or 0).id
    reason = "names no version" if version is None else "is retired"
    notify(f"{env_id} {reason}; using {successor}.")
    return successor


def unknown_id(env_id: str) -> InputError:
    match = nearest(env_id, gym.registry)
    hint = f"Did you mean {match!r}? " if match else ""
    if _PETTINGZOO_NAME.fullmatch(env_id):
        package = "mpe2" if env_id.startswith("simple_") else "package"
        hint += f"If it is a PettingZoo env, write {package}.{env_id}:parallel_env."
    else:
        hint += f"If another package registers it, write module:{env_id}."
    return InputError(f"Unknown env {env_id!r}. {hint}")


def creator_of(spec: EnvSpec) -> Callable[..., Any]:
    """The class or function that makes the env."""
    if spec.entry_point is None:
        raise InputError(f"{spec.id} is registered without an entry point.")
    if isinstance(spec.entry_point, str):
        with install_advice(spec.entry_point.partition(":")[0], spec.id):
            return load_env_creator(spec.entry_point)
    return spec.entry_point


def _twin_of_pooled(name: str) -> EnvSpec:
    def is_offered(spec: EnvSpec) -> bool:
        return bool(_POOLED_FAMILIES.match(str(spec.entry_point)))

    if not package_of(name) and (env_id := current_id(name)) and is_offered(gym.spec(env_id)):
        return gym.spec(env_id)
    match = nearest(name, (spec.id for spec in gym.registry.values() if is_offered(spec)), 0.8)
    raise InputError(
        f"`{_POOLED}` is for gymnasium's classic control, Box2D, MuJoCo and toy text envs, and "
        f"{name} is none of them. " + (f"Did you mean {match!r}?" if match else "Leave it out.")
    )


def _import_package_of(env_id: str) -> None:
    if package := package_of(env_id):
        with install_advice(package, env_id):
            import_module(package)
    elif env_id.endswith("-v4"):  # It may be one of Atari's older ids, such as Pong-v4.
        with suppress(ModuleNotFoundError):
            import_module("ale_py")


def _is_placeholder(spec: EnvSpec) -> bool:
    # Gymnasium keeps some retired ids registered, with an entry point that only raises.
    return getattr(spec.entry_point, "__name__", "").startswith("_raise_")
