"""For each family of algorithms: its loss on examples, and how its critic is warmed up."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain, count, islice
from typing import Any

import numpy as np
import torch as th
from gymnasium import spaces
from sb3_contrib.common.recurrent.type_aliases import RNNStates
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.type_aliases import TrainFreq, TrainFrequencyUnit
from stable_baselines3.common.utils import ConstantSchedule
from torch.nn import functional as F

from sb3x.algorithms.discrete_sac import DiscreteSAC
from sb3x.algorithms.dispatch import acts_like_stock
from sb3x.algorithms.dqn import DQN
from sb3x.algorithms.imitation.examples import Examples
from sb3x.algorithms.mask_watch import MaskWatch
from sb3x.algorithms.on_policy import MaskedOnPolicy
from sb3x.algorithms.pg import PG
from sb3x.algorithms.recurrent_ppo import RecurrentPPO
from sb3x.algorithms.sac import SAC
from sb3x.algorithms.td3 import TD3
from sb3x.buffers.recurrent import Sequences
from sb3x.buffers.replay import as_tensors
from sb3x.buffers.rollout import shuffled
from sb3x.buffers.steps import Steps, on_device
from sb3x.errors import InputError
from sb3x.losses.imitation import cloning_loss, ranking_loss
from sb3x.networks.optimization import Polyak
from sb3x.networks.q_runner import q_networks
from sb3x.vec.raw_view import RawView
from sb3x.wrappers.set_layout import WHOLE

Rehearse = Callable[..., None]
"""Takes one more gradient step on the examples, with any further loss that it is given."""

_ENT_COEF = 0.1
# As a share of half the range. A policy that draws numbers is left with this much noise.
_ACTION_NOISE = 0.15
_MARGIN = 0.05  # In Q-values, which presets scale to about 1.
_LONGEST_SEQUENCE = 64
_LEAST_ROLLOUTS, _N_TARGET_UPDATES = 8, 40
_COUNTERS = ("num_timesteps", "_n_updates", "_n_calls", "_episode_num", "_total_timesteps")
_SETTINGS = ("_logger", "_custom_logger", "exploration_schedule", "exploration_rate")


class Student(ABC):
    def __init__(self, model: Any, batch_size: int) -> None:
        self.model, self.policy, self.batch_size = model, model.policy, batch_size

    @abstractmethod
    def loss(self, batch: Steps) -> th.Tensor: ...

    @abstractmethod
    def warm_up(self, n_steps: int, n_updates: int, rehearse: Rehearse) -> None:
        """Teach the critic what the policy earns as it is, in about `n_steps` of its own play."""

    def draw(self, examples: Examples) -> Steps:
        return self._take(examples, np.random.randint(len(examples.actions), size=self.batch_size))

    def _take(self, examples: Examples, rows: np.ndarray) -> Steps:
        device, parts = self.model.device, examples.observations
        observations: Any = {key: part[rows] for key, part in parts.items()}
        observations = observations.get(WHOLE, observations)
        if normalizer := RawView(self.model.env).normalizer:
            observations = normalizer.normalize_obs(observations)
        actions = on_device(examples.actions[rows].reshape(len(rows), -1), device).float()
        masks = None if examples.masks is None else on_device(examples.masks[rows], device)
        return Steps(as_tensors(observations, device), actions, action_masks=masks)

    @contextmanager
    def _playing(self) -> Iterator[Any]:
        """For the model's own collection loop, with no trace in its counters or its logs."""
        own = vars(self.model)
        before = {name: own[name] for name in (*_COUNTERS, *_SETTINGS) if name in own}
        self.model.set_logger(Logger(None, []))
        try:
            # So long a run that no schedule moves.
            callback = self.model._setup_learn(2**50)[1]
            callback.on_training_start({}, {})
            yield callback
        finally:
            del own["_logger"]
            own.update(before, ep_info_buffer=None, ep_success_buffer=None)


class _OnPolicy(Student):
    def __init__(self, model: Any, batch_size: int) -> None:
        super().__init__(model, batch_size)
        self._runner = model._make_runner()

    def loss(self, batch: Steps) -> th.Tensor:
        if isinstance(space := self.model.action_space, spaces.Box):
            low, high = (batch.actions.new_tensor(each.ravel()) for each in (space.low, space.high))
            scaled = 2 * (batch.actions - low) / (high - low) - 1
            scaled = scaled + _ACTION_NOISE * th.randn_like(scaled)
            unscaled = low + (scaled + 1) * (high - low) / 2
            is_squashed = self.policy.squash_output
            batch = batch._replace(actions=scaled.clamp(-0.99, 0.99) if is_squashed else unscaled)
        _, log_prob, entropy = self._runner._evaluate(batch)
        log_prob = log_prob.reshape(len(batch.actions), -1).sum(1)  # Over any parts.
        return cloning_loss(log_prob, -log_prob if entropy is None else entropy, _ENT_COEF)

    def warm_up(self, n_steps: int, n_updates: int, rehearse: Rehearse) -> None:
        model = self.model
        if isinstance(model, PG):
            return
        n_rollouts = max(math.ceil(n_steps / (model.n_steps * model.n_envs)), _LEAST_ROLLOUTS)
        # Whole returns, since bootstrapping would take many rollouts to reach an episode's start.
        gae_lambda, model.rollout_buffer.gae_lambda = model.rollout_buffer.gae_lambda, 1.0
        try:
            with self._playing() as callback:
                for _ in range(n_rollouts):
                    model.collect_rollouts(model.env, callback, model.rollout_buffer, model.n_steps)
                    MaskWatch.remove(self.policy)
                    batches = chain.from_iterable(self._epoch() for _ in count())
                    for batch in islice(batches, math.ceil(n_updates / n_rollouts)):
                        self.policy.set_training_mode(True)
                        values = self._runner._evaluate(batch)[0]
                        rehearse(F.mse_loss(values.flatten(), batch.returns.flatten()))
        finally:
            model.rollout_buffer.gae_lambda = gae_lambda

    def _epoch(self) -> Iterator[Steps]:
        return shuffled(self.model.rollout_buffer, self.batch_size)()


class _Recurrent(_OnPolicy):
    def draw(self, examples: Examples) -> Steps:
        """Stretches of episodes, each of which starts with an empty memory."""
        places = np.arange(len(examples.starts))
        ages = places - np.maximum.accumulate(places * examples.starts)
        firsts = np.flatnonzero(ages % _LONGEST_SEQUENCE == 0)
        lengths = np.diff(firsts, append=len(places))
        chosen = np.random.randint(len(firsts), size=math.ceil(self.batch_size / lengths.mean()))
        columns = np.repeat(np.arange(len(chosen)), lengths[chosen])
        times = np.concatenate([np.arange(length) for length in lengths[chosen]])
        device, (n_layers, _, width) = self.model.device, self.policy.lstm_hidden_state_shape
        empty = (th.zeros(n_layers, len(chosen), width, device=device),) * 2
        grid = on_device(times, device), on_device(columns, device), int(times.max()) + 1
        batch = self._take(examples, firsts[chosen][columns] + times)
        return batch._replace(sequences=Sequences(*grid, RNNStates(empty, empty)))

    def _epoch(self) -> Iterator[Steps]:
        return self.model.rollout_buffer.sequences(self.batch_size)


class _OffPolicy(Student):
    """Its own updates warm the critic up, and the steps that it plays stay in its replay."""

    @abstractmethod
    def _pairs(self) -> list[tuple[Any, Any]]:
        """Each net that has a target, with that."""

    @abstractmethod
    def _update(self, n_updates: int, rehearse: Rehearse) -> None: ...

    def warm_up(self, n_steps: int, n_updates: int, rehearse: Rehearse) -> None:
        model = self.model
        stretch = math.ceil(n_steps / (model.n_envs * _N_TARGET_UPDATES))
        every = TrainFreq(max(stretch, model.n_steps + 1), TrainFrequencyUnit.STEP)
        with self._playing() as callback:
            if isinstance(model, DQN):
                model.exploration_schedule = ConstantSchedule(model.exploration_final_eps)
            for _ in range(_N_TARGET_UPDATES):
                self._sync_targets()
                buffer, noise = model.replay_buffer, model.action_noise
                model.collect_rollouts(model.env, callback, every, buffer, noise)
                self._update(math.ceil(n_updates / _N_TARGET_UPDATES), rehearse)
        self._sync_targets()

    def _sync_targets(self) -> None:
        for net, target in self._pairs():
            Polyak(net, target)(1.0)


class _QLearner(_OffPolicy):
    def loss(self, batch: Steps) -> th.Tensor:
        values = q_networks(self.policy)[0](batch.observations)
        values = values.mean(1) if values.ndim == 3 else values  # sb3-contrib's quantiles.
        return ranking_loss(values, batch.actions[:, 0].long(), batch.action_masks, _MARGIN)

    def _pairs(self) -> list[tuple[Any, Any]]:
        return [q_networks(self.policy)]

    def _update(self, n_updates: int, rehearse: Rehearse) -> None:
        """Its values are its policy too, so the examples must hold their order in place."""
        for _ in range(n_updates):
            self.model.train(1, self.model.batch_size)
            rehearse()


class _ActorCritic(_OffPolicy):
    def loss(self, batch: Steps) -> th.Tensor:
        if isinstance(self.model, DiscreteSAC):
            log_probs = self.policy.actor.log_probs(batch.observations, batch.action_masks)
            entropy = -(log_probs.exp() * log_probs).sum(1)
            return cloning_loss(log_probs.gather(1, batch.actions.long()), entropy, _ENT_COEF)
        actions = batch.actions.cpu().numpy().reshape(-1, *self.model.action_space.shape)
        wanted = batch.actions.new_tensor(self.policy.scale_action(actions)).flatten(1)
        if not isinstance(self.model, SAC) or self.model.use_sde:
            return F.mse_loss(self.policy._predict(batch.observations, deterministic=True), wanted)
        mean, log_std, _ = self.policy.actor.get_action_dist_params(batch.observations)
        noise = th.full_like(log_std, _ACTION_NOISE)
        return F.mse_loss(mean.tanh(), wanted) + F.mse_loss(log_std.exp(), noise)

    def _pairs(self) -> list[tuple[Any, Any]]:
        names = (name for name in ("actor", "critic") if hasattr(self.policy, f"{name}_target"))
        return [(getattr(self.policy, n), getattr(self.policy, f"{n}_target")) for n in names]

    def _update(self, n_updates: int, rehearse: Rehearse) -> None:
        thawed = [weights for weights in self.policy.actor.parameters() if weights.requires_grad]
        self.policy.actor.requires_grad_(False)
        try:
            self.model.train(n_updates, self.model.batch_size)
        finally:
            for weights in thawed:
                weights.requires_grad_(True)
        rehearse()  # Normalisation may still be moving.


def student_for(model: Any, batch_size: int) -> Student:
    match model:
        case RecurrentPPO():
            if acts_like_stock(model.policy):
                return _Recurrent(model, batch_size)
        case MaskedOnPolicy():
            return _OnPolicy(model, batch_size)
        case DQN():
            return _QLearner(model, batch_size)
        case SAC() | TD3() | DiscreteSAC():
            return _ActorCritic(model, batch_size)
    raise InputError(
        f"{type(model).__name__} with {type(getattr(model, 'policy', None)).__name__} cannot "
        "imitate. sb3x's on-policy algorithms can, as can its DQN family, SAC, DiscreteSAC, TD3 "
        "and DDPG."
    )
