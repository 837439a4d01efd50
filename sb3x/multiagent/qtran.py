"""QTRAN-base (Son et al. 2019, arXiv:1905.05408)."""

from typing import Any

import torch as th
from torch import nn

from sb3x.losses.team import qtran_constraints, td_loss
from sb3x.multiagent.batch import Batch
from sb3x.multiagent.q_learning import TeamQLearner
from sb3x.multiagent.replay import now_and_next
from sb3x.networks.team.actors import Actor
from sb3x.networks.team.frames import Blueprint, Frames, one_hot, picked
from sb3x.networks.team.layers import Mlp, team_mlp
from sb3x.networks.team.policy import TeamPolicy


class FeatureActor(Actor):
    """Its outputs are features, which the joint networks read too."""

    def read_out(self, features: th.Tensor) -> th.Tensor:
        return features

    def best(self, outputs: th.Tensor, frames: Frames) -> th.Tensor:
        return super().best(self.head(outputs), frames)


class JointCritic(nn.Module):
    """The joint Q and V, from the state and a sum over the living agents."""

    def __init__(self, plan: Blueprint, n_features: int, size: int) -> None:
        super().__init__()
        self._n_actions = plan.n_actions
        self.encoder = Mlp(plan.style, n_features + plan.n_actions, [size])
        self.q_head = team_mlp(plan.state_size + size, size, size, 1)
        self.v_head = team_mlp(plan.state_size + n_features, size, size, 1)

    def q(self, features: th.Tensor, frames: Frames, actions: th.Tensor) -> th.Tensor:
        encoded = self.encoder(th.cat([features, one_hot(actions, self._n_actions)], -1))
        return self.q_head(_pooled(encoded, frames))

    def v(self, features: th.Tensor, frames: Frames) -> th.Tensor:
        return self.v_head(_pooled(features, frames))


def _pooled(features: th.Tensor, frames: Frames) -> th.Tensor:
    return th.cat([frames.state, (features * frames.alive[..., None]).sum(-2)], -1)


class QTRAN(TeamQLearner):
    """A joint Q learns by TD, and two penalties make the agents' utilities peak where it does."""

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
        policy, goals, now = self.policy, self._goals(batch), batch.now
        features, next_features = now_and_next(policy.actor, batch)
        with th.no_grad():
            target_features, next_best = self._target_outputs_and_actions(next_features, batch)
            target = self._target(
                batch, policy.critic_target.q(target_features, batch.next, next_best)
            )
            best = policy.actor.best(features, now)
            joint_at_best = policy.critic.q(features, now, best)
        joint = policy.critic.q(features, now, batch.actions)
        utilities, value = policy.actor.head(features), policy.critic.v(features, now)

        def transformed(actions: th.Tensor) -> th.Tensor:
            return (picked(utilities, actions) * now.alive).sum(-1, keepdim=True) + value

        opt_loss, nopt_loss = qtran_constraints(
            transformed(best) - joint_at_best,
            transformed(batch.actions) - joint.detach(),
            goals.weights,
        )
        penalties = self.lambda_opt * opt_loss + self.lambda_nopt * nopt_loss
        return td_loss(joint, target, goals.weights) + penalties
