"""What every sb3x algorithm shares: it finds the env's masks, and `predict` takes them."""

import inspect
import io
import os
from abc import abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import is_wrapped
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.type_aliases import GymEnv
from stable_baselines3.common.vec_env import VecEnv

from sb3x.algorithms.finite import require_finite_step
from sb3x.envs.team.spaces import slots_of
from sb3x.errors import InputError, MaskError, notify
from sb3x.files import written_aside
from sb3x.vec.factory import vectorize
from sb3x.vec.mask_reader import MaskReader
from sb3x.vec.monitor import monitored
from sb3x.wrappers.layout import MaskLayout
from sb3x.wrappers.zero_based import action_start

# Checkpoints store these by name.
_RUNNING_STATE = (
    *("num_timesteps", "_n_updates", "_n_calls", "_episode_num", "_current_progress_remaining"),
    *("exploration_rate", "learning_starts", "trained_with_masks"),
    *("_last_obs", "_last_original_obs", "_last_episode_starts"),
    *("replay_buffer", "action_noise", "ep_info_buffer", "ep_success_buffer"),
)


def common_running_state(model: BaseAlgorithm) -> list[str]:
    """The attributes that training changes in SB3's own classes, but for nets and optimizers."""
    return ["action_space.np_random", *(name for name in _RUNNING_STATE if name in vars(model))]


def stock_arguments(stock_class: type, given: dict[str, Any]) -> dict[str, Any]:
    """Those of a constructor's `locals()` that the stock class takes."""
    names = inspect.signature(stock_class).parameters
    return {name: given[name] for name in names if name in given}


class MaskedAlgorithm(BaseAlgorithm):
    """List it before the stock class."""

    trained_with_masks: bool | None = None
    """None until training begins, and in a zip that a stock class saved."""

    cuda_graph = False
    """Whether updates replay as CUDA graphs. It belongs to the machine, and is not saved."""

    _masks: MaskReader | None = None
    _last_obs: Any
    _require_finite = require_finite_step

    @abstractmethod
    def _choose(
        self, observation: Any, state: Any, episode_start: Any, deterministic: bool, masks: Any
    ) -> tuple[np.ndarray, Any]:
        """`predict`, given checked masks of shape `[n_envs, options]` or None. It counts from 0."""

    def predict(
        self,
        observation: np.ndarray | dict[str, np.ndarray],
        state: tuple[np.ndarray, ...] | None = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = False,
        action_masks: Any = None,
    ) -> tuple[np.ndarray, tuple[np.ndarray, ...] | None]:
        """SB3's `predict`, among the actions that `action_masks` (flat or nested) allows."""
        if isinstance(observation, tuple) and isinstance(observation[-1], dict):
            raise InputError("predict() got (observation, info). Pass the observation alone.")
        if action_masks is None:
            action_masks = self._observed_masks(observation)
        if action_masks is not None:
            action_masks = self._checked_masks(action_masks, observation)
        elif self.trained_with_masks:
            notify(
                "This model was trained with action masks, but predict() got none, so its action "
                "may be illegal. Pass action_masks=, or use sb3x.evaluate_policy or "
                "sb3x.EvalCallback."
            )
        actions, state = self._choose(
            observation, state, episode_start, deterministic, action_masks
        )
        start = action_start(self.action_space)
        return actions if start is None else actions + start, state

    def save(
        self,
        path: str | Path | io.BufferedIOBase,
        exclude: Iterable[str] | None = None,
        include: Iterable[str] | None = None,
    ) -> None:
        """SB3's `save`, but a failure leaves the earlier file as it was."""
        if (file := _file_to_replace(path)) is None:
            super().save(path, exclude, include)
            return
        with written_aside(file) as draft, draft.open("wb") as opened:
            super().save(opened, exclude, include)

    def _running_state(self) -> list[str]:
        """The attributes that a resumed run needs back, beside its nets and optimizers.

        They are read at `on_rollout_start`, and put back at `on_training_start`.
        """
        return common_running_state(self)

    def _break_episodes(self) -> None:
        """Called when a run has resumed on envs that had to be reset."""

    @staticmethod
    def _wrap_env(env: GymEnv, verbose: int = 0, monitor_wrapper: bool = True) -> VecEnv:
        if isinstance(env, gym.Env):
            needs_monitor = monitor_wrapper and not is_wrapped(env, Monitor)
            env = vectorize(monitored(env) if needs_monitor else env)
        return BaseAlgorithm._wrap_env(env, verbose, monitor_wrapper)

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_masks", "cuda_graph"]

    def _setup_learn(
        self,
        total_timesteps: int,
        callback: Any = None,
        reset_num_timesteps: bool = True,
        *args: Any,
        **kwargs: Any,
    ) -> tuple[int, BaseCallback]:
        if reset_num_timesteps or self._last_obs is None:  # Then SB3 resets the env.
            self._masks = None
        setup = super()._setup_learn(
            total_timesteps, callback, reset_num_timesteps, *args, **kwargs
        )
        self._require_finite(self._last_obs)
        return setup

    def _on_missing_masks(self, env_name: str) -> None:
        """Called when training starts on an env that has no masks."""

    def _mask_reader(self, env: VecEnv) -> MaskReader:
        if self._masks is None or self._masks.venv is not env:
            self._masks = MaskReader(env)
            metadata = getattr(env.unwrapped, "metadata", {})
            if not (self._masks.has_masks or metadata.get("all_actions_legal")):
                self._on_missing_masks(self._masks.name)
        return self._masks

    def _mask_layout(self) -> MaskLayout | None:
        return MaskLayout.of(self.action_space)

    def _observed_masks(self, observation: Any) -> np.ndarray | None:
        """A team's observation holds its masks."""
        slots = slots_of(self.observation_space, self.action_space)
        return None if slots is None else np.asarray(observation["action_mask"])[..., slots] > 0

    def _checked_masks(self, masks: Any, observation: Any) -> np.ndarray:
        layout, owner = self._mask_layout(), "The caller of predict()"
        if layout is None:
            raise MaskError(f"Actions in {self.action_space} cannot be masked.")
        n_envs = self._batch_size_of(observation)
        if n_envs is None or (n_envs == 1 and len(masks) != 1):
            masks = [masks]
        return layout.stack(masks, n_envs or 1, owner)

    def _batch_size_of(self, observation: Any) -> int | None:
        """None for a single observation."""
        if not self.policy.is_vectorized_observation(_as_arrays(observation)):
            return None
        part = next(iter(observation.values())) if isinstance(observation, dict) else observation
        return len(part)

    def _nan_error(self) -> FloatingPointError:
        # Choosing by NaN would pick an action regardless of its mask.
        return FloatingPointError(
            f"The policy gave NaN after {self.num_timesteps} steps. Look for a NaN or an "
            "infinity in the observations and rewards, or lower the learning rate."
        )


def _file_to_replace(path: Any) -> Path | None:
    """Where SB3 would save. None for what cannot be swapped: an open file, a pipe or a folder."""
    if not isinstance(path, str | os.PathLike):
        return None
    file = (Path(path) if Path(path).suffix else Path(f"{Path(path)}.zip")).resolve()
    return file if file.is_file() or not file.exists() else None


def _as_arrays(observation: Any) -> Any:
    if isinstance(observation, dict):
        return {key: np.asarray(part) for key, part in observation.items()}
    return np.asarray(observation)
