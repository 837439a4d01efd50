"""TD3 (Fujimoto et al. 2018, arXiv:1802.09477), and DDPG (Lillicrap et al. 2016, 1509.02971)."""

from typing import Any

import numpy as np
import stable_baselines3
import torch as th
from stable_baselines3.td3.policies import Actor

from sb3x.algorithms.numpy_updates import NumpyTD3
from sb3x.algorithms.off_policy import ReplayLearner, Stats
from sb3x.algorithms.optimization import Polyak
from sb3x.algorithms.replay_actor_critic import ContinuousActorCritic, lowest
from sb3x.buffers.replay import Transitions
from sb3x.fast.gate import is_plain
from sb3x.losses.q_learning import td_target
from sb3x.losses.soft import critic_loss
from sb3x.networks import direct


class TD3(ContinuousActorCritic, stable_baselines3.TD3, ReplayLearner):
    """SB3's TD3, with the same arguments and mathematics."""

    numpy_update = NumpyTD3

    def _choose_paths(self) -> None:
        super()._choose_paths()
        self._follow_actor = Polyak(self.actor, self.actor_target)

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_follow_actor"]

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        self._begin_updates()
        updates = []
        for _ in range(gradient_steps):
            self._n_updates += 1
            moves_actor = self._n_updates % self.policy_delay == 0
            updates.append(self._descend.run(self._update, self._replay(batch_size), moves_actor))
            if moves_actor:
                self._follow_critic(self.tau)
                self._follow_actor(self.tau)
        self._record_means(updates)

    def _update(self, batch: Transitions, moves_actor: bool) -> Stats:
        if self._in_numpy:
            return self._in_numpy(batch, moves_actor)
        obs = batch.observations
        taken = direct.critic_values(self.critic, obs, batch.actions)
        loss = critic_loss(taken, self._target(batch), batch.weights)
        self._descend(self.critic.optimizer, loss)
        stats = {"critic_loss": loss.detach()}
        if moves_actor:
            loss = -self.critic.q1_forward(obs, _actions_of(self.actor, obs)).mean()
            self._descend(self.actor.optimizer, loss)
            stats["actor_loss"] = loss.detach()
        return stats

    @th.no_grad()
    def _target(self, batch: Transitions) -> th.Tensor:
        actions = _actions_of(self.actor_target, batch.next_observations)
        if limit := self.target_noise_clip:
            noise = th.randn_like(actions).mul_(self.target_policy_noise).clamp_(-limit, limit)
            actions = (actions + noise).clamp_(-1.0, 1.0)
        next_values = direct.critic_values(self.critic_target, batch.next_observations, actions)
        return td_target(batch.rewards, batch.bootstrap, lowest(next_values))

    def _act(self, obs: Any, masks: np.ndarray | None, deterministic: bool) -> np.ndarray:
        if not deterministic and self._in_numpy:
            return self._on_host(self._in_numpy.explore(obs))
        return self._on_host(_actions_of(self.actor, obs))


def _actions_of(actor: Any, obs: Any) -> th.Tensor:
    if is_plain(actor, Actor):
        return direct.run(actor.mu, direct.features(actor, obs))
    return actor(obs)


class DDPG(TD3, stable_baselines3.DDPG):
    """SB3's DDPG: TD3 with one critic, no delay and no noise in the target."""

    def __init__(self, *args: Any, stats_window_size: int = 100, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._stats_window_size = stats_window_size  # Every other SB3 algorithm takes it.
