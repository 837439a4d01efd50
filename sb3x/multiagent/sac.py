"""Soft actor-critic (Haarnoja et al. 2018, arXiv:1812.05905) for a team."""

import math
from typing import Any, Literal

import torch as th
from torch import nn

from sb3x.errors import InputError
from sb3x.losses.team import masked_mean
from sb3x.multiagent.actor_critic import TeamActorCritic
from sb3x.multiagent.batch import Batch
from sb3x.multiagent.learner import Stats
from sb3x.multiagent.replay import now_and_next
from sb3x.networks.team.actors import SquashedActor
from sb3x.networks.team.critics import CentralView
from sb3x.networks.team.frames import Frames
from sb3x.networks.team.policy import TeamPolicy

_SHARE_OF_MOST_ENTROPY = 0.5  # For choices, as in DiscreteSAC.


class ISAC(TeamActorCritic):
    """SAC for each agent, whose critics see its own observation and action.

    :param ent_coef: the temperature, or `auto` or `auto_START` to tune one for each agent
    :param target_entropy: by default minus an agent's dimensions, or half of the most that its
        legal choices can have
    """

    n_critics = 2

    def __init__(
        self,
        *args: Any,
        ent_coef: float | str = "auto",
        target_entropy: float | Literal["auto"] = "auto",
        **kwargs: Any,
    ) -> None:
        self.ent_coef = ent_coef
        self.target_entropy = target_entropy
        super().__init__(*args, **kwargs)

    def _continuous_actor(self, policy: TeamPolicy) -> SquashedActor:
        return SquashedActor(policy.actor_plan, gain=policy.ortho_gain)

    def _build(self, policy: TeamPolicy) -> None:
        super()._build(policy)
        if isinstance(self.ent_coef, str):
            try:
                start = math.log(float(self.ent_coef.removeprefix("auto").removeprefix("_") or 1))
            except ValueError:
                raise InputError(f"Bad ent_coef {self.ent_coef!r}: try auto or auto_0.1.") from None
            # The actor holds it, so that the actor's optimizer tunes it.
            policy.actor.log_ent_coef = nn.Parameter(th.full((policy.actor_plan.n_agents,), start))

    def _learn_from(self, batch: Batch, moves_actor: bool) -> Stats:
        policy = self.policy
        actor: Any = policy.actor
        is_tuned = isinstance(self.ent_coef, str)
        temperature: Any = actor.log_ent_coef.detach().exp() if is_tuned else self.ent_coef
        outputs, next_outputs = now_and_next(actor, batch)
        with th.no_grad():
            next_actions, next_entropy = actor.draw(next_outputs, batch.next)
            bonus = temperature * next_entropy * batch.next.alive
            next_values = self._next_q(batch, next_actions) + bonus
        critic_loss = self._critic_loss(batch, next_values)
        self._descend(policy.critic_optimizer, critic_loss, self.max_grad_norm)

        actions, entropy = actor.draw(outputs, batch.now)
        soft_values = self._own_q(batch, actions, self.n_critics) + temperature * entropy
        loss = actor_loss = -masked_mean(soft_values, batch.acting)
        if is_tuned:
            excess = entropy.detach() - self._target_entropy(batch.now)
            loss = loss + masked_mean(actor.log_ent_coef * excess, batch.acting)
        self._descend(policy.optimizer, loss, self.max_grad_norm)
        ent_coef = temperature.mean() if is_tuned else temperature
        return {"critic_loss": critic_loss, "actor_loss": actor_loss, "ent_coef": ent_coef}

    def _target_entropy(self, frames: Frames) -> th.Tensor | float:
        if self.target_entropy != "auto":
            return self.target_entropy
        count = frames.action_mask.sum(-1).float()
        return -count if self.policy.is_continuous else _SHARE_OF_MOST_ENTROPY * count.log()


class MASAC(ISAC):
    """Each agent's critics also see all the agents' actions.

    :param critic_input: what else they see: all their `observations`, or the global `state`
    """

    def __init__(
        self, *args: Any, critic_input: CentralView = "observations", **kwargs: Any
    ) -> None:
        self.critic_input = self._central(critic_input)
        super().__init__(*args, **kwargs)
