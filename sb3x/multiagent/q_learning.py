"""Q-learning for a team: independent, summed, or mixed monotonically."""

from typing import Any

import torch as th
from torch import nn

from sb3x.losses.team import lambda_returns, td_loss
from sb3x.multiagent.batch import Batch
from sb3x.multiagent.epsilon import EpsilonLearner
from sb3x.multiagent.learner import Stats
from sb3x.multiagent.replay import TeamReplayLearner, next_only, now_and_next
from sb3x.networks.team.actors import Actor
from sb3x.networks.team.frames import Frames, picked
from sb3x.networks.team.mixers import MonotonicMixer, SumMixer
from sb3x.networks.team.policy import TeamPolicy


class TeamQLearner(EpsilonLearner, TeamReplayLearner):
    """
    :param double: whether the online network chooses the target's actions
    :param td_lambda: above 0, a recurrent learner's targets are Peng's Q(lambda) returns
    """

    def __init__(
        self, *args: Any, double: bool = True, td_lambda: float = 0.0, **kwargs: Any
    ) -> None:
        self.double = double
        self.td_lambda = td_lambda
        super().__init__(*args, **kwargs)

    def _prepare_to_predict(self) -> None:
        self.policy.exploration = self.exploration_rate  # As in SB3's DQN.

    def _make_optimizers(self, policy: TeamPolicy) -> None:
        policy.optimizer = policy.make_optimizer(policy.actor, policy.critic)

    def _learn_from(self, batch: Batch, moves_actor: bool) -> Stats:
        loss = self._loss(batch)
        self._descend(self.policy.optimizer, loss, self.max_grad_norm)
        return {"loss": loss}

    def _log(self, stats: Stats) -> None:
        super()._log(stats | {"exploration_rate": self.exploration_rate})

    def _loss(self, batch: Batch) -> th.Tensor:
        policy = self.policy
        outputs, next_outputs = now_and_next(policy.actor, batch)
        with th.no_grad():
            target_outputs, best = self._target_outputs_and_actions(next_outputs, batch)
            target_nets = policy.actor_target, policy.critic_target
            target = self._target(batch, self._q(*target_nets, target_outputs, batch.next, best))
        q_values = self._q(policy.actor, policy.critic, outputs, batch.now, batch.actions)
        return td_loss(q_values, target, self._td_terms(batch).weights)

    def _target(self, batch: Batch, next_values: th.Tensor) -> th.Tensor:
        td_terms = self._td_terms(batch)
        if not self.td_lambda:
            return td_terms.target(next_values)
        return lambda_returns(*td_terms[:2], next_values, batch.filled, self.td_lambda)

    def _target_outputs_and_actions(
        self, next_outputs: th.Tensor, batch: Batch
    ) -> tuple[th.Tensor, th.Tensor]:
        policy = self.policy
        target_outputs = next_only(policy.actor_target, batch, policy)
        if self.double:
            return target_outputs, policy.actor.best(next_outputs, batch.next)
        return target_outputs, policy.actor_target.best(target_outputs, batch.next)

    def _q(
        self, actor: Any, critic: Any, outputs: th.Tensor, frames: Frames, actions: th.Tensor
    ) -> th.Tensor:
        """What is fitted to the target, by the online networks or by their targets."""
        return critic(picked(outputs, actions), frames)


class IQL(TeamQLearner):
    """Independent Q-learning (Tan 1993; Tampuu et al. 2015, arXiv:1511.08779)."""

    def __init__(self, *args: Any, team_reward: bool = False, **kwargs: Any) -> None:
        self.team_reward = team_reward
        super().__init__(*args, **kwargs)

    def _build(self, policy: TeamPolicy) -> None:
        policy.actor, policy.critic = Actor(policy.actor_plan), nn.Identity()

    def _q(
        self, actor: Any, critic: Any, outputs: th.Tensor, frames: Frames, actions: th.Tensor
    ) -> th.Tensor:
        return picked(outputs, actions * frames.alive)


class VDN(TeamQLearner):
    """Value-decomposition networks (Sunehag et al. 2017, arXiv:1706.05296)."""

    def _build(self, policy: TeamPolicy) -> None:
        policy.actor, policy.critic = Actor(policy.actor_plan), SumMixer()


class QMIX(TeamQLearner):
    """Monotonic value factorisation (Rashid et al. 2018, arXiv:1803.11485).

    :param mixer_adds_sum: whether the mixer learns only what VDN's sum misses. Without it,
        negative returns can saturate the mixer, which then passes the agents no gradient.
    :param mixer_size: the width of QMIX's mixing network
    :param hypernet_size: the width of the networks that give its weights
    """

    def __init__(
        self,
        *args: Any,
        mixer_size: int = 32,
        hypernet_size: int = 64,
        mixer_adds_sum: bool = False,
        **kwargs: Any,
    ) -> None:
        self.mixer_size = mixer_size
        self.hypernet_size = hypernet_size
        self.mixer_adds_sum = mixer_adds_sum
        super().__init__(*args, **kwargs)

    def _build(self, policy: TeamPolicy) -> None:
        policy.actor = Actor(policy.actor_plan)
        policy.critic = MonotonicMixer(
            policy.critic_plan, self.mixer_size, self.hypernet_size, self.mixer_adds_sum
        )
