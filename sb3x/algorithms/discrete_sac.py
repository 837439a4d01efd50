"""Soft Actor-Critic for a Discrete action (Christodoulou 2019, arXiv:1910.07207)."""

import math
from typing import Any, ClassVar

import numpy as np
import torch as th
from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import PyTorchObs

from sb3x.algorithms.replay_actor_critic import lowest
from sb3x.algorithms.sac import SoftUpdate
from sb3x.buffers.replay import Transitions
from sb3x.errors import InputError
from sb3x.losses.soft import soft_value
from sb3x.networks import discrete_sac_policy as policies
from sb3x.types import Masks

# The paper's share of the most entropy that a choice can have.
_HIGHEST_RATIO = 0.98


class DiscreteSAC(SoftUpdate):
    """Takes SAC's arguments, but for those about noise. It uses masks if the env has them.

    :param target_entropy_ratio: under `target_entropy="auto"`, the aim in each state is this share
        of log(legal actions). A `target_entropy` in nats is capped to what each state allows.
    """

    action_spaces = (spaces.Discrete,)
    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {
        "MlpPolicy": policies.DiscreteSACPolicy,
        "CnnPolicy": policies.CnnDiscreteSACPolicy,
        "MultiInputPolicy": policies.MultiInputDiscreteSACPolicy,
    }

    def __init__(self, *args: Any, target_entropy_ratio: float = 0.5, **kwargs: Any) -> None:
        self.target_entropy_ratio = target_entropy_ratio
        super().__init__(*args, **kwargs)

    def _setup_model(self) -> None:
        wanted = self.target_entropy
        if not 0 < self.target_entropy_ratio < 1 or (wanted != "auto" and float(wanted) <= 0):
            raise InputError(
                "A choice's entropy lies above 0 and below log(actions), so target_entropy_ratio "
                f"({self.target_entropy_ratio}) must be between 0 and 1, and target_entropy "
                f"({wanted}) above 0."
            )
        if self.action_noise is not None:
            raise InputError("action_noise is for continuous actions.")
        self.target_entropy = 0.0  # SAC would turn "auto" into minus the action's dimension.
        super()._setup_model()
        self.target_entropy = wanted

    def _next_value(self, batch: Transitions, temperature: th.Tensor) -> th.Tensor:
        log_probs = self.actor.log_probs(batch.next_observations, batch.next_action_masks)
        q_values = lowest(self.critic_target(batch.next_observations))
        return soft_value(log_probs.exp(), _finite(log_probs), q_values, temperature)

    def _taken_values(self, batch: Transitions) -> tuple[th.Tensor, ...]:
        actions = batch.actions.long()
        return tuple(values.gather(1, actions) for values in self.critic(batch.observations))

    def _actor_loss(
        self, batch: Transitions, temperature: th.Tensor
    ) -> tuple[th.Tensor, th.Tensor]:
        with th.no_grad():
            q_values = lowest(self.critic(batch.observations))
        log_probs = self.actor.log_probs(batch.observations, batch.action_masks)
        probs, log_probs = log_probs.exp(), _finite(log_probs)
        entropy = -(probs.detach() * log_probs.detach()).sum(1)
        return -soft_value(probs, log_probs, q_values, temperature).mean(), entropy

    def _wanted_entropy(self, batch: Transitions) -> th.Tensor:
        space: Any = self.action_space
        if batch.action_masks is None:
            most = batch.rewards.new_full((), math.log(space.n))
        else:
            most = batch.action_masks.sum(1).log()
        if self.target_entropy == "auto":
            return self.target_entropy_ratio * most
        return (_HIGHEST_RATIO * most).clamp(max=float(self.target_entropy))

    def _act(self, obs: PyTorchObs, masks: Masks | None, deterministic: bool) -> np.ndarray:
        legal = None if masks is None else th.as_tensor(masks, device=self.device)
        log_probs = self.actor.log_probs(obs, legal)
        if log_probs.isnan().any():
            raise self._nan_error()
        return policies.choose(log_probs, deterministic).cpu().numpy()


def _finite(log_probs: th.Tensor) -> th.Tensor:
    """An illegal action has probability 0. This keeps its term 0 at any temperature."""
    return log_probs.clamp(min=-1e3)
