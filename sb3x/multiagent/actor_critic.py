"""What the actor-critics on the replay loop share: critics that read actions."""

from abc import abstractmethod
from typing import Any, ClassVar

import torch as th
from stable_baselines3.common.type_aliases import Schedule
from torch import nn

from sb3x.losses.team import td_loss
from sb3x.multiagent.batch import Batch
from sb3x.multiagent.replay import TeamReplayLearner, next_only
from sb3x.networks.team.actors import CategoricalActor
from sb3x.networks.team.critics import Critic, View
from sb3x.networks.team.frames import Frames, one_hot
from sb3x.networks.team.policy import TeamPolicy


class TeamActorCritic(TeamReplayLearner):
    """Discrete actions reach the critics through a Gumbel-softmax, as in the MADDPG paper.

    :param critic_learning_rate: by default, `learning_rate`
    """

    takes_boxes = True
    n_critics: ClassVar[int] = 1
    critic_input: View = "own"

    def __init__(
        self,
        *args: Any,
        critic_learning_rate: float | Schedule | None = None,
        team_reward: bool = False,
        **kwargs: Any,
    ) -> None:
        self.critic_learning_rate = critic_learning_rate
        self.team_reward = team_reward
        super().__init__(*args, **kwargs)

    @abstractmethod
    def _continuous_actor(self, policy: TeamPolicy) -> Any: ...

    def _build(self, policy: TeamPolicy) -> None:
        is_continuous, plan = policy.is_continuous, policy.critic_plan
        policy.actor = (
            self._continuous_actor(policy)
            if is_continuous
            else CategoricalActor(policy.actor_plan, gain=policy.ortho_gain)
        )
        n_actors_seen = 1 if self.critic_input == "own" else 1 + plan.n_agents
        policy.critic = nn.ModuleList(
            Critic(plan, self.critic_input, n_actors_seen * plan.n_actions)
            for _ in range(self.n_critics)
        )

    def _taken(self, batch: Batch) -> th.Tensor:
        if self.policy.is_continuous:
            return batch.actions
        return one_hot(batch.actions, self.policy.actor_plan.n_actions)

    def _action_inputs(
        self, frames: Frames, own: th.Tensor, of_others: th.Tensor
    ) -> list[th.Tensor]:
        """Each agent's action from `own`, and for a central critic the rest from `of_others`."""
        counts = frames.action_mask & frames.alive[..., None]
        return [own * counts] if self.critic_input == "own" else [own * counts, of_others * counts]

    def _next_q(self, batch: Batch, actions: th.Tensor) -> th.Tensor:
        """The lowest of the target critics' values."""
        inputs = self._action_inputs(batch.next, actions, actions)
        values = [
            critic.values(next_only(critic, batch, self.policy), batch.next, *inputs)
            for critic in self.policy.critic_target
        ]
        return th.cat(values, -1).amin(-1)

    def _critic_loss(self, batch: Batch, next_values: th.Tensor) -> th.Tensor:
        td_terms, taken = self._td_terms(batch), self._taken(batch)
        target, inputs = td_terms.target(next_values), self._action_inputs(batch.now, taken, taken)
        losses = [
            td_loss(c.values(c(batch.now)[0], batch.now, *inputs)[..., 0], target, td_terms.weights)
            for c in self.policy.critic
        ]
        return th.stack(losses).sum()

    def _own_q(self, batch: Batch, actions: th.Tensor, n_critics: int) -> th.Tensor:
        """The lowest value of each agent's new action, while the others act as they did."""
        inputs, values = self._action_inputs(batch.now, actions, self._taken(batch)), []
        for critic in list(self.policy.critic)[:n_critics]:
            with th.no_grad():
                features, _ = critic(batch.now)
            values.append(critic.values(features, batch.now, *inputs))
        return th.cat(values, -1).amin(-1)
