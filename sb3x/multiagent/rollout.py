"""The rollout loop: collect `n_steps` in each env, learn from them, and drop them."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import torch as th
from stable_baselines3.common.type_aliases import Schedule
from stable_baselines3.common.utils import FloatSchedule

from sb3x.buffers.steps import on_device
from sb3x.errors import InputError
from sb3x.losses.team import lambda_returns, masked_mean, policy_loss, standardized, value_loss
from sb3x.multiagent.base import roster_of
from sb3x.multiagent.batch import Batch
from sb3x.multiagent.learner import Stats, TeamLearner
from sb3x.networks.team.actors import CategoricalActor, GaussianActor
from sb3x.networks.team.critics import Critic, ValueScale, View
from sb3x.networks.team.frames import Frames
from sb3x.networks.team.policy import TeamPolicy
from sb3x.networks.team.structured import StructuredActor
from sb3x.state.named import state_keys


class RolloutSamples(NamedTuple):
    """A rollout with its targets. `values` and `returns` are on the critic's own scale."""

    frames: Frames
    actions: th.Tensor
    log_prob: th.Tensor
    advantages: th.Tensor
    values: th.Tensor
    returns: th.Tensor
    actor_weights: th.Tensor
    critic_weights: th.Tensor
    actor_hidden: th.Tensor | None
    critic_hidden: th.Tensor | None

    def at(self, *index: th.Tensor) -> Self:
        parts: Any = [None if part is None else part[index] for part in self[1:]]
        return type(self)(self.frames.at(*index), *parts)


class TeamRolloutLearner(TeamLearner):
    """
    :param critic_learning_rate: by default, `learning_rate`
    :param batch_size: in env steps, though a GRU gets whole sequences; by default the rollout
    :param clip_range: PPO's. Without it, the loss is the plain policy gradient's
    :param clip_range_vf: how far a value may move in one update
    :param huber_delta: beyond this, an error in a value counts linearly
    :param normalize_value: whether the critic learns returns scaled by their running statistics
    :param n_steps: how many steps of each env make a rollout
    :param n_epochs: the passes over each rollout
    :param gae_lambda: from 0 for one-step targets to 1 for whole returns
    :param normalize_advantage: whether each minibatch's advantages are standardised
    :param ent_coef: the weight of the entropy bonus
    :param vf_coef: the weight of the critic's loss
    """

    takes_boxes = True
    critic_input: View = "own"
    _UNSAVED = ("_first_hidden",)
    _STATE = state_keys(first_hidden="_first_hidden")

    def __init__(
        self,
        *args: Any,
        critic_learning_rate: float | Schedule | None = None,
        n_steps: int = 32,
        n_epochs: int = 1,
        batch_size: int | None = None,
        gae_lambda: float = 0.95,
        clip_range: float | Schedule | None = None,
        clip_range_vf: float | Schedule | None = None,
        huber_delta: float | None = None,
        normalize_advantage: bool = True,
        normalize_value: bool = True,
        ent_coef: float = 0.01,
        vf_coef: float = 0.5,
        **kwargs: Any,
    ) -> None:
        self.critic_learning_rate = critic_learning_rate
        self.n_steps = n_steps
        self.n_epochs = n_epochs
        self.batch_size = batch_size
        self.gae_lambda = gae_lambda
        self.clip_range = clip_range
        self.clip_range_vf = clip_range_vf
        self.huber_delta = huber_delta
        self.normalize_advantage = normalize_advantage
        self.normalize_value = normalize_value
        self.ent_coef = ent_coef
        self.vf_coef = vf_coef
        super().__init__(*args, **kwargs)

    def _setup_model(self) -> None:
        if self.cuda_graph and self.recurrent:
            raise InputError(
                f"A recurrent {type(self).__name__} cannot use cuda_graph: its sequences differ in "
                "number and length from one rollout to the next."
            )
        super()._setup_model()

    def _build(self, policy: TeamPolicy) -> None:
        plan, gain = policy.actor_plan, policy.ortho_gain
        if policy.is_continuous and self.env is not None and (roster := roster_of(self.env)):
            self.structures = getattr(roster, "structures", None)
        if self.structures:
            policy.actor = StructuredActor(plan, self.structures, policy.log_std_init, gain)
        elif policy.is_continuous:
            policy.actor = GaussianActor(plan, policy.log_std_init, gain=gain)
        else:
            policy.actor = CategoricalActor(plan, gain=gain)
        policy.critic = self._make_critic(policy)
        policy.value_scale = ValueScale()

    def _make_critic(self, policy: TeamPolicy) -> Critic:
        return Critic(policy.critic_plan, self.critic_input)

    def _values(self, features: th.Tensor, frames: Frames, actions: th.Tensor) -> th.Tensor:
        """What the critic fits to the returns."""
        return self.policy.critic.values(features, frames)[..., 0]

    def _values_and_baselines(
        self, features: th.Tensor, outputs: th.Tensor, batch: Batch
    ) -> tuple[th.Tensor, th.Tensor]:
        """`_values` of each step, and the policy's value of each frame."""
        values = self._values(features, batch.frames, batch.actions)
        return values[:, :-1], values

    def _capacity(self) -> int:
        return 2 * self.n_steps * self.n_envs

    def _reset(self) -> None:
        super()._reset()
        # Each GRU's state when the rollout began, `[actor and critic, env, agent, size]`.
        size = self.policy.actor_plan.gru_size or 0
        shape = (2, self.n_envs, self.policy.actor_plan.n_agents, size)
        self._first_hidden = th.zeros(shape, device=self.device)

    def _begin(self, observation: Mapping[str, np.ndarray], was_reset: bool) -> None:
        if was_reset:
            self._reset()
        super()._begin(observation, was_reset)

    def _is_due(self) -> bool:
        return self._n_collected >= self.n_steps

    def _update(self) -> None:
        self._check_gate()
        self.train()
        self._chains.clear()
        self._n_collected = self._n_ended = 0

    def train(self) -> None:
        self._set_learning_rates()
        self._n_updates += self.n_epochs
        self._log(self._learn_from(self._samples()))

    def _learn_from(self, samples: RolloutSamples) -> Stats:
        stats: Stats = {}
        for minibatch in self._minibatches(samples, self.n_epochs):
            stats = self._train_actor(minibatch) | self._train_critic(minibatch)
        return stats

    @th.no_grad()
    def _samples(self) -> RolloutSamples:
        policy, chains = self.policy, self._chains
        actor: Any = policy.actor
        # A sequence for each env's running episode, and one for each that began since.
        slots = chains.follow(np.union1d(np.arange(self.n_envs), chains.starts()), self.n_steps)
        batch = Batch.of(chains, slots, self.device)
        actor_hidden, critic_hidden = self._hidden_before(len(slots))
        outputs, _ = actor(batch.frames, actor_hidden)
        features, critic_states = policy.critic(batch.frames, critic_hidden)
        if self.recurrent:
            self._carry_hidden(slots, critic_states)

        td_terms, scale = self._td_terms(batch), policy.value_scale
        values, baselines = self._values_and_baselines(features, outputs, batch)
        baselines = scale.restore(baselines)
        returns = lambda_returns(*td_terms[:2], baselines[:, 1:], batch.filled, self.gae_lambda)
        if self.normalize_value:
            scale.update(returns, td_terms.weights)
        samples = RolloutSamples(
            batch.now,
            batch.actions,
            actor.evaluate_actions(
                outputs[:, :-1], batch.now, batch.actions, self._uniform_share()
            )[0],
            returns - baselines[:, :-1],
            values,
            scale.standardize(returns),
            batch.acting,
            td_terms.weights,
            actor_hidden,
            critic_hidden,
        )
        if self.recurrent:
            return samples
        # Without a memory, each step is a sequence of its own.
        sequences, times = on_device(np.array(np.diff(slots).nonzero()), self.device)
        return samples.at(sequences[:, None], times[:, None])

    def _hidden_before(self, n_sequences: int) -> Any:
        if not self.recurrent:
            return None, None
        padding = (0, 0, 0, 0, 0, n_sequences - self.n_envs)
        return th.nn.functional.pad(self._first_hidden, padding).unbind()

    def _carry_hidden(self, slots: np.ndarray, critic_states: th.Tensor) -> None:
        """Keep the GRUs' states before each env's present frame, for the next rollout."""
        lengths = np.count_nonzero(np.diff(slots), axis=1)
        envs, sequences = np.nonzero(self._chains.latest[:, None] == slots[:, -1])
        places = on_device(np.array([envs, sequences, lengths[sequences] - 1]), self.device)
        self._first_hidden = th.stack([self._memory[0], th.zeros_like(self._memory[0])])
        self._first_hidden[1, places[0]] = critic_states[places[1], places[2]]

    def _minibatches(self, samples: RolloutSamples, n_epochs: int) -> Iterator[RolloutSamples]:
        n_steps, n_sequences = self.n_steps * self.n_envs, len(samples.actions)
        count = min(math.ceil(n_steps / (self.batch_size or n_steps)), n_sequences)
        for _ in range(n_epochs):
            if count == 1:
                yield samples
            else:
                order = on_device(np.random.permutation(n_sequences), self.device)
                yield from map(samples.at, order.tensor_split(count))

    def _train_actor(self, samples: RolloutSamples) -> Stats:
        clip_range = self._scheduled(self.clip_range)
        return self._descend.run(self._actor_step, samples, clip_range, self._uniform_share())

    def _train_critic(self, samples: RolloutSamples) -> Stats:
        return self._descend.run(self._critic_step, samples, self._scheduled(self.clip_range_vf))

    def _actor_step(
        self, samples: RolloutSamples, clip_range: float | None, level: float | None
    ) -> Stats:
        actor: Any = self.policy.actor
        frames, actions, weights = samples.frames, samples.actions, samples.actor_weights
        outputs, _ = actor(frames, samples.actor_hidden)
        log_prob, entropies = actor.evaluate_actions(outputs, frames, actions, level)
        advantages = samples.advantages
        if self.normalize_advantage:
            advantages = standardized(advantages, weights)
        loss = policy_loss(log_prob, samples.log_prob, advantages, weights, clip_range)
        entropy = masked_mean(entropies, weights)
        self._descend(self.policy.optimizer, loss - self.ent_coef * entropy, self.max_grad_norm)
        return {"policy_loss": loss, "entropy": entropy}

    def _critic_step(self, samples: RolloutSamples, clip_range: float | None) -> Stats:
        features, _ = self.policy.critic(samples.frames, samples.critic_hidden)
        loss = value_loss(
            self._values(features, samples.frames, samples.actions),
            samples.values,
            samples.returns,
            samples.critic_weights,
            clip_range,
            self.huber_delta,
        )
        self._descend(self.policy.critic_optimizer, self.vf_coef * loss, self.max_grad_norm)
        return {"value_loss": loss}

    def _uniform_share(self) -> float | None:
        """Of the policy's choices. None for 0, since a graph cannot branch on a number."""
        return self._exploration() or None

    def _scheduled(self, setting: float | Schedule | None) -> float | None:
        return None if setting is None else FloatSchedule(setting)(1 - self._progress())
