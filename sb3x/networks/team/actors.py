"""The networks that act. Each agent's output depends on its own observations alone."""

import math
from typing import Any

import torch as th
from torch import nn

from sb3x.losses.soft import LOG_ROOT_TWO_PI
from sb3x.networks.distributions import gumbel_noise
from sb3x.networks.team.frames import Blueprint, Frames, mean_of_others, one_hot, picked

Memory = tuple[th.Tensor, ...]
"""What acting carries from step to step. Each is `[batch, agent, ...]`, and starts as zeros."""

ILLEGAL = -1e9  # Finite, so that a probability of 0 times its logarithm is 0.
_LOG_STD_RANGE = (-10.0, 2.0)


def legal_only(values: th.Tensor, action_mask: th.Tensor) -> th.Tensor:
    return values.masked_fill(~action_mask, ILLEGAL)


def uniform_actions(
    action_mask: th.Tensor, is_continuous: bool = False, generator: th.Generator | None = None
) -> th.Tensor:
    draws = th.rand(action_mask.shape, device=action_mask.device, generator=generator)
    return 2 * draws - 1 if is_continuous else legal_only(draws, action_mask).argmax(-1)


def epsilon_greedy(scores: th.Tensor, action_mask: th.Tensor, epsilon: float) -> th.Tensor:
    """Each agent tosses its own coin."""
    explores = th.rand(*scores.shape[:-1], 1, device=scores.device) < epsilon
    draws = th.rand(scores.shape, device=scores.device)
    return legal_only(th.where(explores, draws, scores), action_mask).argmax(-1)


class Actor(nn.Module):
    """Scores each choice. As it stands it is a Q-network that explores epsilon-greedily."""

    def __init__(self, plan: Blueprint, n_out: int | None = None, gain: float = 1.0) -> None:
        super().__init__()
        self.plan = plan
        self.encoder = plan.encoder()
        self.head = self._make_head(n_out or plan.n_actions, gain)

    def _make_head(self, n_out: int, gain: float) -> nn.Module:
        return self.plan.head(self.encoder.size, n_out, gain)

    def read_out(self, features: th.Tensor) -> th.Tensor:
        return self.head(features)

    def forward(
        self, frames: Frames, hidden: th.Tensor | None = None
    ) -> tuple[th.Tensor, th.Tensor | None]:
        """The outputs, and the GRU's state at each time if there is one."""
        features, states = self.encoder(frames.obs, hidden)
        return self.read_out(features), states

    def best(self, outputs: th.Tensor, frames: Frames) -> th.Tensor:
        return legal_only(outputs, frames.action_mask).argmax(-1)

    def explore(self, outputs: th.Tensor, frames: Frames, level: float) -> th.Tensor:
        return epsilon_greedy(outputs, frames.action_mask, level)

    def memory_sizes(self) -> tuple[int, ...]:
        return (self.plan.gru_size,) if self.plan.gru_size else ()

    def step(self, frames: Frames, memory: Memory, level: float | None) -> tuple[th.Tensor, Memory]:
        """Act on frames of one time step: greedily, or exploring at `level`."""
        outputs, states = self(frames, memory[0] if self.plan.gru_size else None)
        outputs = self._with_memory(outputs, memory)
        if not th.compiler.is_compiling() and math.isnan(outputs.sum()):
            raise FloatingPointError  # A choice by NaN would ignore the mask.
        actions = (
            self.best(outputs, frames) if level is None else self.explore(outputs, frames, level)
        )
        hidden = () if states is None else (states[:, 0],)
        return actions[:, 0], (*hidden, *self._remember(actions, frames))

    def _with_memory(self, outputs: th.Tensor, memory: Memory) -> th.Tensor:
        return outputs

    def _remember(self, actions: th.Tensor, frames: Frames) -> Memory:
        return ()


class FeatureActor(Actor):
    """Its outputs are features, which other networks read too."""

    def read_out(self, features: th.Tensor) -> th.Tensor:
        return features

    def best(self, outputs: th.Tensor, frames: Frames) -> th.Tensor:
        return super().best(self.head(outputs), frames)

    def explore(self, outputs: th.Tensor, frames: Frames, level: float) -> th.Tensor:
        best = one_hot(self.best(outputs, frames), self.plan.n_actions)
        return epsilon_greedy(best, frames.action_mask, level)


class MeanFieldActor(Actor):
    """Q of one's own action and the others' mean action. It acts on the mean of the step before.

    Its outputs are features, which `values` turns into Q.
    """

    def __init__(self, plan: Blueprint, temperature: float) -> None:
        super().__init__(plan)
        self.temperature = temperature

    def _make_head(self, n_out: int, gain: float) -> nn.Module:
        return self.plan.head(self.encoder.size + n_out, n_out, is_deep=True)

    def read_out(self, features: th.Tensor) -> th.Tensor:
        return features

    def values(self, features: th.Tensor, mean_actions: th.Tensor) -> th.Tensor:
        return self.head(th.cat([features, mean_actions], -1))

    def mean_actions(self, actions: th.Tensor, frames: Frames) -> th.Tensor:
        return mean_of_others(one_hot(actions, self.plan.n_actions), frames.alive)

    def probs(self, q_values: th.Tensor, action_mask: th.Tensor) -> th.Tensor:
        """The Boltzmann policy."""
        if self.temperature:
            return legal_only(q_values / self.temperature, action_mask).softmax(-1)
        return one_hot(legal_only(q_values, action_mask).argmax(-1), self.plan.n_actions)

    def explore(self, outputs: th.Tensor, frames: Frames, level: float) -> th.Tensor:
        return super().explore(outputs + self.temperature * gumbel_noise(outputs), frames, level)

    def memory_sizes(self) -> tuple[int, ...]:
        return (*super().memory_sizes(), self.plan.n_actions)

    def _with_memory(self, outputs: th.Tensor, memory: Memory) -> th.Tensor:
        return self.values(outputs, memory[-1][:, None])

    def _remember(self, actions: th.Tensor, frames: Frames) -> Memory:
        return (self.mean_actions(actions, frames)[:, 0],)


class CategoricalActor(Actor):
    """A softmax over the legal choices, mixed with `level` of the uniform choice."""

    def explore(self, outputs: th.Tensor, frames: Frames, level: float) -> th.Tensor:
        drawn = outputs + gumbel_noise(outputs)
        return super().explore(drawn, frames, level) if level else self.best(drawn, frames)

    def log_probs(
        self, outputs: th.Tensor, frames: Frames, level: float | None = None
    ) -> th.Tensor:
        mask = frames.action_mask
        # Over a short last axis, torch's softmax is several times slower than over the first.
        log_probs = legal_only(outputs, mask).movedim(-1, 0).log_softmax(0).movedim(0, -1)
        if level is None:
            return log_probs
        mixed = (1 - level) * log_probs.exp() + level / mask.sum(-1, keepdim=True)
        return legal_only(mixed.log(), mask)

    def evaluate_actions(
        self, outputs: th.Tensor, frames: Frames, actions: th.Tensor, level: float | None
    ) -> tuple[th.Tensor, th.Tensor]:
        """The log-probability of each action, and the entropy."""
        log_probs = self.log_probs(outputs, frames, level)
        return picked(log_probs, actions), -(log_probs.exp() * log_probs).sum(-1)

    def draw(self, outputs: th.Tensor, frames: Frames) -> tuple[th.Tensor, th.Tensor]:
        """One-hot actions that gradients pass through (Gumbel-softmax), and the entropy."""
        log_probs = self.log_probs(outputs, frames)
        soft = (log_probs + gumbel_noise(outputs)).softmax(-1)
        hard = one_hot(soft.argmax(-1), self.plan.n_actions)
        return hard + (soft - soft.detach()), -(log_probs.exp() * log_probs).sum(-1)


class GaussianActor(Actor):
    """Its spread is learned, and does not depend on the observation. The env gets it clipped."""

    def __init__(self, plan: Blueprint, log_std_init: float, **kwargs: Any) -> None:
        super().__init__(plan, **kwargs)
        rows = 1 if plan.style.is_shared else plan.n_agents
        self.log_std = nn.Parameter(th.full((rows, plan.n_actions), float(log_std_init)))

    def best(self, outputs: th.Tensor, frames: Frames) -> th.Tensor:
        return outputs

    def explore(self, outputs: th.Tensor, frames: Frames, level: float) -> th.Tensor:
        return th.addcmul(outputs, self.log_std.exp(), th.randn_like(outputs))

    def evaluate_actions(
        self, outputs: th.Tensor, frames: Frames, actions: th.Tensor, level: float | None
    ) -> tuple[th.Tensor, th.Tensor]:
        log_scale = (self.log_std + LOG_ROOT_TWO_PI) * frames.action_mask
        squares = ((actions - outputs) / self.log_std.exp()).square() * frames.action_mask
        return (-0.5 * squares - log_scale).sum(-1), (0.5 * frames.action_mask + log_scale).sum(-1)


class TanhActor(Actor):
    """Deterministic. It explores with Gaussian noise whose deviation is `level`."""

    def best(self, outputs: th.Tensor, frames: Frames) -> th.Tensor:
        return outputs.tanh()

    def explore(self, outputs: th.Tensor, frames: Frames, level: float) -> th.Tensor:
        return outputs.tanh().add_(th.randn_like(outputs), alpha=level).clamp_(-1, 1)

    def draw(self, outputs: th.Tensor, frames: Frames) -> tuple[th.Tensor, None]:
        return outputs.tanh(), None


class SquashedActor(Actor):
    """SAC's policy: the tanh of a Gaussian. Its outputs are the means, then the log-deviations."""

    def __init__(self, plan: Blueprint, **kwargs: Any) -> None:
        super().__init__(plan, 2 * plan.n_actions, **kwargs)

    def best(self, outputs: th.Tensor, frames: Frames) -> th.Tensor:
        return outputs[..., : self.plan.n_actions].tanh()

    def explore(self, outputs: th.Tensor, frames: Frames, level: float) -> th.Tensor:
        return self.draw(outputs, frames)[0]

    def draw(self, outputs: th.Tensor, frames: Frames) -> tuple[th.Tensor, th.Tensor]:
        """Actions that gradients pass through, and minus their log-density."""
        mean, log_std = outputs.chunk(2, -1)
        log_std, noise = log_std.clamp(*_LOG_STD_RANGE), th.randn_like(mean)
        actions = th.addcmul(mean, log_std.exp(), noise).tanh()
        log_slope = (1.0 + 1e-6 - actions.square()).log()
        surprise = 0.5 * noise.square() + LOG_ROOT_TWO_PI + log_std + log_slope
        return actions, (surprise * frames.action_mask).sum(-1)
