"""QTRAN-base (Son et al. 2019, arXiv:1905.05408)."""

from typing import Any

import torch as th
from torch import nn

from sb3x.losses.team import qtran_constraints, td_loss
from sb3x.multiagent.batch import Batch
from sb3x.multiagent.q_learning import TeamQLearner
from sb3x.multiagent.replay import now_and_next
from sb3x.networks.team.actors import FeatureActor
from sb3x.networks.team.frames import Blueprint, Frames, one_hot, picked
from sb3x.networks.team.layers import Mlp, TeamMlp
from sb3x.networks.team.policy import TeamPolicy

_OWN_SCALE = 0.1


class JointCritic(nn.Module):
    """The joint Q and V, from the state and a sum over the living agents.

    Both are a common value plus a smaller part of their own. The penalties read their difference,
    in which the errors of two whole networks would drown what an action changes.
    """

    def __init__(self, plan: Blueprint, n_features: int, size: int) -> None:
        super().__init__()
        self._n_actions = plan.n_actions
        self.encoder = Mlp(plan.style, n_features + plan.n_actions, [size])
        self.q_head = TeamMlp(plan.state_size + size, size, size, 1)
        self.v_head = TeamMlp(plan.state_size + n_features, size, 1)
        self.common_head = TeamMlp(plan.state_size + n_features, size, size, 1)

    def common(self, features: th.Tensor, frames: Frames) -> th.Tensor:
        return self.common_head(_pooled(features, frames))

    def own_q(self, features: th.Tensor, frames: Frames, actions: th.Tensor) -> th.Tensor:
        encoded = self.encoder(th.cat([features, one_hot(actions, self._n_actions)], -1))
        return _OWN_SCALE * self.q_head(_pooled(encoded, frames))

    def own_v(self, features: th.Tensor, frames: Frames) -> th.Tensor:
        return _OWN_SCALE * self.v_head(_pooled(features, frames))


def _pooled(features: th.Tensor, frames: Frames) -> th.Tensor:
    return th.cat([frames.state, (features * frames.alive[..., None]).sum(-2)], -1)


class QTRAN(TeamQLearner):
    """A joint Q learns by TD, and two penalties make the agents' utilities peak where it does.

    :param joint_size: the width of the joint Q's networks
    :param lambda_opt: the weight of the penalty at the greedy joint action
    :param lambda_nopt: the weight of the penalty at the joint action that was taken
    """

    def __init__(
        self,
        *args: Any,
        joint_size: int = 64,
        lambda_opt: float = 1.0,
        lambda_nopt: float = 1.0,
        **kwargs: Any,
    ) -> None:
        self.joint_size = joint_size
        self.lambda_opt = lambda_opt
        self.lambda_nopt = lambda_nopt
        super().__init__(*args, **kwargs)

    def _build(self, policy: TeamPolicy) -> None:
        policy.actor = FeatureActor(policy.actor_plan)
        policy.critic = JointCritic(policy.critic_plan, policy.actor.encoder.size, self.joint_size)

    def _loss(self, batch: Batch) -> th.Tensor:
        policy, td_terms, now = self.policy, self._td_terms(batch), batch.now
        features, next_features = now_and_next(policy.actor, batch)
        with th.no_grad():
            target_features, next_best = self._target_outputs_and_actions(next_features, batch)
            next_q = policy.critic_target.own_q(target_features, batch.next, next_best)
            next_q += policy.critic_target.common(target_features, batch.next)
            target = self._target(batch, next_q)
            best = policy.actor.best(features, now)
            joint_at_best = policy.critic.own_q(features, now, best)
        joint = policy.critic.own_q(features, now, batch.actions)
        utilities, value = policy.actor.head(features), policy.critic.own_v(features, now)

        def transformed(actions: th.Tensor) -> th.Tensor:
            return (picked(utilities, actions) * now.alive).sum(-1, keepdim=True) + value

        opt_loss, nopt_loss = qtran_constraints(
            transformed(best) - joint_at_best,
            transformed(batch.actions) - joint.detach(),
            td_terms.weights,
        )
        penalties = self.lambda_opt * opt_loss + self.lambda_nopt * nopt_loss
        q_values = joint + policy.critic.common(features, now)
        return td_loss(q_values, target, td_terms.weights) + penalties
