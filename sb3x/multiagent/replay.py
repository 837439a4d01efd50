"""The replay loop: collect a little, then take gradient steps on old steps or episodes."""

import io
import math
from abc import abstractmethod
from pathlib import Path
from typing import Any

import numpy as np
import torch as th
from stable_baselines3.common.save_util import load_from_pkl, save_to_pkl
from torch import nn

from sb3x.buffers.chains import Chains, StartIndex
from sb3x.errors import InputError
from sb3x.multiagent.batch import Batch
from sb3x.multiagent.learner import Stats, TeamLearner
from sb3x.networks.optimization import Polyak
from sb3x.networks.team.actors import uniform_actions
from sb3x.networks.team.policy import TeamPolicy
from sb3x.networks.team.runners import AgentInputs, Runner

_STEPS_IN_A_BATCH = 256
_EPISODES_IN_A_BATCH = 32


class TeamReplayLearner(TeamLearner):
    """
    :param buffer_size: in env steps, whether or not it is recurrent
    :param batch_size: steps (256 by default), or episodes when recurrent (32)
    :param sequence_length: a longer episode is replayed in pieces, each from a blank memory
    :param train_freq: steps of the VecEnv between updates, or `(count, "episode")`
    :param gradient_steps: in each update; -1 for one for each step collected
    :param target_update_interval: in gradient steps
    :param learning_starts: how many steps of random actions come before the first update
    :param tau: how far each update of the target networks moves them, from 0 to 1
    """

    policy_delay = 1
    _stores_raw = True
    _UNSAVED = ("_move_targets", "_starts")

    def __init__(
        self,
        *args: Any,
        buffer_size: int = 100_000,
        learning_starts: int = 100,
        batch_size: int | None = None,
        sequence_length: int = 200,
        train_freq: int | tuple[int, str] = 1,
        gradient_steps: int = 1,
        tau: float = 0.01,
        target_update_interval: int = 1,
        **kwargs: Any,
    ) -> None:
        self.buffer_size = buffer_size
        self.learning_starts = learning_starts
        self.batch_size = batch_size
        self.sequence_length = sequence_length
        self.train_freq: Any = train_freq
        self.gradient_steps = gradient_steps
        self.tau = tau
        self.target_update_interval = target_update_interval
        super().__init__(*args, **kwargs)

    @abstractmethod
    def _learn_from(self, batch: Batch, moves_actor: bool) -> Stats:
        """One gradient step, fit for `Descent.run`. Only `policy_delay` holds an actor back."""

    def _setup_model(self) -> None:
        given = self.train_freq
        self.train_freq = tuple(given) if isinstance(given, tuple | list) else (given, "step")
        if self.train_freq[0] < 1 or self.train_freq[1:] not in (("step",), ("episode",)):
            raise InputError(f'train_freq must be a count or (count, "episode"), not {given}.')
        super()._setup_model()
        self._starts = StartIndex()
        self.policy.add_targets()

    def _choose_paths(self) -> None:
        super()._choose_paths()
        policy = self.policy
        self._move_targets = Polyak(
            nn.ModuleList([policy.actor, policy.critic]),
            nn.ModuleList([policy.actor_target, policy.critic_target]),
        )

    @property
    def replay_buffer(self) -> Chains:
        return self._chains

    def save_replay_buffer(self, path: str | Path | io.BufferedIOBase) -> None:
        save_to_pkl(path, self._chains, self.verbose)

    def load_replay_buffer(self, path: str | Path | io.BufferedIOBase) -> None:
        """The envs start new episodes at the next `learn`."""
        chains = load_from_pkl(path, self.verbose)
        if not isinstance(chains, Chains):
            raise InputError(f"{path} is not the replay buffer of a team.")
        self._chains, self._last_obs = chains, None

    def _capacity(self) -> int:
        return self.buffer_size

    def _explore(self, runner: Runner, inputs: AgentInputs) -> np.ndarray:
        actions = super()._explore(
            runner, inputs
        )  # Even while warming up, to keep the memory going.
        if self.num_timesteps < self.learning_starts:
            _, action_mask, _ = inputs
            is_legal = th.from_numpy(action_mask > 0)
            return uniform_actions(is_legal, self.policy.is_continuous).numpy()
        return actions

    def _is_due(self) -> bool:
        count, unit = self.train_freq
        if unit == "step":
            return self._n_collected >= count
        is_over = self._n_collected > 0 and self.num_timesteps >= self._total_timesteps
        return self._n_ended >= count or is_over

    def _update(self) -> None:
        n_steps = self._n_collected * self.n_envs
        self._n_collected = self._n_ended = 0
        if self.num_timesteps > self.learning_starts:
            self.train(n_steps if self.gradient_steps < 0 else self.gradient_steps)

    def train(self, gradient_steps: int) -> None:
        self._check_gate()
        self._set_learning_rates()
        stats: Stats = {}
        for _ in range(gradient_steps):
            self._n_updates += 1
            moves_actor = self._n_updates % self.policy_delay == 0
            stats |= self._descend.run(self._learn_from_parts, self._sample().parts, moves_actor)
            if self._n_updates % (self.policy_delay * self.target_update_interval) == 0:
                self._move_targets(self.tau)
        self._log(stats)

    def _learn_from_parts(self, parts: tuple[Any, ...], moves_actor: bool) -> Stats:
        return self._learn_from(Batch(*parts), moves_actor)

    def _sample(self) -> Batch:
        chains = self._chains
        if self.recurrent:
            slots = self._sample_sequences(self.batch_size or _EPISODES_IN_A_BATCH)
        else:
            slots = chains.follow(chains.sample_steps(self.batch_size or _STEPS_IN_A_BATCH), 1)
        return Batch.of(chains, slots, self.device, self._vec_normalize_env, self._rows)

    def _sample_sequences(self, count: int) -> np.ndarray:
        chains, starts = self._chains, self._starts.of(self._chains, self.sequence_length)
        # A small buffer may have lost the start of every episode that it holds.
        starts = np.random.choice(starts, count) if len(starts) else chains.sample_steps(count)
        slots = chains.follow(starts, self.sequence_length)
        if not self.cuda_graph:
            return slots
        n_steps = slots.shape[1] - 1  # Each length needs its own graph, so there must be few.
        padded = min(2 ** math.ceil(math.log2(n_steps)), self.sequence_length)
        return np.pad(slots, ((0, 0), (0, padded - n_steps)), "edge")


def now_and_next(network: nn.Module, batch: Batch) -> tuple[th.Tensor, th.Tensor]:
    """The outputs before each step, and, without gradients, after it."""
    now, states = network(batch.now)
    with th.no_grad():
        last, _ = network(batch.frames.during(-1), None if states is None else states[:, -1])
        return now, th.cat([now[:, 1:], last], 1)


def next_only(network: nn.Module, batch: Batch, policy: TeamPolicy) -> th.Tensor:
    """The outputs after each step. Only a GRU needs to see the first frame."""
    return network(batch.frames)[0][:, 1:] if policy.is_recurrent else network(batch.next)[0]
