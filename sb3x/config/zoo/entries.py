"""Finds an env's entry in an RL Zoo file, and translates it."""

import re
from collections.abc import Mapping
from typing import Any

import gymnasium as gym

from sb3x.config.env_names import in_own_case
from sb3x.config.fields import Count, Settings, spelled_as, validate
from sb3x.config.registry import find_algorithm
from sb3x.config.run_config import RunConfig
from sb3x.config.translation import Layer, Note, in_our_case, is_none, naming, no_effect, respelled
from sb3x.config.zoo.literals import parse_python
from sb3x.config.zoo.wrappers import import_path, translate_wrappers
from sb3x.errors import InputError, nearest, unknown
from sb3x.extras import package_of

_ENTRY_NAME = re.compile(r"default|atari|.+-v\d+", re.IGNORECASE)
_ALGORITHM_NAMES = {"ppo_lstm": "recurrent_ppo", "qr_dqn": "qrdqn"}

# RL Zoo imports these by itself, and their ids exist only once that is done.
_IDS_OF_PACKAGE = {
    "pybullet_envs_gymnasium": r"\w+Bullet\w*Env-v\d+",
    "panda_gym": r"Panda\w+-v\d+",
    "highway_env": r"(highway|parking)-.+",
    "gym_donkeycar": r"donkey-.+",
    "rocket_lander_gym": r"RocketLander-v\d+",
    "rl_zoo3.import_envs": r"\w+NoVel-v\d+",
}

_RUN_KEYS = ("n_timesteps", "n_envs", "policy", "normalize", "env_kwargs")
_PYTHON_KEYS = ("normalize", "policy_kwargs", "replay_buffer_kwargs")
_REFUSED = {
    "callback": "RL Zoo's callbacks are not translated; give it with --callback",
    "vec_env_wrapper": "a run wraps each env, and not the VecEnv; use env_wrapper",
    "replay_buffer_class": "a run has no other replay, such as HER; pass the class in Python",
    "model_class": "this is RL Zoo's old form for HER, which a run does not have",
}
_UNUSED = {
    "monitor_kwargs": "sb3x sets up each env's Monitor itself",
    "optimize_memory_usage": "sb3x's replay always stores an observation once",
    "replay_buffer_kwargs": "sb3x's replay takes no options, and always bootstraps at a timeout",
    "tensorboard_log": "the logs go in the run folder",
    "verbose": "the logs go in the run folder",
}
_RMSPROP_TF = "stable_baselines3.common.sb2_compat.rmsprop_tf_like:RMSpropTFLike"


class _Frames(Settings):
    frame_stack: Count | None = None


def recognises(values: Mapping[Any, Any]) -> bool:
    names = [str(key).lower() for key in values]
    is_ours = any(name in RunConfig.model_fields for name in names)
    return not is_ours and any(map(_ENTRY_NAME.fullmatch, names))


def translate(file: Layer, given: Mapping[str, Any]) -> Layer:
    """`given` is what the flags and any other files say, and has the algorithm and the env."""
    notes: list[Note] = []
    with naming(file.source):
        if missing := [f"--{key}" for key in ("algo", "env") if not given.get(key)]:
            raise InputError(f"An RL Zoo file has many entries. Pass {' and '.join(missing)}.")
        env = spelled_as(str(given["env"]), map(str, file.values))
        name = _entry_name(file.values, env.rpartition(":")[2], notes)
    spelling = str(given["algo"]).lower().replace("-", "_")
    algo = find_algorithm(_ALGORITHM_NAMES.get(spelling, given["algo"])).name
    source = f"{file.source}, {name}"
    with naming(source):
        values = _translated(file.values[name], algo, env, given, notes)
    package = next((key for key, ids in _IDS_OF_PACKAGE.items() if re.fullmatch(ids, env)), None)
    values |= {"algo": algo, "env": f"{package}:{env}" if package else env}
    return Layer(values, source, [Note(f"{source}: {text}", routine) for text, routine in notes])


def _entry_name(entries: Mapping[Any, Any], env: str, notes: list[Note]) -> str:
    names = respelled({key: key for key in entries if isinstance(key, str)}, str.lower)
    if env.lower() in names:
        return names[env.lower()]
    stem = _unversioned(env)
    others = [name for name in names.values() if _unversioned(name) == stem]
    if others:
        notes.append(Note(f"{env} has no entry, so it gets that of its other version."))
        return others[-1]
    if "atari" in names and _is_atari(env):
        return names["atari"]
    match = nearest(env, names.values())
    if "default" in names:
        notes.append(Note(f"{env} has no entry, so it gets the default one."))
        return names["default"]
    hint = f" Did you mean {match!r}?" if match else ""
    raise InputError(f"There is no entry for {env}, and no default.{hint}")


def _is_atari(env: str) -> bool:
    env = in_own_case(env)  # This registers Atari's older ids, such as Pong-v4.
    spec = gym.registry.get(env)
    return package_of(env) == "ale_py" or (spec is not None and "AtariEnv" in str(spec.entry_point))


def _unversioned(env: str) -> str:
    return re.sub(r"-v\d+$", "", env.lower())


def _translated(
    entry: Any, algo: str, env: str, given: Mapping[str, Any], notes: list[Note]
) -> dict[str, Any]:
    if not isinstance(entry, Mapping):
        raise InputError("The entry must hold `key: value` lines.")
    rest = in_our_case({key: _read(str(key).lower(), value) for key, value in entry.items()})
    for key, reason in _REFUSED.items():
        if value := rest.pop(key, None):
            raise InputError(f"Cannot use {key}={value!r}: {reason}.")
    known = [*_RUN_KEYS, "env_wrapper", "frame_stack", *find_algorithm(algo).arguments]
    for key in [*rest]:
        if key in _UNUSED:
            notes.append(no_effect([key], _UNUSED[key]))
            del rest[key]
        elif key not in (*known, "seed", "device"):
            raise unknown(f"{algo} key", key, known)
    notes.append(Note(f"used: {', '.join(rest) or 'nothing'}.", is_routine=True))

    values = {key: rest.pop(key) for key in (*_RUN_KEYS, "seed", "device") if key in rest}
    if isinstance(values.get("policy"), str):
        values["policy"] = import_path(values["policy"])
    depth = validate(_Frames, {"frame_stack": rest.pop("frame_stack", None)}, "key").frame_stack
    entries = rest.pop("env_wrapper", None)
    values["wrappers"] = translate_wrappers(entries, depth, package_of(env), notes)
    if isinstance(options := rest.get("policy_kwargs"), dict):
        rest["policy_kwargs"] = _policy_kwargs(options)
    if isinstance(limit := rest.get("clip_range_vf"), int | float) and limit < 0:
        rest["clip_range_vf"] = None  # RL Zoo's way to turn it off.
    if algo == "qrdqn":
        rest = _as_contrib_qrdqn(rest, given.get("hyperparams"))
        notes.append(Note("converted: what is not given takes sb3-contrib's defaults.", True))
    return {**values, "hyperparams": rest}


def _read(key: str, value: Any) -> Any:
    if is_none(value):
        return None
    return parse_python(value, key) if key in _PYTHON_KEYS and isinstance(value, str) else value


def _policy_kwargs(options: dict[str, Any]) -> dict[str, Any]:
    result = dict(options)
    for key in ("activation_fn", "optimizer_class", "features_extractor_class"):
        if isinstance(name := result.get(key), str):
            name = re.sub(r"^((th|torch)\.)?(nn|optim)\.", "", name)
            result[key] = _RMSPROP_TF if name.lower() == "rmsproptflike" else import_path(name)
    match result.get("net_arch"):
        case [dict() as towers]:  # As SB3 wrote it before 1.8.
            result["net_arch"] = towers
    return in_our_case(result)


def _as_contrib_qrdqn(hyperparams: dict[str, Any], overrides: Any) -> dict[str, Any]:
    """RL Zoo runs sb3-contrib's QRDQN, whose defaults are not those of sb3x's DQN family."""
    result = {"learning_rate": 5e-5, "exploration_fraction": 0.005, "exploration_final_eps": 0.01}
    merged: dict[str, Any] = result | hyperparams
    options = merged.get("policy_kwargs") or {}
    if not isinstance(options, dict):
        return merged
    if "n_quantiles" in options:
        merged["n_quantiles"] = options.pop("n_quantiles")
    size = (merged | overrides if isinstance(overrides, dict) else merged).get("batch_size", 32)
    if "optimizer_class" not in options and isinstance(size, int | float) and 1 <= size < 2**63:
        options.setdefault("optimizer_kwargs", {"eps": 0.01 / size})
    return {**merged, "policy_kwargs": options}
