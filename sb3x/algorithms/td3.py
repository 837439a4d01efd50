"""TD3 (Fujimoto et al. 2018, arXiv:1802.09477), and DDPG (Lillicrap et al. 2016, 1509.02971)."""

from typing import Any

import numpy as np
import stable_baselines3
import torch as th
from stable_baselines3.common.type_aliases import PyTorchObs

from sb3x.algorithms.off_policy import ReplayLearner, Stats
from sb3x.algorithms.replay_actor_critic import ContinuousActorCritic, lowest
from sb3x.buffers.replay import Transitions
from sb3x.fast import direct
from sb3x.losses.q_learning import td_target
from sb3x.losses.soft import critic_loss
from sb3x.types import Masks


class TD3(ContinuousActorCritic, stable_baselines3.TD3, ReplayLearner):
    """SB3's TD3, with the same arguments and mathematics."""

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        self._begin_updates()
        updates = []
        for _ in range(gradient_steps):
            self._n_updates += 1
            moves_actor = self._n_updates % self.policy_delay == 0
            updates.append(self._take_step(batch_size, moves_actor))
            if moves_actor:
                self._update_targets()
        self._record_means(updates)

    def _update(self, batch: Transitions, moves_actor: bool) -> Stats:
        obs = batch.observations
        taken = direct.critic_values(self.critic, obs, batch.actions)
        loss = critic_loss(taken, self._target(batch), batch.weights)
        self._descend(self.critic.optimizer, loss)
        stats = {"critic_loss": loss.detach()}
        if moves_actor:
            loss = -self.critic.q1_forward(obs, direct.actions(self.actor, obs)).mean()
            self._descend(self.actor.optimizer, loss)
            stats["actor_loss"] = loss.detach()
        return stats

    @th.no_grad()
    def _target(self, batch: Transitions) -> th.Tensor:
        actions = direct.actions(self.actor_target, batch.next_observations)
        if limit := self.target_noise_clip:
            noise = th.randn_like(actions).mul_(self.target_policy_noise).clamp_(-limit, limit)
            actions = (actions + noise).clamp_(-1.0, 1.0)
        next_values = direct.critic_values(self.critic_target, batch.next_observations, actions)
        return td_target(batch.rewards, batch.bootstrap, lowest(next_values))

    def _act(self, obs: PyTorchObs, masks: Masks | None, deterministic: bool) -> np.ndarray:
        return self._on_host(direct.actions(self.actor, obs))


class DDPG(TD3, stable_baselines3.DDPG):
    """SB3's DDPG: TD3 with one critic, no delay and no noise in the target."""

    def __init__(self, *args: Any, stats_window_size: int = 100, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._stats_window_size = stats_window_size  # Every other SB3 algorithm takes it.
