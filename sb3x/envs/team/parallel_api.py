"""Questions about a PettingZoo env, asked without importing PettingZoo."""

import pkgutil
import re
from importlib.util import find_spec
from typing import Any, Protocol

import gymnasium as gym
import numpy as np

from sb3x.envs.team.members import Flattener
from sb3x.errors import InputError, notify

_COMPETITIVE_MODULES = (
    "magent2.",
    *(f"mpe2.simple_{name}" for name in ("adversary", "crypto", "push", "tag", "world_comm")),
)
_VERSIONED_MODULE = re.compile(r"(mpe2|pettingzoo\.mpe|magent2\.environments)\.(\w+_v)(\d+)")


class ParallelEnv(Protocol):
    """What marks a PettingZoo env. It need not derive from PettingZoo's class."""

    possible_agents: list[Any]


def current_module(module: str) -> str:
    """The module itself or, with a notice, the successor of a retired one of mpe2 or MAgent2."""
    if not (match := _VERSIONED_MODULE.fullmatch(module)):
        return module
    package, stem = match[1].replace("pettingzoo.mpe", "mpe2"), match[2]
    spec = find_spec(package.partition(".")[0]) and find_spec(package)
    folders = spec.submodule_search_locations if spec else None
    names = {found.name for found in pkgutil.iter_modules(folders or [])}
    versions = [int(name[len(stem) :]) for name in names if re.fullmatch(rf"{stem}\d+", name)]
    later = [version for version in versions if version >= int(match[3])]
    current = f"{package}.{stem}{min(later)}" if later else module
    if current != module:
        notify(f"{module} is retired; using {current}.")
    return current


def is_pettingzoo(env: Any) -> bool:
    """For an env or its class. Only PettingZoo's spaces are methods."""
    return callable(getattr(env, "action_space", None))


def is_turn_based(env: Any) -> bool:
    """For an env or its class: whether it is one of PettingZoo's AEC envs."""
    return hasattr(env if isinstance(env, type) else type(env), "agent_iter")


def require_parallel(env: Any) -> None:
    if isinstance(env, type) or not is_pettingzoo(env):
        hint = " Call it to make one." if callable(env) else ""
        raise InputError(f"TeamEnv takes a PettingZoo parallel env, not {env!r}.{hint}")
    if is_turn_based(env):
        raise InputError(
            f"{name_of(env)} is an AEC env, whose agents take turns, and a team needs a parallel "
            "one. Use its module's parallel_env if it has one, or else sb3x.SelfPlayEnv."
        )
    if not len(getattr(env, "possible_agents", ())):
        raise InputError(
            f"{name_of(env)} has no possible_agents. A team needs the list of all the agents "
            "that can ever appear."
        )


def innermost(env: Any) -> Any:
    return getattr(env, "unwrapped", env)


def name_of(env: Any) -> str:
    return str(getattr(env, "metadata", {}).get("name") or type(innermost(env)).__name__)


def is_known_contest(env: Any) -> bool:
    return type(innermost(env)).__module__.startswith(_COMPETITIVE_MODULES)


def state_flattener(env: Any) -> Flattener | None:
    """None if the env has no `state()`. One that declares no `state_space` is reset to find it."""
    if _lacks_state(env):
        return None
    space = getattr(env, "state_space", None)
    if space is None:
        env.reset()
        space = None if _lacks_state(env) else _space_like(env.state())
    return None if space is None else Flattener(space, f"{name_of(env)}'s state")


def _lacks_state(env: Any) -> bool:
    if not callable(getattr(env, "state", None)):
        return True
    try:
        env.state()
    except NotImplementedError:
        return True
    except Exception:
        # It may only need a reset first. But PettingZoo's own stub fails too, without metadata.
        method = getattr(innermost(env), "state", None)
        return getattr(method, "__module__", "") == "pettingzoo.utils.env"
    return False


def _space_like(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _space_like(part) for key, part in value.items()}
    return None if value is None else gym.spaces.Box(-np.inf, np.inf, np.shape(value))
