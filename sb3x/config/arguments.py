"""The arguments of an algorithm and of its policies, as their constructors state them.

Reading a constructor imports torch, which a dry run does without. So those of the registered
algorithms are also in `arguments.yaml`, which `scripts/list_arguments.py` writes.
"""

import ast
import collections.abc
import inspect
import textwrap
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, NamedTuple, Union, get_args, get_origin

from sb3x.config import yaml_text
from sb3x.signatures import parameters_of

LISTED = Path(__file__).with_name("arguments.yaml")
REQUIRED = "<required>"

_SET_BY_THE_RUN = {"policy", "env", "seed", "device", "verbose", "tensorboard_log"}
_SET_BY_THE_ALGORITHM = {"observation_space", "action_space", "lr_schedule", "use_sde"}
_SET_BY_THE_ALGORITHM |= {"own_action_space", "q_network"}
_NOT_OFFERED = {"optimize_memory_usage"}  # It would lose timeouts.
_KINDS: dict[Any, str] = {
    kind: kind.__name__ for kind in (bool, int, float, str, list, tuple, dict)
}
_KINDS |= {NoneType: "None", type: "class", collections.abc.Callable: "function"}


class Argument(NamedTuple):
    kinds: str
    """Such as `float function None`. `=word` is that very word, and `object` is anything."""
    default: Any = None


Arguments = dict[str, Argument]


def of_algorithm(cls: type) -> Arguments:
    return _read(cls, _SET_BY_THE_RUN | _NOT_OFFERED)


def of_policy(cls: type) -> Arguments:
    return _read(cls, _SET_BY_THE_ALGORITHM)


def listed(name: str) -> tuple[Arguments, Arguments]:
    """Those of a registered algorithm, and those that its `policy_kwargs` can hold."""
    entry = _listing()[name]
    of_own, of_policies = listed(entry["like"]) if "like" in entry else ({}, {})
    own = {key: Argument(*pair) for key, pair in entry.get("own", {}).items()}
    policy = {key: Argument(kinds) for key, kinds in entry.get("policy", {}).items()}
    return of_own | own, of_policies | policy


@cache
def _listing() -> dict[str, Any]:
    return yaml_text.read_bundled(LISTED)


def _read(cls: type, left_out: set[str]) -> Arguments:
    left_out = left_out | _fixed_by(cls)
    return {
        name: Argument(
            " ".join(dict.fromkeys(_kinds(each.annotation))),
            REQUIRED if each.default is each.empty else each.default,
        )
        for name, each in parameters_of(cls).items()
        if name not in left_out and not name.startswith("_")
    }


def _fixed_by(cls: type) -> set[str]:
    """What a constructor sets for good, as in `super().__init__(*args, gamma=0.9, **kwargs)`."""
    fixed: set[Any] = set()
    offered: set[str] = set()
    for constructor in (vars(base).get("__init__") for base in cls.__mro__):
        with suppress(OSError, TypeError, SyntaxError):  # A class may have no source to read.
            function = inspect.unwrap(constructor)  # type: ignore[arg-type]
            offered |= inspect.signature(function).parameters.keys() - fixed
            for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(function)))):
                if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "__init__":
                    fixed |= {keyword.arg for keyword in node.keywords}
    return fixed - offered


def _kinds(annotation: Any) -> list[str]:
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        return sorted((kind for part in parts for kind in _kinds(part)), key="None".__eq__)
    if origin is Literal:
        return [f"={word}" for word in parts]
    if isinstance(annotation, str):  # Under `from __future__ import annotations`.
        return [word if word in _KINDS.values() else "object" for word in annotation.split(" | ")]
    return [_KINDS.get(origin or annotation, "object")]
