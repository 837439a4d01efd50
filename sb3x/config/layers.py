"""Builds a run config from layers, of which the later wins: a preset, config files, flags."""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from sb3x.config import yaml_text
from sb3x.config.algorithm import Algorithm
from sb3x.config.fields import Settings, validate
from sb3x.config.registry import find_algorithm
from sb3x.config.run_config import RunConfig, check_config
from sb3x.errors import InputError

_PRESETS = Path(__file__).parent / "presets"
_DEFAULT_PRESET = "default"

# These may also stand among the hyperparameters, as in RL Zoo, so that a flag can set them.
_RUN_SETTINGS = (
    "preset",
    "policy",
    "n_envs",
    "n_timesteps",
    "stop_at_return",
    "stop_at_eval_return",
    "wrappers",
    "normalize",
    "eval_every",
    "eval_episodes",
    "eval_max_steps",
    "model_choice",
)


class _PresetChoice(Settings):
    preset: bool


def presets_of(algorithm: Algorithm) -> dict[str, dict[str, Any]]:
    """The algorithm's presets, by env id or by a pattern such as `ALE/*`."""
    presets = _read_presets(algorithm)
    del presets[_DEFAULT_PRESET]
    return presets


def stacked(layers: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for layer in map(_lift_run_settings, layers):
        if isinstance(merged.get("groups"), list) and "groups" not in layer:
            merged, layer = _shared_among_groups(merged, layer)
        merged = merge(merged, layer)
    return merged


def merge_layers(layers: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """`stacked`, for layers that must name an algorithm and an env between them."""
    merged = stacked(layers)
    if isinstance(groups := merged.get("groups"), Mapping | list) and not merged.get("algo"):
        learners = groups if isinstance(groups, list) else groups.values()
        names = [g.get("algo") if isinstance(g, Mapping) else g for g in learners]
        merged["algo"] = min(names, key=lambda name: name == "random", default=None)
    for key in ("algo", "env"):
        if not merged.get(key):
            raise InputError(f"No {key} was given. Pass --{key}, or set it in a --config file.")
    return merged


def with_preset(values: Mapping[str, Any], env_id: str | None) -> RunConfig:
    """The checked config of `values`, laid over the preset for `env_id` or the default one."""
    wants_preset = validate(_PresetChoice, {"preset": values.get("preset", True)}, "setting").preset
    preset = _preset(find_algorithm(values["algo"]), env_id) if wants_preset else {}
    merged = merge(_for_policy(preset, values), values)
    if isinstance(groups := merged.get("groups"), Mapping):
        merged["groups"] = {name: _learner(group, values, env_id) for name, group in groups.items()}
    elif isinstance(groups, list):
        merged["groups"] = [_learner(group, values, env_id) for group in groups]
    return check_config(merged)


def _preset(algorithm: Algorithm, env_id: str | None) -> dict[str, Any]:
    presets = _read_presets(algorithm)
    matches = [key for key in presets if fnmatchcase(env_id or _DEFAULT_PRESET, key)]
    most_exact = max(matches, key=lambda key: len(key.replace("*", "")), default=_DEFAULT_PRESET)
    return presets[most_exact]


def _for_policy(preset: dict[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """Under `policies`, an entry holds what suits one policy alone."""
    by_policy = preset.pop("policies", {})
    return merge(preset, by_policy.get(str(merge(preset, values).get("policy")), {}))


def _shared_among_groups(
    merged: dict[str, Any], layer: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """A later hyperparameter goes to each listed group whose algorithm has it."""
    later, groups, taken = layer.get("hyperparams"), [], set()
    if not isinstance(later, Mapping):
        return merged, layer
    for learner in merged["groups"]:
        if isinstance(learner, Mapping) and "algo" in learner:
            known = find_algorithm(learner["algo"]).settings.model_fields
            learner = merge(learner, {"hyperparams": {k: later[k] for k in later if k in known}})
            taken |= later.keys() & known
        groups.append(learner)
    own = find_algorithm(merged["algo"]).settings.model_fields if merged.get("algo") else {}
    left = {key: value for key, value in later.items() if key in own or key not in taken}
    return {**merged, "groups": groups}, {**layer, "hyperparams": left}


def _learner(group: Any, values: Mapping[str, Any], env_id: str | None) -> Any:
    """A group given by an algorithm's name alone gets its preset, or the run's own settings."""
    if not isinstance(group, str):
        return group
    is_the_runs = find_algorithm(group) is find_algorithm(values["algo"])
    own = values.get("hyperparams", {}) if is_the_runs else {}
    shared = {key: values[key] for key in ("env", "preset") if key in values}
    config = with_preset({"algo": group, **shared, "hyperparams": own}, env_id)
    return {"algo": config.algo, "hyperparams": config.hyperparams}


def _read_presets(algorithm: Algorithm) -> dict[str, dict[str, Any]]:
    """Under `algos`, an entry holds what differs for single members of the family."""
    presets = {}
    for file in sorted((_PRESETS / algorithm.preset_family).glob("*.yaml")):
        for env, entry in yaml_text.read_bundled(file).items():
            shared = {key: value for key, value in entry.items() if key != "algos"}
            presets[env] = merge(shared, entry.get("algos", {}).get(algorithm.name, {}))
    return presets


def _lift_run_settings(layer: Mapping[str, Any]) -> dict[str, Any]:
    # A section whose lines are all commented out reads as None.
    layer = {
        key: value
        for key, value in layer.items()
        if value is not None or key not in ("hyperparams", "env_kwargs")
    }
    if not isinstance(layer.get("hyperparams"), Mapping):
        return layer
    hyperparams = dict(layer["hyperparams"])
    for key in _RUN_SETTINGS:
        if key in hyperparams:
            if key in layer:
                raise InputError(f"{key} is given both on its own and among the hyperparams.")
            layer[key] = hyperparams.pop(key)
    return {**layer, "hyperparams": hyperparams}


def merge(base: Mapping[str, Any], layer: Mapping[str, Any]) -> dict[str, Any]:
    """Mappings merge key by key, at any depth. Anything else is replaced."""
    merged = dict(base)
    for key, value in layer.items():
        both_map = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = merge(merged[key], value) if both_map else value
    return merged
