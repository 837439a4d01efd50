"""Phasic Policy Gradient (Cobbe et al. 2020, arXiv:2009.04416)."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import torch as th
from gymnasium import spaces
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.type_aliases import GymEnv, MaybeCallback, Schedule
from torch import nn

from sb3x.algorithms.base import stock_arguments
from sb3x.algorithms.dispatch import torch_actor_critic_for
from sb3x.algorithms.ppo import PPO
from sb3x.buffers.phase import PhaseBuffer
from sb3x.buffers.steps import Steps
from sb3x.errors import InputError
from sb3x.fast.bfloat16 import Choice
from sb3x.losses.ppg import AuxiliaryTerms, auxiliary_loss, choices_kl, normals_kl
from sb3x.networks.actor_critic import Head, latent_and_values, unchecked_distributions
from sb3x.networks.optimization import Descent
from sb3x.networks.sets.encoder import summary_of
from sb3x.networks.structured_policy import StructuredHead
from sb3x.state.named import state_keys

# Parts of the action's distribution, each as its own KL takes it, with that KL.
_Parts = list[tuple[th.Tensor, Callable[[th.Tensor, th.Tensor], th.Tensor]]]


class PPG(PPO):
    """PPO on an actor and a critic that share no weights, with an auxiliary phase now and then.

    That phase teaches the actor's features to predict returns, while a KL term holds the policy
    still. It takes all of PPO's arguments, and uses masks if the env has them.

    :param n_policy_iterations: Rollouts between auxiliary phases, the paper's N_pi.
    :param n_aux_epochs: An auxiliary phase's passes over all of those rollouts.
    :param aux_batch_size: Its minibatch size; by default `batch_size`.
    :param beta_clone: The weight of its KL term.
    :param cuda_graph: On a GPU, replay each step of the policy phase as a CUDA graph.
    """

    _UNSAVED = ("_phase_buffer",)
    _STATE = state_keys(phase_buffer="_phase_buffer")

    def __init__(
        self,
        policy: str | type[ActorCriticPolicy],
        env: GymEnv | str,
        learning_rate: float | Schedule = 5e-4,
        n_steps: int = 256,
        batch_size: int = 64,
        n_epochs: int = 1,
        gamma: float = 0.99,
        gae_lambda: float = 0.95,
        clip_range: float | Schedule = 0.2,
        clip_range_vf: float | Schedule | None = None,
        normalize_advantage: bool = True,
        ent_coef: float = 0.0,
        vf_coef: float = 0.5,
        max_grad_norm: float = 0.5,
        use_sde: bool = False,
        sde_sample_freq: int = -1,
        rollout_buffer_class: type[RolloutBuffer] | None = None,
        rollout_buffer_kwargs: dict[str, Any] | None = None,
        target_kl: float | None = None,
        stats_window_size: int = 100,
        tensorboard_log: str | None = None,
        policy_kwargs: dict[str, Any] | None = None,
        verbose: int = 0,
        seed: int | None = None,
        device: th.device | str = "auto",
        n_policy_iterations: int = 32,
        n_aux_epochs: int = 6,
        aux_batch_size: int | None = None,
        beta_clone: float = 1.0,
        _init_setup_model: bool = True,
        *,
        cuda_graph: bool = False,
        part_credit: bool = False,
        curiosity: float = 0.0,
        bfloat16: Choice = False,
    ) -> None:
        self.n_policy_iterations = n_policy_iterations
        self.n_aux_epochs = n_aux_epochs
        self.aux_batch_size = aux_batch_size
        self.beta_clone = beta_clone
        policy_kwargs = {"share_features_extractor": False, **(policy_kwargs or {})}
        super().__init__(**stock_arguments(PPO, locals()))

    def _setup_model(self) -> None:
        if min(self.n_policy_iterations, self.n_aux_epochs) < 1:
            raise InputError("n_policy_iterations and n_aux_epochs must be at least 1.")
        super()._setup_model()
        policy: Any = self.policy
        head = self._choice_head()  # Refuses an unfit policy now, and not a whole phase later.
        # The head stands beside the policy, which stays a stock one and so keeps PPO's fast paths.
        self.aux_value_net = nn.Linear(policy.mlp_extractor.latent_dim_pi, 1).to(self.device)
        parameters = [*policy.parameters(), *self.aux_value_net.parameters()]
        self.aux_optimizer = policy.optimizer_class(
            parameters, lr=self.lr_schedule(1), **policy.optimizer_kwargs
        )
        keeps_actions = isinstance(head, StructuredHead)  # Its later parts follow from them.
        self._phase_buffer = PhaseBuffer(self.n_policy_iterations, self.device, keeps_actions)

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        state_dicts, variables = super()._get_torch_save_params()
        return [*state_dicts, "aux_value_net", "aux_optimizer"], variables

    def train(self) -> None:
        super().train()
        self._phase_buffer.add(self.rollout_buffer)
        if self._phase_buffer.is_full:
            with unchecked_distributions(), self._precision():
                self._train_auxiliary()

    def _train_auxiliary(self) -> None:
        buffer, head = self._phase_buffer, self._choice_head()
        batch_size = self.aux_batch_size or self.batch_size
        with th.no_grad():
            in_order = buffer.batches(np.arange(len(buffer)), batch_size)
            by_part = zip(*(self._outputs(batch, head)[0] for _, batch in in_order), strict=True)
            olds = [th.cat([values for values, _ in batches], dim=1) for batches in by_part]

        self._update_learning_rate(self.aux_optimizer)
        descend = Descent()  # Never as a graph.
        settings = self.beta_clone, buffer.return_moments()
        for _ in range(self.n_aux_epochs):
            epoch = []
            for rows, batch in buffer.batches(np.random.permutation(len(buffer)), batch_size):
                parts, actor_values, values = self._outputs(batch, head)
                pairs = zip(olds, parts, strict=True)
                kl = th.stack([kl_of(old[:, rows], new) for old, (new, kl_of) in pairs]).sum(0)
                terms = auxiliary_loss(actor_values, values, batch.returns, kl, *settings)
                descend(self.aux_optimizer, terms.loss, self.max_grad_norm)
                epoch.append(th.stack(terms).detach())
        means = AuxiliaryTerms(*th.stack(epoch).mean(dim=0))
        self._record(**{f"aux_{name}": value for name, value in means._asdict().items()})

    def _outputs(self, batch: Steps, head: Head | None) -> tuple[_Parts, th.Tensor, th.Tensor]:
        """The action distribution, the actor's values and the critic's."""
        latent, values = latent_and_values(self.policy, batch.observations)
        # PerAssetPolicy has a row of features for each asset.
        actor_values = self.aux_value_net(summary_of(latent)).view(len(latent), -1).mean(dim=1)
        return self._parts(latent, batch, head), actor_values, values.flatten()

    def _parts(self, latent: th.Tensor, batch: Steps, head: Head | None) -> _Parts:
        if head is None:
            normal = self._normal(latent)
            return [(th.stack((normal.mean, normal.stddev)), normals_kl)]
        if not isinstance(head, StructuredHead):
            return [(head(latent, batch.action_masks).log_probs, choices_kl)]
        stages, numbers = head(latent, batch.action_masks).path(batch.actions)
        parts: _Parts = [(choices.log_probs, choices_kl) for choices, _ in stages]
        if numbers is not None:  # A truncated normal is held still with the one it was cut from.
            parts.append((th.stack(th.broadcast_tensors(numbers.centres, numbers.std)), normals_kl))
        return parts

    def _normal(self, latent: th.Tensor) -> th.distributions.Normal:
        """The distribution of continuous actions before any squashing, which changes no KL."""
        policy: Any = self.policy
        if not self.use_sde:
            return policy._get_action_dist_from_latent(latent).distribution
        # gSDE's spread depends on the features, and must be held still through them as well.
        policy.action_dist.learn_features, before = True, policy.action_dist.learn_features
        try:
            return policy._get_action_dist_from_latent(latent).distribution
        finally:
            policy.action_dist.learn_features = before

    def _choice_head(self) -> Head | None:
        """None for continuous actions."""
        head = getattr(torch_actor_critic_for(self.policy), "head", None)
        if head is None and not isinstance(self.action_space, spaces.Box):
            raise InputError(
                f"{type(self.policy).__name__} chooses actions in its own way, so PPG cannot "
                "hold it still in the auxiliary phase. Use PPO."
            )
        return head

    def learn(
        self,
        total_timesteps: int,
        callback: MaybeCallback = None,
        log_interval: int = 1,
        tb_log_name: str = "PPG",
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
    ) -> Self:
        return super().learn(
            total_timesteps, callback, log_interval, tb_log_name, reset_num_timesteps, progress_bar
        )
