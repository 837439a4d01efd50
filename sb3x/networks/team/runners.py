"""How a policy explores in training: from the envs' arrays to theirs.

On a small net torch's dispatch costs far more than the products, so the common actors run in numpy,
on the memory of their own parameters. Both runners draw the same random numbers.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch as th
from torch import nn

from sb3x.networks.numpy_training import is_small_on_cpu, normal_like, one_blas_thread
from sb3x.networks.team.actors import (
    ILLEGAL,
    LEAST_DRAW,
    Actor,
    CategoricalActor,
    GaussianActor,
    Memory,
    TanhActor,
)
from sb3x.networks.team.frames import Frames
from sb3x.networks.team.layers import AgentLinear, Encoder, Gru, Mlp
from sb3x.networks.team.policy import TeamPolicy

Seen = Sequence[np.ndarray]
"""The `obs`, `action_mask` and `alive` of a batch of envs."""
_Layer = Callable[[np.ndarray], np.ndarray]

_UNTHREADED_PRODUCT = 2**18  # Multiplications, up to which numpy's BLAS starts no threads.


class Runner:
    """For any actor, on any device."""

    def __init__(self, policy: TeamPolicy) -> None:
        self._actor, self._device = policy.actor, policy.device
        space: Any = policy.action_space
        self._bounds = (space.low, space.high) if policy.is_continuous else None

    def step(self, seen: Seen, memory: Memory, level: float) -> tuple[np.ndarray, Memory]:
        """`Actor.step`."""
        parts = (th.as_tensor(part, dtype=th.float32, device=self._device) for part in seen)
        with th.inference_mode():
            actions, memory = self._actor.step(Frames.of_step(*parts), memory, level)
        return actions.cpu().numpy(), memory

    def for_env(self, actions: np.ndarray) -> np.ndarray:
        """`TeamPolicy.for_env`."""
        if self._bounds is None:
            return actions
        low, high = self._bounds
        return np.minimum(np.maximum(low + (high - low) * ((actions + 1) / 2), low), high)


class NumpyRunner(Runner):
    def __init__(self, policy: TeamPolicy, n_envs: int) -> None:
        super().__init__(policy)
        actor: Any = policy.actor
        gru = actor.encoder.gru
        self._encoder, self._head = _layers(actor.encoder.mlp), _layers(actor.head)
        self._gru = gru and (_linear(gru.of_input), _linear(gru.of_hidden))
        self._explore = _EXPLORATIONS[type(actor)]
        n_rows = n_envs * (actor.plan.n_agents if actor.plan.style.is_shared else 1)
        largest = n_rows * max(math.prod(parameter.shape[-2:]) for parameter in actor.parameters())
        self._one_thread = one_blas_thread if largest > _UNTHREADED_PRODUCT else nullcontext

    def step(self, seen: Seen, memory: Memory, level: float) -> tuple[np.ndarray, Memory]:
        obs, action_mask, alive = seen
        values = np.multiply(obs, alive[..., None] > 0, dtype=np.float32)
        with self._one_thread():
            for layer in self._encoder:
                values = layer(values)
            if self._gru:
                values = self._next_state(values, memory[0].numpy())
                memory = (th.from_numpy(values),)
            for layer in self._head:
                values = layer(values)
        if math.isnan(np.add.reduce(values, None)):
            raise FloatingPointError
        return self._explore(self._actor, values, action_mask, level), memory

    def _next_state(self, inputs: np.ndarray, state: np.ndarray) -> np.ndarray:
        (of_input, of_hidden), size = self._gru, state.shape[-1]
        given, recalled = of_input(inputs), of_hidden(state)
        gates = 0.5 + 0.5 * np.tanh(0.5 * (given[..., :-size] + recalled[..., :-size]))  # Sigmoid.
        candidate = np.tanh(given[..., -size:] + gates[..., :size] * recalled[..., -size:])
        return candidate + gates[..., size:] * (state - candidate)


def runner_of(policy: TeamPolicy, n_envs: int) -> Runner:
    """For a policy that has passed the gate."""
    actor = policy.actor
    known = *_EXPLORATIONS, *_ACTIVATIONS, Encoder, Mlp, AgentLinear, Gru, nn.ModuleList
    is_known = all(type(module) in known for module in actor.modules())
    return NumpyRunner(policy, n_envs) if is_known and is_small_on_cpu(actor) else Runner(policy)


_ACTIVATIONS: dict[type[nn.Module], _Layer] = {
    nn.ReLU: lambda x: np.maximum(x, 0, out=x),
    nn.LeakyReLU: lambda x: np.maximum(x, 0.01 * x, out=x),
    nn.Tanh: lambda x: np.tanh(x, out=x),
}


def _layers(mlp: Mlp) -> list[_Layer]:
    layers = []
    for index, linear in enumerate(mlp.layers):
        layers.append(_linear(linear))
        if index < mlp.n_hidden:
            layers.append(_ACTIVATIONS[type(mlp.activation)])
            if mlp.layer_norm:
                layers.append(lambda x: th.layer_norm(th.from_numpy(x), x.shape[-1:]).numpy())
    return layers


def _linear(layer: AgentLinear) -> _Layer:
    weight, bias = layer.weight.detach().numpy().mT, layer.bias.detach().numpy()
    if weight.ndim == 2:
        return lambda x: x.reshape(-1, len(weight)).dot(weight).reshape(*x.shape[:2], -1) + bias
    bias = bias[:, None]
    return lambda x: (x.swapaxes(0, 1) @ weight + bias).swapaxes(0, 1)


def _best(scores: np.ndarray, action_mask: np.ndarray) -> np.ndarray:
    return np.where(action_mask > 0, scores, ILLEGAL).argmax(-1)


def _epsilon_greedy(_: Any, scores: np.ndarray, mask: np.ndarray, level: float) -> np.ndarray:
    explores = th.rand(*scores.shape[:-1], 1).numpy() < level
    return _best(np.where(explores, th.rand(scores.shape).numpy(), scores), mask)


def _categorical(actor: Any, logits: np.ndarray, mask: np.ndarray, level: float) -> np.ndarray:
    draws = np.maximum(th.rand_like(th.from_numpy(logits)).numpy(), LEAST_DRAW)
    scores = logits - np.log(-np.log(draws))
    return _epsilon_greedy(actor, scores, mask, level) if level else _best(scores, mask)


def _gaussian(actor: Any, means: np.ndarray, mask: np.ndarray, level: float) -> np.ndarray:
    return means + np.exp(actor.log_std.detach().numpy()) * normal_like(means)


def _noisy_tanh(_: Any, outputs: np.ndarray, mask: np.ndarray, level: float) -> np.ndarray:
    return np.minimum(np.maximum(np.tanh(outputs) + level * normal_like(outputs), -1), 1)


# Each one's `explore`.
_EXPLORATIONS: dict[type[Actor], Callable[[Any, np.ndarray, np.ndarray, float], np.ndarray]] = {
    Actor: _epsilon_greedy,
    CategoricalActor: _categorical,
    GaussianActor: _gaussian,
    TanhActor: _noisy_tanh,
}
