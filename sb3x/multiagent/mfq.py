"""Mean-field Q-learning (Yang et al. 2018, arXiv:1802.05438, algorithm 1)."""

from typing import Any

import torch as th
from torch import nn

from sb3x.losses.team import td_loss
from sb3x.multiagent.batch import Batch
from sb3x.multiagent.q_learning import IQL
from sb3x.multiagent.replay import next_only, now_and_next
from sb3x.networks.team.actors import MeanFieldActor
from sb3x.networks.team.frames import picked
from sb3x.networks.team.policy import TeamPolicy


class MFQ(IQL):
    """Each agent's Q also reads the mean action of the other living agents that it trains with.

    :param temperature: of the Boltzmann policy that explores and values; at 0 it is greedy
    """

    def __init__(self, *args: Any, temperature: float = 0.1, **kwargs: Any) -> None:
        self.temperature = temperature
        super().__init__(*args, **kwargs)

    def _build(self, policy: TeamPolicy) -> None:
        policy.actor = MeanFieldActor(policy.actor_plan, self.temperature)
        policy.critic = nn.Identity()

    def _loss(self, batch: Batch) -> th.Tensor:
        policy, td_terms = self.policy, self._td_terms(batch)
        actor: Any = policy.actor
        features, next_features = now_and_next(actor, batch)
        mean_actions = actor.mean_actions(batch.actions, batch.now)
        with th.no_grad():
            # The next choice is made on this step's mean action, so it is valued on that too.
            target_features = next_only(policy.actor_target, batch, policy)
            next_q = policy.actor_target.values(target_features, mean_actions)
            chooser = actor.values(next_features, mean_actions) if self.double else next_q
            target = self._target(
                batch, (actor.probs(chooser, batch.next.action_mask) * next_q).sum(-1)
            )
        q_values = picked(actor.values(features, mean_actions), batch.actions * batch.now.alive)
        return td_loss(q_values, target, td_terms.weights)
