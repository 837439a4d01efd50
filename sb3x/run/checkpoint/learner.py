"""Takes a learner's state, and gives it to one that was built afresh from the same config."""

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch as th
from sb3_contrib import ARS
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.save_util import recursive_getattr

from sb3x.algorithms.base import COMMON_STATE, MaskedAlgorithm
from sb3x.algorithms.on_policy import MaskedOnPolicy
from sb3x.errors import notify
from sb3x.run.agent import Agent
from sb3x.run.checkpoint.envs import EnvsLostError, env_state, restore_envs
from sb3x.run.checkpoint.origin import Origin
from sb3x.state.archive import read_values, write_values
from sb3x.state.named import Part, state_keys

_STATISTICS = ("obs_rms", "ret_rms", "returns", "old_obs", "old_reward")


@dataclass(frozen=True)
class Progress:
    """What schedules follow: the share of the run that remains, falling to 0 at step `end`."""

    end: int
    start: int = 0
    remaining_at_start: float = 1.0

    def remaining(self, steps: int) -> float:
        return self.remaining_at_start * (
            1.0 - (steps - self.start) / max(self.end - self.start, 1)
        )

    def extended(self, steps: int, end: int) -> Self:
        """To another end, from where it has got to, so that no schedule jumps."""
        return self if end == self.end else type(self)(end, steps, max(self.remaining(steps), 0.0))

    def apply_to(self, model: BaseAlgorithm) -> None:
        def update(steps: int, _total: int) -> None:
            model._current_progress_remaining = self.remaining(steps)

        if self.start:  # Or else it is SB3's own.
            _override(model, "_update_current_progress_remaining", update)


def write_state(path: Path, model: BaseAlgorithm, others: dict[str, Any], origin: Origin) -> None:
    """All but the nets and optimizers, which are in the model's zip."""
    outside = {"random": _random_state(model), "envs": env_state(model, origin)}
    write_values(path, others | _objects(model) | outside)


def restore_state(
    path: Path, model: BaseAlgorithm, others: dict[str, Any], origin: Origin, changed: set[str]
) -> None:
    """Call it at the start of training, once the envs have been reset.

    `changed` names the settings that are not as the checkpoint had them.
    """
    names = {name.removeprefix("hyperparams.") for name in changed}
    asked = {name: vars(model)[name] for name in names & vars(model).keys()}
    state = read_values(path, others | _objects(model), model.device)
    vars(model).update(asked)
    if "n_steps" in names and hasattr(buffer := vars(model).get("replay_buffer"), "n_steps"):
        vars(buffer)["n_steps"] = asked["n_steps"]
    _set_random_state(model, state["random"])
    try:
        if of_envs := sorted(
            name for name in changed if name.startswith(("env_kwargs", "wrappers"))
        ):
            raise EnvsLostError(f"{', '.join(of_envs)} changed")
        with random_state_kept(model):  # Looking for a change may make an env.
            restore_envs(model, state["envs"], origin)
    except EnvsLostError as reason:
        notify(f"The envs start new episodes, because {reason}.")
        _restart_episodes(model)


def restore_from_model(saved: Agent, model: BaseAlgorithm) -> None:
    """In place of `restore_state`, with the little that a model's zip holds."""
    warm_up = getattr(model, "learning_starts", None)
    for name in COMMON_STATE.values():
        if isinstance(value := vars(saved.model).get(name), int | float):
            setattr(model, name, value)
    if warm_up is not None:  # The replay is empty, so it must fill again.
        vars(model)["learning_starts"] = model.num_timesteps + warm_up
    copy_normalization(saved, model)
    _restart_episodes(model)


def copy_normalization(saved: Agent, model: BaseAlgorithm) -> None:
    if (normalizer := model.get_vec_normalize_env()) is None:
        return
    count = max(saved.model.num_timesteps, 1)
    if saved.scaler and normalizer.norm_obs:
        moments = normalizer.obs_rms
        for key, mean in saved.scaler.means.items():
            part = moments[key] if isinstance(moments, dict) else moments
            part.mean, part.count = mean, count
            part.var = (saved.scaler.deviations[key] ** 2 - normalizer.epsilon).clip(min=0.0)
    if saved.return_variance is not None:
        normalizer.ret_rms.var, normalizer.ret_rms.count = np.array(saved.return_variance), count


def copy_weights(source: BaseAlgorithm, model: BaseAlgorithm, with_optimizers: bool = True) -> None:
    parameters: Any = source.get_parameters()
    stateful, tensors = model._get_torch_save_params()
    if with_optimizers:
        model.set_parameters(parameters, device=model.device)
    else:
        if isinstance(model, MaskedOnPolicy):
            model._fit_policy_to(parameters)
        for name in stateful:
            if isinstance(net := recursive_getattr(model, name), th.nn.Module):
                net.load_state_dict(parameters.get(name, {}))
    # A fixed temperature is a setting, which a resumed run may change.
    for name in {*tensors} & {*source._get_torch_save_params()[1]} - {"ent_coef_tensor"}:
        if (tensor := recursive_getattr(model, name)) is not None:
            tensor.data.copy_(recursive_getattr(source, name).data)
    if isinstance(model, ARS):  # It trains a flat copy of them.
        flat: Any = th.nn.utils.parameters_to_vector(model.policy.parameters()).detach()
        model.weights = flat


def before_each_rollout(model: BaseAlgorithm, act: Callable[[], None]) -> None:
    """For a stock class, which may draw random numbers before it calls `on_rollout_start`."""
    name = "_do_one_update" if isinstance(model, ARS) else "collect_rollouts"
    rollout = getattr(model, name)

    def preceded(*args: Any, **kwargs: Any) -> Any:
        act()
        return rollout(*args, **kwargs)

    _override(model, name, preceded)


@contextmanager
def random_state_kept(model: BaseAlgorithm) -> Iterator[None]:
    """Loading a model seeds the global generators."""
    state = _random_state(model)
    yield
    _set_random_state(model, state)


def _override(model: BaseAlgorithm, name: str, method: Callable[..., Any]) -> None:
    """For this one model, of any class, and not in its zip."""
    excluded = [*model._excluded_save_params(), name, "_excluded_save_params"]
    vars(model).update({name: method, "_excluded_save_params": excluded.copy})


def _objects(model: BaseAlgorithm) -> dict[str, Any]:
    objects: dict[str, Any] = {"learner": model}
    if not isinstance(model, MaskedAlgorithm):
        objects["learner"] = Part(model, COMMON_STATE)
        if hasattr(model, "state_dict"):  # A user's subclass of a stock class.
            objects["subclass"] = model
    if (normalizer := model.get_vec_normalize_env()) is not None:
        names = [name for name in _STATISTICS if name in vars(normalizer)]
        objects["normalization"] = Part(normalizer, state_keys(*names))
    return objects


def _restart_episodes(model: BaseAlgorithm) -> None:
    venv: Any = model.env
    # With the run's own seed, the envs would repeat their first episodes.
    seeds = np.random.SeedSequence([model.seed or 0, model.num_timesteps])
    venv.seed(int(seeds.generate_state(1)[0]) // 4)
    model._last_obs = venv.reset()
    model._last_episode_starts = np.ones(venv.num_envs, bool)
    if (normalizer := model.get_vec_normalize_env()) is not None:
        model._last_original_obs = normalizer.get_original_obs()
    if isinstance(model, MaskedAlgorithm):
        model._break_episodes()


def _random_state(model: BaseAlgorithm) -> dict[str, Any]:
    state = {
        "python": random.getstate(),
        "numpy": np.random.get_state(legacy=False),
        "torch": th.get_rng_state(),
    }
    if (kind := model.device.type) != "cpu":
        state[kind] = th.get_device_module(kind).get_rng_state(model.device)
    return state


def _set_random_state(model: BaseAlgorithm, state: dict[str, Any]) -> None:
    random.setstate(state["python"])
    np.random.set_state(state["numpy"])
    th.set_rng_state(state["torch"])
    if (kind := model.device.type) in state:
        th.get_device_module(kind).set_rng_state(state[kind], model.device)
