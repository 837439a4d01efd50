"""Stops training at the first NaN or infinity, and says where it came from."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn

from sb3x.vec.lazy_infos import notable

_LAST_OBSERVATION = "terminal_observation"


def require_finite_step(
    model: BaseAlgorithm, obs: Any, rewards: Any = None, infos: Sequence[dict[str, Any]] = ()
) -> None:
    """For what the model's env has just given."""
    if not (is_finite(obs) and is_finite(rewards)):
        sources = [("observation", obs), ("reward", rewards)]
        if (normalizer := model.get_vec_normalize_env()) is not None:
            # First, since its statistics spread one env's NaN to all of them.
            sources[:0] = ("observation", normalizer.old_obs), ("reward", normalizer.old_reward)
        name, (env, *entry), value = next(f for source in sources for f in _faults(*source))
        raise _env_error(model, env, name, entry, value)
    for env, info in notable(infos):
        if _LAST_OBSERVATION in info and not is_finite(last := info[_LAST_OBSERVATION]):
            raise _env_error(model, env, *next(_faults("episode's last observation", last)))


def require_finite_loss(model: BaseAlgorithm, name: str, loss: float) -> None:
    if not math.isfinite(loss):
        raise _divergence(model, f"The {name} is {_spelled(loss)}")


def require_finite_weights(model: BaseAlgorithm) -> None:
    for name, weights in model.policy.named_parameters():
        if not weights.isfinite().all():
            raise _divergence(model, f"The loss or its gradient put NaN in the weights {name}")


def is_finite(values: Any) -> bool:
    """For an array or a dict of them. Anything else passes."""
    if not isinstance(values, np.ndarray):
        return not isinstance(values, dict) or all(map(is_finite, values.values()))
    # The sum of squares is the quickest test, though huge numbers fail it too.
    return (
        values.dtype.kind != "f"
        or math.isfinite(np.vdot(values, values))
        or bool(np.isfinite(values).all())
    )


class FiniteVecEnv(VecEnvWrapper):
    """The model's env with those checks, for a stock class, whose loop has none."""

    def __init__(self, model: BaseAlgorithm) -> None:
        assert model.env is not None
        super().__init__(model.env)
        self._model = model

    def reset(self) -> VecEnvObs:
        obs = self.venv.reset()
        require_finite_step(self._model, obs)
        return obs

    def step_wait(self) -> VecEnvStepReturn:
        obs, rewards, dones, infos = self.venv.step_wait()
        require_finite_step(self._model, obs, rewards, infos)
        return obs, rewards, dones, infos


def _faults(name: str, values: Any) -> Iterator[tuple[str, list[int], float]]:
    if isinstance(values, dict):
        for key, part in values.items():
            yield from _faults(f"{name} {key!r}", part)
    elif not is_finite(values):
        index = np.argwhere(~np.isfinite(values))[0].tolist()
        yield name, index, values[*index]


def _env_error(
    model: BaseAlgorithm, env: int, name: str, entry: list[int], value: float
) -> FloatingPointError:
    assert model.env is not None
    owner = getattr(model.env.unwrapped, "env_name", "The env")
    place = f" at index {entry}" if entry else ""
    return FloatingPointError(
        f"{owner} (env {env} of {model.n_envs}) gave {_spelled(value)} in its {name}{place}, "
        f"after {model.num_timesteps} steps."
    )


def _divergence(model: BaseAlgorithm, what: str) -> FloatingPointError:
    return FloatingPointError(
        f"{what} after {model.num_timesteps} steps. Lower the learning rate, or scale down large "
        "inputs and returns (normalize: true)."
    )


def _spelled(value: float) -> str:
    return "NaN" if math.isnan(value) else str(value)
