"""Optimistically weighted QMIX (Rashid et al. 2020, arXiv:2006.10800)."""

from typing import Any

import torch as th
from torch import nn

from sb3x.losses.team import optimistic_td_loss, td_loss
from sb3x.multiagent.batch import Batch
from sb3x.multiagent.q_learning import QMIX
from sb3x.multiagent.replay import next_only, now_and_next
from sb3x.networks.team.actors import Actor
from sb3x.networks.team.frames import picked
from sb3x.networks.team.mixers import FreeMixer
from sb3x.networks.team.policy import TeamPolicy


class OWQMIX(QMIX):
    """QMIX chooses the actions, and a central critic without its restriction values them.

    :param alpha: the weight of a joint action that QMIX overestimates
    :param central_mixer_size: the width of the central critic's mixer
    """

    def __init__(
        self, *args: Any, alpha: float = 0.1, central_mixer_size: int = 256, **kwargs: Any
    ) -> None:
        self.alpha = alpha
        self.central_mixer_size = central_mixer_size
        super().__init__(*args, **kwargs)

    def _build(self, policy: TeamPolicy) -> None:
        super()._build(policy)
        parts = {
            "mixer": policy.critic,
            "central_agents": Actor(policy.critic_plan),
            "central_mixer": FreeMixer(policy.critic_plan, self.central_mixer_size),
        }
        policy.critic = nn.ModuleDict(parts)

    def _loss(self, batch: Batch) -> th.Tensor:
        policy, td_terms = self.policy, self._td_terms(batch)
        critic, critic_target = policy.critic, policy.critic_target
        utilities, next_utilities = now_and_next(policy.actor, batch)
        with th.no_grad():
            if not self.double:
                next_utilities = next_only(policy.actor_target, batch, policy)
            best = policy.actor.best(next_utilities, batch.next)
            next_values = picked(next_only(critic_target.central_agents, batch, policy), best)
            target = self._target(batch, critic_target.central_mixer(next_values, batch.next))
        mixed = critic.mixer(picked(utilities, batch.actions), batch.now)
        central_values = picked(critic.central_agents(batch.now)[0], batch.actions)
        central = critic.central_mixer(central_values, batch.now)
        weighted_loss = optimistic_td_loss(mixed, target, td_terms.weights, self.alpha)
        return weighted_loss + td_loss(central, target, td_terms.weights)
