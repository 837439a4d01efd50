"""What may change when a run resumes, and what may not. It needs no torch."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sb3x import objects
from sb3x.config.resolve import stacked
from sb3x.config.run_config import FILE_NAME, NET_SHAPING, RunConfig, check_config
from sb3x.errors import InputError

_ENDS = ("n_timesteps", "stop_at_return", "stop_at_eval_return")
_FREE = {
    *_ENDS,
    *("format_version", "device", "checkpoint_every", "keep_checkpoints"),
    *("eval_every", "eval_episodes", "eval_max_steps", "model_choice", "callbacks", "log_writers"),
    *("rule", "clip"),
    "hyperparams.cuda_graph",  # It goes with the device.
    *("env_kwargs.prices", "env_kwargs.features"),  # They may move: their contents are checked.
}
# These are part of the saved nets, optimizers, buffers or statistics.
_BUILT_IN = {
    *NET_SHAPING,
    *("algo", "env", "seed", "policy", "groups", "n_envs", "init_from"),
    *("imitate", "imitate_steps", "imitate_updates", "opponent"),
    *("normalize.norm_obs", "normalize.norm_reward"),
    *("buffer_size", "prioritized", "priority_alpha", "n_policy_iterations", "noise_type"),
    *("use_rms_prop", "rms_prop_eps", "stats_window_size"),
}


def resumed_config(run: Path, flags: Mapping[str, Any]) -> RunConfig:
    """The run's own config, under the flags."""
    stored, parent = RunConfig.read(run), run.expanduser().resolve().parent
    if parent.name == "checkpoints" and (parent.parent / FILE_NAME).is_file():
        raise InputError(
            f"{run} is a checkpoint. Resume its run, {parent.parent}, which takes the newest."
        )
    config = check_config(stacked([stored.model_dump(), flags]))
    allowed_changes(stored, config)
    return config


def allowed_changes(before: RunConfig, after: RunConfig) -> dict[str, tuple[Any, Any]]:
    """The settings that change what is learned, each with its old value and its new."""
    old, new = _settings(before), _settings(after)
    changes = {
        name: (old.get(name), new.get(name))
        for name in {**old, **new}
        if name not in _FREE and _moved(old.get(name)) != _moved(new.get(name))
    }
    for name, (was, now) in changes.items():
        is_tuned = name == "hyperparams.ent_coef" and "auto" in f"{was}{now}"
        sizes_a_buffer = name == "hyperparams.n_steps" and before.algorithm.for_teams
        if name.removeprefix("hyperparams.") in _BUILT_IN or is_tuned or sizes_a_buffer:
            raise InputError(
                f"The run was trained with {name}={was}, which shapes what it saved, so it cannot "
                f"resume with {now}. For that, start a new run."
            )
    return changes


def asks_for_more(before: RunConfig, after: RunConfig) -> bool:
    """Whether a run that had ended under `before` is to train again."""
    return any(getattr(before, name) != getattr(after, name) for name in _ENDS)


def _settings(config: RunConfig) -> dict[str, Any]:
    settings = config.model_dump()
    for section in ("env_kwargs", "hyperparams", "normalize"):
        settings |= {f"{section}.{name}": value for name, value in settings.pop(section).items()}
    for name in ("algo", "env"):  # A cell that was run again gives another class of that name.
        if objects.REFERENCE.fullmatch(settings[name]):
            settings[name] = settings[name].rpartition("-")[0]
    return settings


def _moved(value: Any) -> Any:
    """Without the folders of files, which differ once a run is copied to another machine."""
    if isinstance(value, dict):
        return {_moved(key): _moved(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_moved(item) for item in value]
    is_file = isinstance(value, str) and (
        ".py:" in value or value.lower().endswith((".cfg", ".npz"))
    )
    return Path(value).name if is_file else value
