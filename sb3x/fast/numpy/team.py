"""A team's common actors, exploring in numpy. They draw the same random numbers as in torch."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, Self

import numpy as np
import torch as th
from torch import nn

from sb3x.fast.numpy.mlp import ACTIVATIONS, NumpyMlp
from sb3x.fast.numpy.training import is_small_on_cpu, normal_like, one_blas_thread
from sb3x.networks.distributions import LEAST_UNIFORM
from sb3x.networks.team import actors
from sb3x.networks.team.actors import ILLEGAL, Memory
from sb3x.networks.team.layers import AgentLinear, Encoder, Gru, Mlp
from sb3x.networks.team.policy import TeamPolicy
from sb3x.networks.team.runners import AgentInputs, Runner

_UNTHREADED_PRODUCT = 2**18  # Multiplications, up to which numpy's BLAS starts no threads.


class NumpyRunner(Runner):
    def __init__(self, policy: TeamPolicy, n_envs: int) -> None:
        super().__init__(policy)
        actor: Any = policy.actor
        gru = actor.encoder.gru
        self._encoder, self._head = NumpyMlp(actor.encoder.mlp), NumpyMlp(actor.head)
        self._gru = gru and (NumpyMlp(gru.of_input), NumpyMlp(gru.of_hidden))
        self._explore = _EXPLORATIONS[type(actor)]
        n_rows = n_envs * (actor.plan.n_agents if actor.plan.style.is_shared else 1)
        largest = n_rows * max(math.prod(parameter.shape[-2:]) for parameter in actor.parameters())
        self._one_thread = one_blas_thread if largest > _UNTHREADED_PRODUCT else nullcontext

    @classmethod
    def of(cls, policy: TeamPolicy, n_envs: int) -> Self | None:
        known = *_EXPLORATIONS, *ACTIVATIONS, Encoder, Mlp, AgentLinear, Gru, nn.ModuleList
        is_known = all(
            type(module) in known and getattr(module, "negative_slope", 0.01) == 0.01
            for module in policy.actor.modules()
        )
        return cls(policy, n_envs) if is_known and is_small_on_cpu(policy.actor) else None

    def step(self, inputs: AgentInputs, memory: Memory, level: float) -> tuple[np.ndarray, Memory]:
        obs, action_mask, alive = inputs
        with self._one_thread():
            values = self._encoder.forward(np.multiply(obs, alive[..., None] > 0, dtype=np.float32))
            if self._gru:
                values = self._next_state(values, memory[0].numpy())
                memory = (th.from_numpy(values),)
            values = self._head.forward(values)
        if math.isnan(np.add.reduce(values, None)):
            raise FloatingPointError
        return self._explore(self._actor, values, action_mask, level), memory

    def _next_state(self, inputs: np.ndarray, state: np.ndarray) -> np.ndarray:
        (of_input, of_hidden), size = self._gru, state.shape[-1]
        given, recalled = of_input.forward(inputs), of_hidden.forward(state)
        gates = 0.5 + 0.5 * np.tanh(0.5 * (given[..., :-size] + recalled[..., :-size]))  # Sigmoid.
        candidate = np.tanh(given[..., -size:] + gates[..., :size] * recalled[..., -size:])
        return candidate + gates[..., size:] * (state - candidate)


def _best(scores: np.ndarray, action_mask: np.ndarray) -> np.ndarray:
    return np.where(action_mask > 0, scores, ILLEGAL).argmax(-1)


def _epsilon_greedy(_: Any, scores: np.ndarray, mask: np.ndarray, level: float) -> np.ndarray:
    explores = th.rand(*scores.shape[:-1], 1).numpy() < level
    return _best(np.where(explores, th.rand(scores.shape).numpy(), scores), mask)


def _categorical(actor: Any, logits: np.ndarray, mask: np.ndarray, level: float) -> np.ndarray:
    draws = np.maximum(th.rand_like(th.from_numpy(logits)).numpy(), LEAST_UNIFORM)
    scores = logits - np.log(-np.log(draws))
    return _epsilon_greedy(actor, scores, mask, level) if level else _best(scores, mask)


def _gaussian(actor: Any, means: np.ndarray, mask: np.ndarray, level: float) -> np.ndarray:
    return means + np.exp(actor.log_std.detach().numpy()) * normal_like(means)


def _noisy_tanh(_: Any, outputs: np.ndarray, mask: np.ndarray, level: float) -> np.ndarray:
    return np.minimum(np.maximum(np.tanh(outputs) + level * normal_like(outputs), -1), 1)


# Each one's `explore`.
_EXPLORATIONS: dict[type, Callable[[Any, np.ndarray, np.ndarray, float], np.ndarray]] = {
    actors.Actor: _epsilon_greedy,
    actors.CategoricalActor: _categorical,
    actors.GaussianActor: _gaussian,
    actors.TanhActor: _noisy_tanh,
}
