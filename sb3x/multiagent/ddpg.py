"""Deterministic policy gradients for a team."""

from typing import Any

import torch as th

from sb3x.losses.team import masked_mean
from sb3x.multiagent.actor_critic import TeamActorCritic
from sb3x.multiagent.batch import Batch
from sb3x.multiagent.learner import Stats
from sb3x.multiagent.replay import next_only
from sb3x.networks.team.actors import TanhActor
from sb3x.networks.team.critics import CentralView
from sb3x.networks.team.policy import TeamPolicy


class IDDPG(TeamActorCritic):
    """DDPG for each agent, whose critic sees its own observation and action.

    :param noise_std: of the exploration, on actions scaled to -1..1
    :param noise_std_final: what that falls to over the run; by default it stays
    :param action_penalty: on the squares of the actor's outputs, which keeps tanh from saturating
    """

    def __init__(
        self,
        *args: Any,
        noise_std: float = 0.3,
        noise_std_final: float | None = None,
        action_penalty: float = 1e-3,
        **kwargs: Any,
    ) -> None:
        self.noise_std = noise_std
        self.noise_std_final = noise_std_final
        self.action_penalty = action_penalty
        super().__init__(*args, **kwargs)

    def _continuous_actor(self, policy: TeamPolicy) -> TanhActor:
        return TanhActor(policy.actor_plan, gain=policy.ortho_gain)

    def _exploration(self) -> float:
        if not self.policy.is_continuous:
            return 0.0  # Drawing from the softmax explores.
        final = self.noise_std if self.noise_std_final is None else self.noise_std_final
        return self._annealed(self.noise_std, final)

    def _learn_from(self, batch: Batch, moves_actor: bool) -> Stats:
        policy = self.policy
        with th.no_grad():
            next_values = self._next_q(batch, self._next_actions(batch))
        stats = {"critic_loss": self._critic_loss(batch, next_values)}
        self._descend(policy.critic_optimizer, stats["critic_loss"], self.max_grad_norm)
        if moves_actor:
            stats["actor_loss"] = self._actor_loss(batch)
            self._descend(policy.optimizer, stats["actor_loss"], self.max_grad_norm)
        return stats

    def _next_actions(self, batch: Batch) -> th.Tensor:
        actor = self.policy.actor_target
        return actor.draw(next_only(actor, batch, self.policy), batch.next)[0]

    def _actor_loss(self, batch: Batch) -> th.Tensor:
        actor: Any = self.policy.actor
        outputs, _ = actor(batch.now)
        q_values = self._own_q(batch, actor.draw(outputs, batch.now)[0], n_critics=1)
        penalty = self.action_penalty * (outputs.square() * batch.now.action_mask).mean(-1)
        return masked_mean(penalty - q_values, batch.acting)


class MADDPG(IDDPG):
    """Lowe et al. 2017 (arXiv:1706.02275): each critic also sees all the agents' actions.

    :param critic_input: what else it sees: all their `observations`, or the global `state`
    """

    def __init__(
        self, *args: Any, critic_input: CentralView = "observations", **kwargs: Any
    ) -> None:
        self.critic_input = self._central(critic_input)
        super().__init__(*args, **kwargs)


class MATD3(MADDPG):
    """Ackermann et al. 2019 (arXiv:1910.01465): twin critics, smoothed targets, a delayed actor.

    :param policy_delay: the critics' gradient steps for each of the actor's
    :param target_policy_noise: the deviation of the noise on the target's actions
    :param target_noise_clip: the largest size of that noise
    """

    n_critics = 2

    def __init__(
        self,
        *args: Any,
        policy_delay: int = 2,
        target_policy_noise: float = 0.2,
        target_noise_clip: float = 0.5,
        **kwargs: Any,
    ) -> None:
        self.policy_delay = policy_delay
        self.target_policy_noise = target_policy_noise
        self.target_noise_clip = target_noise_clip
        super().__init__(*args, **kwargs)

    def _next_actions(self, batch: Batch) -> th.Tensor:
        actions = super()._next_actions(batch)
        if not self.policy.is_continuous:
            return actions
        noise = self.target_policy_noise * th.randn_like(actions)
        return (actions + noise.clamp(-self.target_noise_clip, self.target_noise_clip)).clamp(-1, 1)
