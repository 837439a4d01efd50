"""Actor-critics whose critics value each of an agent's choices, given what the others did."""

from abc import abstractmethod
from typing import Any

import torch as th
from torch import nn
from torch.nn import functional

from sb3x.multiagent.batch import Batch
from sb3x.multiagent.epsilon import EpsilonLearner
from sb3x.multiagent.learner import Stats
from sb3x.multiagent.rollout import RolloutSamples, TeamRolloutLearner
from sb3x.networks.team.critics import CentralView, Critic
from sb3x.networks.team.frames import Blueprint, Frames, mean_of_others, one_hot, picked
from sb3x.networks.team.policy import TeamPolicy

_DIFFERENCE_SCALE = 0.3  # Actions differ less than states do.


class CounterfactualLearner(TeamRolloutLearner):
    """An advantage is Q of the action taken, less its mean over the agent's own policy.

    Targets are worked out once for each rollout, so the critic as it was then is the target net.

    :param normalize_advantage: off, since these advantages shrink as the policy settles, and
        scaling them back up makes it settle for good
    :param n_critic_epochs: the critic's passes over a rollout, which come before the actor's
    """

    takes_boxes = False

    def __init__(
        self,
        *args: Any,
        gae_lambda: float = 0.8,
        normalize_advantage: bool = False,
        n_critic_epochs: int = 4,
        **kwargs: Any,
    ) -> None:
        self.n_critic_epochs = n_critic_epochs
        super().__init__(
            *args, gae_lambda=gae_lambda, normalize_advantage=normalize_advantage, **kwargs
        )

    @abstractmethod
    def _n_action_inputs(self, plan: Blueprint) -> int:
        """How many numbers tell each agent's critic what the others did."""

    @abstractmethod
    def _critic_outputs(self, features: th.Tensor, frames: Frames, taken: th.Tensor) -> th.Tensor:
        """Given everyone's one-hot actions."""

    def _make_critic(self, policy: TeamPolicy) -> Critic:
        plan = policy.critic_plan
        critic = Critic(plan, self.critic_input, self._n_action_inputs(plan), 1 + plan.n_actions)
        # An actor would follow whatever differences between actions the critic began with.
        for parameter in critic.head.layers[-1].parameters():
            nn.init.zeros_(parameter)
        return critic

    def _q_values(self, features: th.Tensor, frames: Frames, actions: th.Tensor) -> th.Tensor:
        taken = one_hot(actions, self.policy.actor_plan.n_actions)
        outputs = self._critic_outputs(features, frames, taken)
        # One output is common to all actions, so that its errors cancel in an advantage.
        return outputs[..., :1] + _DIFFERENCE_SCALE * outputs[..., 1:]

    def _values(self, features: th.Tensor, frames: Frames, actions: th.Tensor) -> th.Tensor:
        return picked(self._q_values(features, frames, actions), actions * frames.alive)

    def _values_and_baselines(
        self, features: th.Tensor, outputs: th.Tensor, batch: Batch
    ) -> tuple[th.Tensor, th.Tensor]:
        frames, one_more = batch.frames, (0, 0, 0, 1)
        # No one acted on a sequence's last frame, so the policy draws what they would have done.
        actions = th.where(
            functional.pad(batch.filled, one_more) > 0,
            functional.pad(batch.actions, one_more),
            self.policy.actor.explore(outputs, frames, self._exploration()),
        )
        q_values = self._q_values(features, frames, actions)
        baselines = self._expected(q_values, outputs, frames)
        return picked(q_values, actions * frames.alive)[:, :-1], baselines

    def _learn_from(self, samples: RolloutSamples) -> Stats:
        stats: Stats = {}
        for minibatch in self._minibatches(samples, self.n_critic_epochs):
            stats |= self._train_critic(minibatch)
        samples = samples._replace(advantages=self._advantages(samples))
        for minibatch in self._minibatches(samples, self.n_epochs):
            stats |= self._train_actor(minibatch)
        return stats

    @th.no_grad()
    def _advantages(self, samples: RolloutSamples) -> th.Tensor:
        policy, frames = self.policy, samples.frames
        features, _ = policy.critic(frames, samples.critic_hidden)
        q_values = policy.value_scale.restore(self._q_values(features, frames, samples.actions))
        outputs, _ = policy.actor(frames, samples.actor_hidden)
        return picked(q_values, samples.actions) - self._expected(q_values, outputs, frames)

    def _expected(self, q_values: th.Tensor, outputs: th.Tensor, frames: Frames) -> th.Tensor:
        actor: Any = self.policy.actor
        return (actor.log_probs(outputs, frames, self._uniform_share()).exp() * q_values).sum(-1)


class COMA(EpsilonLearner, CounterfactualLearner):
    """Counterfactual multi-agent policy gradients (Foerster et al. 2018, arXiv:1705.08926).

    Its policy is the paper's bounded softmax: epsilon of it is the uniform choice.

    :param critic_input: the global `state`, or all the agents' `observations`
    """

    def __init__(
        self,
        *args: Any,
        critic_input: CentralView = "state",
        exploration_initial_eps: float = 0.5,
        exploration_final_eps: float = 0.02,
        **kwargs: Any,
    ) -> None:
        self.critic_input = self._central(critic_input)
        super().__init__(
            *args,
            exploration_initial_eps=exploration_initial_eps,
            exploration_final_eps=exploration_final_eps,
            **kwargs,
        )

    def _n_action_inputs(self, plan: Blueprint) -> int:
        return plan.n_agents * plan.n_actions

    def _critic_outputs(self, features: th.Tensor, frames: Frames, taken: th.Tensor) -> th.Tensor:
        return self.policy.critic.values(features, frames, actions=taken * frames.alive[..., None])


class MFAC(CounterfactualLearner):
    """Mean-field actor-critic (Yang et al. 2018, arXiv:1802.05438, algorithm 2), on-policy."""

    def __init__(self, *args: Any, team_reward: bool = False, **kwargs: Any) -> None:
        self.team_reward = team_reward
        super().__init__(*args, **kwargs)

    def _n_action_inputs(self, plan: Blueprint) -> int:
        return plan.n_actions

    def _critic_outputs(self, features: th.Tensor, frames: Frames, taken: th.Tensor) -> th.Tensor:
        return self.policy.critic.values(features, frames, mean_of_others(taken, frames.alive))
