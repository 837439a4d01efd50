"""From keywords, which flags become, and files to one checked run config. It needs no torch.

Each is a layer, and the later wins: the preset, each file, and then the keywords.
"""

import datetime
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sb3x import objects
from sb3x.config import yaml_text
from sb3x.config.env_names import known_env
from sb3x.config.fields import SettingError, Settings, validate
from sb3x.config.games import preset_name
from sb3x.config.presets import extractor_of, merge, preset_for
from sb3x.config.registry import find_algorithm
from sb3x.config.run_config import DATA_ARGUMENTS, NET_SHAPING, RunConfig, check_config
from sb3x.config.translation import Layer, in_our_case, naming
from sb3x.envs import ENTRY_POINTS
from sb3x.errors import InputError, notify
from sb3x.user_code import reference_to

# These may also stand among the hyperparameters, as in RL Zoo, so that a flag can set them.
_RUN_SETTINGS = (
    *("preset", "policy", "n_envs", "n_timesteps", "wrappers", "normalize", "model_choice"),
    *("stop_at_return", "stop_at_eval_return", "eval_every", "eval_episodes", "eval_max_steps"),
    *("imitate_steps", "imitate_updates", "self_play", "clip"),
)
_TEXT = (str, int, float, bool, type(None), datetime.date)
_MOST_CHARACTERS = 100_000


class _PresetChoice(Settings):
    preset: bool


def layer_of(**keywords: Any) -> dict[str, Any]:
    """The keywords that were given, as a config holds them: each object by a reference."""
    layer = {key: value for key, value in keywords.items() if value is not None}
    if hasattr(env := layer.get("env"), "step") and not isinstance(env, type):
        raise InputError("A run makes its own envs. Give the class, or a lambda that makes one.")
    layer = {key: as_text(value, key) for key, value in layer.items()}
    ids = {entry_point: env_id for env_id, entry_point in ENTRY_POINTS.items()}
    return layer | ({"env": ids[layer["env"]]} if str(layer.get("env")) in ids else {})


def as_text(value: Any, key: Any, is_exact: bool = False) -> Any:
    """What YAML can hold. With `is_exact` it is for the user's code, where a tuple is no list."""
    key = str(key)
    is_exact = is_exact or key.startswith(("env_kwargs", "features_extractor_kwargs"))
    name = key.rpartition(".")[2]
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, os.PathLike) and (name in DATA_ARGUMENTS or not is_exact):
        value = os.fspath(value)
    if type(value) in _TEXT:
        return value
    if (name in ("imitate", "rule") or (name == "opponent" and callable(value))) and not is_exact:
        return reference_to(value)
    is_short = not is_exact or len(repr(value)) < _MOST_CHARACTERS
    if type(value) is dict and is_short and all(type(each) in _TEXT for each in value):
        return {each: as_text(item, each, is_exact) for each, item in value.items()}
    if (type(value) is list and is_short) or (type(value) is tuple and not is_exact):
        return [as_text(item, key, is_exact) for item in value]
    names_code = name in ("algo", "env", "policy", "wrappers") or name.endswith(("_class", "_fn"))
    return reference_to(value) if names_code and not is_exact else objects.register(value)


def resolve_config(files: Sequence[Path], flags: Mapping[str, Any], dry_run: bool) -> RunConfig:
    """Gives a notice for each of a translation's notes; for the routine ones, in a dry run only."""
    layers = _read_layers(files, flags)
    values = stacked(layer.values for layer in layers)
    source = RunConfig.read(Path(str(run))) if (run := values.get("init_from")) else None
    values = _with_names(values, source)
    with naming(_source_of(("algo",), layers)):
        find_algorithm(values["algo"])
    with naming(_source_of(("env",), layers)):
        values["env"] = known_env(str(values["env"]), dry_run)
    try:
        config = with_preset(values, preset_name(values), source)
    except SettingError as error:
        keys = error.keys
        with naming(_source_of(keys, layers) or _source_of(("hyperparams", *keys), layers)):
            raise
    for note in (note for layer in layers for note in layer.notes):
        if dry_run or not note.is_routine:
            notify(note.text)
    return config


def stacked(layers: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for layer in map(_lift_run_settings, layers):
        if isinstance(merged.get("groups"), list) and "groups" not in layer:
            merged, layer = _shared_among_groups(merged, layer)
        merged = merge(merged, layer)
    return merged


def with_preset(
    values: Mapping[str, Any], env_id: str | None, source: RunConfig | None = None
) -> RunConfig:
    """The checked config of `values` over the preset. `source` is the run that it starts from."""
    algorithm = find_algorithm(values["algo"])
    wants_preset = validate(_PresetChoice, {"preset": values.get("preset", True)}, "setting").preset
    shape = {} if source is None else _shape_of(source, algorithm.arguments)
    policy = values.get("policy", shape.get("policy"))
    preset = preset_for(algorithm, env_id, policy, extractor_of(values)) if wants_preset else {}
    if source is not None:  # An argument that it did without may change what its weights read.
        offered = preset.get("env_kwargs", {})
        preset["env_kwargs"] = {key: offered[key] for key in offered if key in source.env_kwargs}
        preset = merge(merge(preset, {"hyperparams": dict.fromkeys(shape["hyperparams"])}), shape)
    merged = merge(preset, values)
    if isinstance(groups := merged.get("groups"), Mapping):
        merged["groups"] = {name: _learner(group, values, env_id) for name, group in groups.items()}
    elif isinstance(groups, list):
        merged["groups"] = [_learner(group, values, env_id) for group in groups]
    return check_config(merged)


def _read_layers(paths: Sequence[Path], flags: Mapping[str, Any]) -> list[Layer]:
    """The files, each of which may be sb3x's own, XuanCe's or RL Zoo's, and then the flags."""
    if not paths:
        return [Layer(dict(flags))]
    from sb3x.config import xuance, zoo  # Most commands have no file, and need not wait for these.

    layers: list[Layer] = []
    foreign: list[Layer] = []
    n_below = 0
    for path in paths:
        values = yaml_text.read_mapping(path)
        objects.find_beside(path)
        if xuance.recognises(values) or zoo.recognises(values):
            n_below = n_below if foreign else len(layers)
            foreign.append(Layer(values, str(path)))
        else:
            with naming(str(path)):
                layers.append(Layer(in_our_case(values), str(path)))
    layers.append(Layer(dict(flags)))
    if not foreign:
        return layers

    below, above = layers[:n_below], layers[n_below:]
    overrides = stacked(layer.values for layer in above)
    if all(xuance.recognises(file.values) for file in foreign):
        translated = xuance.translate(foreign, overrides)
    elif len(foreign) == 1:
        translated = zoo.translate(foreign[0], merge(stacked(x.values for x in below), overrides))
    else:
        names = ", ".join(file.source for file in foreign)
        raise InputError(f"{names}: an RL Zoo file can be combined only with sb3x's own configs.")
    # The readers have taken --algo and --env into account, and may have spelled them out.
    named = {key: translated.values[key] for key in overrides.keys() & {"algo", "env"}}
    return [*below, Layer({"preset": False}), translated, *above, Layer(named)]


def _with_names(values: dict[str, Any], source: RunConfig | None) -> dict[str, Any]:
    """With an algorithm and an env, which groups or the run to start from may have to give."""
    if isinstance(groups := values.get("groups"), Mapping | list) and not values.get("algo"):
        learners = groups if isinstance(groups, list) else groups.values()
        names = [g.get("algo") if isinstance(g, Mapping) else g for g in learners]
        values["algo"] = min(names, key=lambda name: name == "random", default=None)
    if source is not None:
        of_env = set() if values.get("env") else {"env", "env_kwargs", "wrappers"}
        values = merge(source.model_dump(include={"algo", *of_env}), values)
    for key in ("algo", "env"):
        if not values.get(key):
            raise InputError(f"No {key} was given. Pass --{key}, or set it in a --config file.")
    return values


def _shape_of(source: RunConfig, arguments: Iterable[str]) -> dict[str, Any]:
    """What a run must share with another, to take its weights."""
    shared = NET_SHAPING.intersection(arguments, source.hyperparams)
    hyperparams = {name: source.hyperparams[name] for name in shared}
    return source.model_dump(include={"policy", "normalize"}) | {"hyperparams": hyperparams}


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


def _shared_among_groups(
    merged: dict[str, Any], layer: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """A later hyperparameter goes to each listed group whose algorithm has it."""
    later, groups, taken = layer.get("hyperparams"), [], set()
    if not isinstance(later, Mapping):
        return merged, layer
    for learner in merged["groups"]:
        if isinstance(learner, Mapping) and "algo" in learner:
            known = find_algorithm(learner["algo"]).arguments
            learner = merge(learner, {"hyperparams": {k: later[k] for k in later if k in known}})
            taken |= later.keys() & known
        groups.append(learner)
    own = find_algorithm(merged["algo"]).arguments if merged.get("algo") else {}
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
