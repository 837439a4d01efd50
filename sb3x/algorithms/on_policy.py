"""The rollout loop and `predict` of sb3x's on-policy algorithms."""

import math
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch as th
from gymnasium import spaces
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.type_aliases import PyTorchObs
from stable_baselines3.common.utils import explained_variance
from stable_baselines3.common.vec_env import VecEnv

from sb3x.algorithms.base import MaskedAlgorithm, has_user_code
from sb3x.algorithms.curiosity import Curiosity
from sb3x.algorithms.dispatch import torch_actor_critic_for
from sb3x.algorithms.finite import require_finite_loss
from sb3x.algorithms.mask_watch import MaskWatch, is_own_train
from sb3x.algorithms.part_credit import part_rewards, split_critic
from sb3x.algorithms.structure import give_structure
from sb3x.buffers.parts import PartBuffer
from sb3x.buffers.replay import as_tensors
from sb3x.buffers.rollout import add_step, with_room_for_masks
from sb3x.buffers.steps import by_part, for_device
from sb3x.errors import InputError, notify
from sb3x.fast.bfloat16 import Choice
from sb3x.fast.graphs import make_descent
from sb3x.fast.numpy.training import one_blas_thread
from sb3x.losses.policy_gradient import Objective, Terms
from sb3x.networks.actor_critic import ActorCritic
from sb3x.networks.structured_policy import MARK, StructuredPolicy
from sb3x.state.named import state_keys
from sb3x.types import AUTORESET_KEY, Masks
from sb3x.vec.observations import stored_space
from sb3x.wrappers.dependent_masks import DependentMasks
from sb3x.wrappers.mask_layout import MaskLayout
from sb3x.wrappers.zero_based import action_start

# Actions, values, log-probabilities, and more arguments for the buffer's `add`.
Acted = tuple[np.ndarray, th.Tensor, th.Tensor, dict[str, Any]]


class MaskedOnPolicy(MaskedAlgorithm, OnPolicyAlgorithm):
    """Collects rollouts with the env's masks, if it has any. List it before the stock class.

    :param curiosity: the weight of a bonus for novel observations, by random network distillation.
        At 1, the bonus's returns have a standard deviation of about 1.
    """

    obeys_dependence = True
    _stays_plain = False
    """Whether its weights are those of a policy that knew nothing of the actions' structure."""
    _UNSAVED: Any = ("_gamma_at_setup", "_novelty")
    _STATE = state_keys(novelty="_novelty")

    def __init__(
        self,
        *args: Any,
        part_credit: bool = False,
        curiosity: float = 0.0,
        bfloat16: Choice = False,
        **kwargs: Any,
    ) -> None:
        self.part_credit, self.curiosity, self.bfloat16 = part_credit, curiosity, bfloat16
        super().__init__(*args, **kwargs)

    @property
    def masks_its_box(self) -> bool:
        """Whether the policy takes masks on the choices inside a flat Box."""
        return isinstance(self.policy, StructuredPolicy) and self.policy.structure.is_box

    def _setup_model(self) -> None:
        # A zip keeps what the policy read, so that it loads without an env.
        if self.env is not None and hasattr(self.policy_class, "read_env"):
            self.policy_kwargs = self.policy_class.read_env(self.env) | self.policy_kwargs
        super()._setup_model()
        self._note_dependence()
        if not self._stays_plain:
            give_structure(self)
        self._fit_normalizer()
        self._descend = make_descent(self.device, self.cuda_graph)
        self._gate.reset()
        self._gamma_at_setup = self.gamma
        if self.part_credit:
            split_critic(self)
            self._actor_critic()  # Refuses an unfit policy now.

    def set_parameters(
        self, load_path_or_dict: Any, exact_match: bool = True, device: th.device | str = "auto"
    ) -> None:
        parameters = load_path_or_dict
        if not isinstance(parameters, dict):
            parameters = load_from_zip_file(parameters, device=device, load_data=False)[1]
        if exact_match:
            self._fit_policy_to(parameters)
        super().set_parameters(parameters, exact_match, device)

    def _fit_policy_to(self, parameters: Mapping[str, Any]) -> None:
        """Weights that were learnt without the structure, as one Gaussian, keep their meaning."""
        is_plain = MARK not in parameters.get("policy", [MARK])
        if is_plain and isinstance(self.policy, StructuredPolicy):
            self.policy_class, self._stays_plain = self.policy.plain_class, True
            self._setup_model()

    def _setup_learn(self, *args: Any, **kwargs: Any) -> tuple[int, BaseCallback]:
        if self.curiosity:  # Now, so that a run that resumes has it to fill in.
            self._curiosity()
        return super()._setup_learn(*args, **kwargs)

    def _curiosity(self) -> Curiosity:
        if not hasattr(self, "_novelty"):
            self._novelty = Curiosity(self.observation_space, self.device)
        return self._novelty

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
        MaskWatch.remove(self.policy)
        reader = self._mask_reader(env) if use_masking else None
        self.trained_with_masks = reader is not None and reader.has_masks
        # Whether an env has masks may show only at its first reset, after the buffer is made.
        if self.trained_with_masks and not hasattr(rollout_buffer, "action_masks"):
            width = layout.width if (layout := self._mask_layout()) else 0
            rollout_buffer = self.rollout_buffer = with_room_for_masks(rollout_buffer, width)
        start = action_start(self.action_space)
        self.policy.set_training_mode(False)
        space, normalizer = rollout_buffer.observation_space, self._vec_normalize_env
        rollout_buffer.observation_space = stored_space(space, normalizer)
        rollout_buffer.reset()
        callback.on_rollout_start()
        parts = self._part_buffer(rollout_buffer)
        actor_critic: Any = None
        if self.use_sde:
            self.policy.reset_noise(env.num_envs)

        self._check_gate()
        with nullcontext() if self._runs_in_torch else one_blas_thread():
            for n_steps in range(n_rollout_steps):
                if self.use_sde and (every := self.sde_sample_freq) > 0 and n_steps % every == 0:
                    self.policy.reset_noise(env.num_envs)
                if has_user_code(callback):
                    self._check_gate()
                if (before := actor_critic) is not (actor_critic := self._runner):
                    # After the callback, so that a checkpoint need not hold the noise.
                    actor_critic.begin_rollout(before)
                action_masks = reader.read() if reader else None
                obs_tensor = as_tensors(self._last_obs, self.device)
                actions, values, log_probs, extra = self._act(
                    actor_critic, obs_tensor, action_masks
                )
                if isinstance(action_masks, DependentMasks):  # The update needs those it met.
                    action_masks = extra["action_masks"] = action_masks.rows.copy()
                if not math.isfinite(log_probs.numpy(force=True).sum()):
                    raise self._nan_error()
                clipped_actions = self._env_actions(actions, start)

                if reader:
                    reader.expect(clipped_actions)
                new_obs, rewards, dones, infos = env.step(clipped_actions)
                if reader:
                    reader.observe(infos)
                self.num_timesteps += env.num_envs
                self._require_finite(new_obs, rewards, infos)

                callback.update_locals(locals() | self._more_locals())
                if not callback.on_step():
                    # The env has moved on, and its next masks must meet the matching observation.
                    self._last_obs, self._last_episode_starts = new_obs, dones
                    return False
                self._update_info_buffer(infos, dones)

                if parts:
                    rewards = part_rewards(self, rewards, infos)
                self._bootstrap_timeouts(rewards, dones, infos, values)
                if parts:
                    rewards, values, log_probs = parts.add(rewards, values, log_probs)
                add_step(
                    rollout_buffer,
                    self._last_obs,
                    actions,
                    rewards,
                    self._last_episode_starts,
                    values,
                    log_probs,
                    **extra,
                )
                self._last_obs, self._last_episode_starts = new_obs, dones

        if self.curiosity:
            bonus, error = self._curiosity().explore(rollout_buffer, self._last_obs)
            rollout_buffer.rewards += self.curiosity * bonus
            self._record(curiosity_loss=error)
        values = self._next_values(as_tensors(self._last_obs, self.device), slice(None))
        if parts:
            values = parts.finish(values, dones)
        rollout_buffer.compute_returns_and_advantage(last_values=values, dones=dones)
        callback.update_locals(locals())
        callback.on_rollout_end()
        self._warn_of_stale_gamma()
        if self.trained_with_masks and is_own_train(self):
            MaskWatch.install(self)
        return True

    def _more_locals(self) -> dict[str, Any]:
        """What the stock class shows its callbacks, beyond SB3's own loop."""
        return {}

    def _warn_of_stale_gamma(self) -> None:
        if self.gamma != self._gamma_at_setup == self.rollout_buffer.gamma:
            notify(
                "model.gamma has changed, but as in SB3 the advantages are discounted by "
                "model.rollout_buffer.gamma. Set that too."
            )

    def _part_buffer(self, rollout_buffer: Any) -> PartBuffer | None:
        if self.part_credit != hasattr(self.policy, "n_parts"):
            raise InputError("part_credit shapes the critic, so it must be set from the start.")
        if not self.part_credit:
            return None
        rollout_buffer.parts = PartBuffer(rollout_buffer, getattr(self.policy, "n_parts", 0))
        return rollout_buffer.parts

    def _choose(
        self, observation: Any, state: Any, episode_start: Any, deterministic: bool, masks: Any
    ) -> tuple[np.ndarray, Any]:
        return self._runner.predict(observation, state, episode_start, deterministic, masks)

    def _mask_layout(self) -> MaskLayout | None:
        if not (isinstance(self.policy, StructuredPolicy) and self.masks_its_box):
            return super()._mask_layout()
        sizes = list(self.policy.structure.sizes)
        return MaskLayout(spaces.MultiDiscrete(sizes), sizes) if sizes else None

    def _observed_masks(self, observation: Any) -> Masks | None:
        """Those on a Box may be nested as the env's own actions are, and are its decoder's."""
        return None if self.masks_its_box else super()._observed_masks(observation)

    def _actor_critic(self) -> ActorCritic:
        """What runs the policy as it is now."""
        self._check_gate()
        return self._runner

    def _make_runner(self) -> ActorCritic:
        return torch_actor_critic_for(self.policy)

    def _act(self, actor_critic: ActorCritic, obs: PyTorchObs, masks: Masks | None) -> Acted:
        return *actor_critic.act(obs, masks), {} if masks is None else {"action_masks": masks}

    @th.no_grad()
    def _next_values(self, obs: PyTorchObs, envs: slice | list[int]) -> th.Tensor:
        """The values of the observations that the last step led to in `envs`."""
        return self.policy.predict_values(obs)

    def _begin_update(self) -> ActorCritic:
        MaskWatch.remove(self.policy)
        self.policy.set_training_mode(True)
        self._update_learning_rate(self.policy.optimizer)
        return self._actor_critic()

    def _take_step(self, actor_critic: ActorCritic, objective: Objective, batch: Any) -> Terms:
        # A graph reads floats anew at each replay only if it is given them one by one.
        settings = type(objective), vars(objective), self.max_grad_norm
        return self._descend.run(self._update, actor_critic, batch, *settings)

    def _update(
        self, actor_critic: ActorCritic, batch: Any, kind: Any, settings: Any, max_norm: float
    ) -> Terms:
        terms = actor_critic.backpropagate(kind(**settings), batch, max_norm)
        self._descend.step(self.policy.optimizer)
        return terms

    def _take_steps(self, objective: Objective, batches: Iterable[Any]) -> Terms:
        """The whole update of A2C or REINFORCE. Returns the terms of its last step."""
        actor_critic = self._begin_update()
        with actor_critic.threads(), self._precision():
            for batch in batches:
                terms = self._take_step(actor_critic, objective, batch)
                self._n_updates += 1
        terms = terms.on_host()
        self._record_update(policy_loss=terms.policy_loss, entropy_loss=-terms.entropy)
        return terms

    def _record_update(self, **metrics: Any) -> None:
        policy: Any = self.policy
        if (log_std := getattr(policy, "log_std", None)) is not None and self.masks_its_box:
            log_std = policy.columns.log_stds(log_std.expand(self.action_space.shape))
        if log_std is not None and log_std.numel():
            metrics["std"] = log_std.exp().mean().item()
        self._record(**metrics)
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")

    def _record(self, **metrics: Any) -> None:
        for name, value in metrics.items():
            if name.endswith("loss"):
                require_finite_loss(self, name, value)
            self.logger.record(f"train/{name}", float(value))

    def _explained_variance(self) -> float:
        buffer = by_part(self.rollout_buffer)
        return explained_variance(buffer.values.ravel(), buffer.returns.ravel())

    def _env_actions(self, actions: np.ndarray, start: np.ndarray | None) -> np.ndarray:
        space = self.action_space
        if not isinstance(space, spaces.Box):
            return actions if start is None else actions + start
        if self.policy.squash_output:
            return self.policy.unscale_action(actions)
        return actions.clip(space.low, space.high)

    def _bootstrap_timeouts(
        self, rewards: np.ndarray, dones: np.ndarray, infos: Any, values: th.Tensor
    ) -> None:
        """Add the value of what would have followed to the reward of each episode cut short."""
        ended = dones.nonzero()[0].tolist()
        if idle := [env for env in ended if AUTORESET_KEY in infos[env]]:
            # Paid its own value, such a step has no advantage and no error, and so teaches nothing.
            rewards[idle] = values.cpu().numpy().reshape(rewards.shape)[idle]
        last_obs = {
            env: infos[env]["terminal_observation"]
            for env in ended
            if infos[env].get("TimeLimit.truncated") and AUTORESET_KEY not in infos[env]
            if infos[env].get("terminal_observation") is not None
        }
        if last_obs:
            envs = list(last_obs)
            stacked = for_device(_stacked(list(last_obs.values())), self.device)
            later = self._next_values(self.policy.obs_to_tensor(stacked)[0], envs).cpu().numpy()
            rewards[envs] = rewards[envs] + self.gamma * later.reshape(rewards[envs].shape)


def _stacked(observations: list[Any]) -> Any:
    if isinstance(observations[0], dict):
        return {key: np.array([obs[key] for obs in observations]) for key in observations[0]}
    return np.array(observations)
