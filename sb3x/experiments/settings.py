"""A config's settings by dotted names, as `--grid` and `--search` take them and tables show them.

A hyperparameter goes by its own name, and an env's argument by `env_kwargs.NAME`.
"""

import copy
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from sb3x.config import yaml_text
from sb3x.config.resolve import as_text
from sb3x.config.run_config import RunConfig
from sb3x.errors import InputError
from sb3x.objects import plain_name

_PAIR = re.compile(r"\s*([A-Za-z_][\w.]*)\s*[=:]\s*(\S.*)", re.DOTALL)
_PLAIN = re.compile(r'"([\w./:~+-]+)"')
_ABSENT = object()
_INCIDENTAL = (
    *("format_version", "preset", "seed", "device", "cuda_graph"),
    *("checkpoint_every", "keep_checkpoints", "log_writers"),
)


def read_pairs(arguments: Iterable[Any], flag: str) -> dict[str, Any]:
    """The text after each `KEY=`, and the values in each mapping or YAML file."""
    values: dict[str, Any] = {}
    for argument in arguments:
        if isinstance(argument, Mapping):
            pairs = {key: _as_text(each, key) for key, each in _dotted(argument).items()}
        elif match := _PAIR.fullmatch(argument := str(argument)):
            pairs = {match[1]: match[2].strip()}
        elif argument.lower().endswith((".yaml", ".yml")):
            pairs = _dotted(yaml_text.read_mapping(Path(argument).expanduser()))
        else:
            raise InputError(f"{flag} takes KEY=VALUES or a YAML file, not {argument!r}.")
        for key, value in pairs.items():
            if (key := key.removeprefix("hyperparams.")) in values:
                raise InputError(f"{flag} has {key} twice.")
            values[key] = value
    return values


def as_list(value: Any, source: str) -> list[Any]:
    """`a,b`, `[a, b]` and `[64],[64, 64]` are two values each."""
    if isinstance(value, str):
        items = yaml_text.parse(f"[{value}]", source)
        value = items[0] if len(items) == 1 and isinstance(items[0], list) else items
    if value == []:
        raise InputError(f"{source} has no values.")
    items = value if isinstance(value, list) else [value]
    return [None if item == "None" else item for item in items]


def require_free(keys: Iterable[str], flags: Mapping[str, Any], flag: str) -> None:
    """Refuse to vary what another flag, or another key, sets."""
    taken = list(flatten(flags))
    for key in keys:
        if key in ("algo", "env", "seed"):
            raise InputError(f"{flag} takes no {key}, which has a flag of its own.")
        for other in taken:
            if f"{key}.".startswith(f"{other}.") or other.startswith(f"{key}."):
                raise InputError(f"{flag} varies {key}, but {other} is given too.")
        taken.append(key)


def laid_over(layer: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of a config, or of part of one, that sets these too."""
    laid = copy.deepcopy(dict(layer))
    for key, value in values.items():
        *parents, name = key.split(".")
        # Run settings such as n_envs may stand among the hyperparameters, but not in both places.
        is_own = key.startswith("env_kwargs.") or key.partition(".")[0] in laid
        section = laid
        for parent in parents if is_own else ["hyperparams", *parents]:
            if not isinstance(section.get(parent), dict):
                section[parent] = {}
            section = section[parent]
        section[name] = value
    return laid


def flatten(config: RunConfig | Mapping[str, Any]) -> dict[str, Any]:
    values = config.model_dump() if isinstance(config, RunConfig) else config
    return {key.removeprefix("hyperparams."): value for key, value in _dotted(values).items()}


def that_matter(config: RunConfig) -> dict[str, Any]:
    """Without the seed, and without what has no bearing on what is learnt."""
    return {key: value for key, value in flatten(config).items() if key not in _INCIDENTAL}


def differing(flat: Sequence[Mapping[str, Any]]) -> list[str]:
    """The keys whose values are not the same in all."""
    keys = dict.fromkeys(key for values in flat for key in values)
    return [
        key
        for key in keys
        if any(values.get(key, _ABSENT) != flat[0].get(key, _ABSENT) for values in flat)
    ]


def describe(values: Mapping[str, Any]) -> str:
    return " ".join(f"{key}={spell(value)}" for key, value in values.items())


def spell(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, default=str, separators=(", ", ": "))
    return _PLAIN.sub(r"\1", text)


def brief(code: str) -> str:
    """An env or an algorithm, without the folder of its file or the hash of its object."""
    where, _, name = code.rpartition(":")
    return f"{Path(where).name}:{name}" if where.endswith(".py") else plain_name(code)


def _as_text(values: Any, key: str) -> Any:
    is_several = isinstance(values, Iterable) and not isinstance(values, str)
    return [as_text(each, key) for each in values] if is_several else as_text(values, key)


def _dotted(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        is_section = isinstance(value, Mapping)
        flat |= _dotted(value, f"{prefix}{key}.") if is_section else {f"{prefix}{key}": value}
    return flat
