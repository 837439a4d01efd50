"""The rollout loop and `predict` of sb3x's on-policy algorithms."""

import math
from typing import Any

import gymnasium as gym
import numpy as np
import torch as th
from gymnasium import spaces
from sb3_contrib.common.maskable.buffers import MaskableDictRolloutBuffer, MaskableRolloutBuffer
from stable_baselines3.common.buffers import DictRolloutBuffer, RolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import is_wrapped
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.type_aliases import GymEnv
from stable_baselines3.common.utils import obs_as_tensor
from stable_baselines3.common.vec_env import VecEnv

from sb3x.algorithms.dispatch import actor_critic_for, torch_actor_critic_for
from sb3x.errors import InputError, MaskError, notify
from sb3x.vec.factory import vectorize
from sb3x.vec.mask_reader import MaskReader
from sb3x.wrappers.layout import MaskLayout
from sb3x.wrappers.zero_based import action_start

_MASKED_BUFFERS: dict[type, Any] = {
    RolloutBuffer: MaskableRolloutBuffer,
    DictRolloutBuffer: MaskableDictRolloutBuffer,
}


class MaskedOnPolicy(OnPolicyAlgorithm):
    """Collects rollouts with the env's masks, if it has any. List it before the stock class."""

    trained_with_masks: bool | None = None
    """None until the first rollout, and in a zip that a stock class saved."""

    _masks: MaskReader | None = None
    _last_obs: Any

    @staticmethod
    def _wrap_env(env: GymEnv, verbose: int = 0, monitor_wrapper: bool = True) -> VecEnv:
        if isinstance(env, gym.Env):
            needs_monitor = monitor_wrapper and not is_wrapped(env, Monitor)
            env = vectorize(Monitor(env) if needs_monitor else env)
        return OnPolicyAlgorithm._wrap_env(env, verbose, monitor_wrapper)

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_masks"]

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
        return super()._setup_learn(total_timesteps, callback, reset_num_timesteps, *args, **kwargs)

    def _on_missing_masks(self, env_name: str) -> None:
        """Called when training starts on an env that has no masks."""

    def collect_rollouts(
        self,
        env: VecEnv,
        callback: BaseCallback,
        rollout_buffer: RolloutBuffer,
        n_rollout_steps: int,
        use_masking: bool = True,
    ) -> bool:
        """Fill the buffer. Local names are SB3's, because callbacks read them."""
        assert self._last_obs is not None
        assert self._last_episode_starts is not None
        reader = self._mask_reader(env) if use_masking else None
        self.trained_with_masks = reader is not None and reader.has_masks
        if self.trained_with_masks:
            rollout_buffer = self._with_room_for_masks(rollout_buffer)
        actor_critic = actor_critic_for(self.policy)
        start = action_start(self.action_space)
        self.policy.set_training_mode(False)
        rollout_buffer.reset()
        if self.use_sde:
            self.policy.reset_noise(env.num_envs)
        callback.on_rollout_start()

        for n_steps in range(n_rollout_steps):
            if self.use_sde and self.sde_sample_freq > 0 and n_steps % self.sde_sample_freq == 0:
                self.policy.reset_noise(env.num_envs)
            action_masks = reader.read() if reader else None
            obs_tensor = obs_as_tensor(self._last_obs, self.device)
            actions, values, log_probs = actor_critic.act(obs_tensor, action_masks)
            self._require_finite(log_probs)
            clipped_actions = self._env_actions(actions, start)

            if reader:
                reader.expect(clipped_actions)
            new_obs, rewards, dones, infos = env.step(clipped_actions)
            if reader:
                reader.observe(infos, dones)
            self.num_timesteps += env.num_envs

            callback.update_locals(locals())
            if not callback.on_step():
                # The env has moved on, and its next masks must meet the matching observation.
                self._last_obs, self._last_episode_starts = new_obs, dones
                return False
            self._update_info_buffer(infos, dones)

            self._bootstrap_timeouts(rewards, dones, infos)
            extra = {} if action_masks is None else {"action_masks": action_masks}
            rollout_buffer.add(
                self._last_obs,
                actions,
                rewards,
                self._last_episode_starts,
                values,
                log_probs,
                **extra,
            )
            self._last_obs, self._last_episode_starts = new_obs, dones

        with th.no_grad():
            values = self.policy.predict_values(obs_as_tensor(self._last_obs, self.device))
        rollout_buffer.compute_returns_and_advantage(last_values=values, dones=dones)
        callback.update_locals(locals())
        callback.on_rollout_end()
        return True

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
        if action_masks is not None:
            action_masks = self._checked_masks(action_masks, observation)
        elif self.trained_with_masks:
            notify(
                "This model was trained with action masks, but predict() got none, so its action "
                "may be illegal. Pass action_masks=, or use sb3x.evaluate_policy or "
                "sb3x.EvalCallback."
            )
        actions, state = torch_actor_critic_for(self.policy).predict(
            observation, state, episode_start, deterministic, action_masks
        )
        start = action_start(self.action_space)
        return actions if start is None else actions + start, state

    def _checked_masks(self, masks: Any, observation: Any) -> np.ndarray:
        layout, owner = MaskLayout.of(self.action_space), "The caller of predict()"
        if layout is None:
            raise MaskError(f"Actions in {self.action_space} cannot be masked.")
        is_batch = self.policy.is_vectorized_observation(_as_arrays(observation))
        part = next(iter(observation.values())) if isinstance(observation, dict) else observation
        n_envs = len(part) if is_batch else 1
        if not is_batch or (n_envs == 1 and len(masks) != 1):
            masks = [masks]
        return layout.stack(masks, n_envs, owner)

    def _mask_reader(self, env: VecEnv) -> MaskReader:
        if self._masks is None or self._masks.venv is not env:
            self._masks = MaskReader(env)
            if not self._masks.has_masks:
                self._on_missing_masks(self._masks.name)
        return self._masks

    def _with_room_for_masks(self, buffer: RolloutBuffer) -> RolloutBuffer:
        """Whether an env has masks may show only at its first reset, after the buffer is made."""
        if hasattr(buffer, "action_masks"):
            return buffer
        if type(buffer) not in _MASKED_BUFFERS:
            raise MaskError(
                f"The env has action masks, but {type(buffer).__name__} cannot store them. "
                "Derive it from sb3-contrib's MaskableRolloutBuffer."
            )
        self.rollout_buffer = _MASKED_BUFFERS[type(buffer)](
            buffer.buffer_size,
            buffer.observation_space,
            buffer.action_space,
            buffer.device,
            buffer.gae_lambda,
            buffer.gamma,
            buffer.n_envs,
        )
        return self.rollout_buffer

    def _env_actions(self, actions: np.ndarray, start: np.ndarray | None) -> np.ndarray:
        space = self.action_space
        if not isinstance(space, spaces.Box):
            return actions if start is None else actions + start
        if self.policy.squash_output:
            return self.policy.unscale_action(actions)
        return actions.clip(space.low, space.high)

    def _bootstrap_timeouts(
        self, rewards: np.ndarray, dones: np.ndarray, infos: list[dict[str, Any]]
    ) -> None:
        """Add the value of what would have followed to the reward of each episode cut short."""
        for index in dones.nonzero()[0]:
            last_obs = infos[index].get("terminal_observation")
            if last_obs is not None and infos[index].get("TimeLimit.truncated"):
                with th.no_grad():
                    value = self.policy.predict_values(self.policy.obs_to_tensor(last_obs)[0])
                rewards[index] += self.gamma * value.item()

    def _require_finite(self, log_probs: th.Tensor) -> None:
        # Sampling from NaN would pick an action regardless of its mask.
        if not math.isfinite(sum(log_probs.tolist())):
            raise FloatingPointError(
                f"The policy gave NaN after {self.num_timesteps} steps. Look for a NaN or an "
                "infinity in the observations and rewards, or lower the learning rate."
            )


def _as_arrays(observation: Any) -> Any:
    if isinstance(observation, dict):
        return {key: np.asarray(part) for key, part in observation.items()}
    return np.asarray(observation)
