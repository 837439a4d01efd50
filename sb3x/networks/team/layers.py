"""Layers that serve all agents in one product, with shared weights or with each agent's own."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch as th
from torch import nn
from torch.nn import functional

from sb3x.fast.gate import call_as, is_plain
from sb3x.fast.unrolling import unroll
from sb3x.networks.q_layers import mlp


@dataclass(frozen=True)
class Style:
    """What all layers of a team's networks have in common."""

    n_agents: int
    is_shared: bool = True
    activation: type[nn.Module] = nn.ReLU
    layer_norm: bool = False
    orthogonal: bool = False
    agent_ids: bool = False
    shares_common: bool = False
    """Whether agents with weights of their own still share those on a common input."""


class AgentLinear(nn.Module):
    """From `[..., agent, n_in]` to `[..., agent, n_out]`.

    `common` is further input that is equal for all agents. It has no agent axis, so shared weights
    multiply it only once. With `knows_agent`, each agent has its own bias, which is what a one-hot
    id among the inputs amounts to.
    """

    def __init__(
        self,
        style: Style,
        n_in: int,
        n_out: int,
        n_common: int = 0,
        gain: float = math.sqrt(2),
        knows_agent: bool = False,
    ) -> None:
        super().__init__()
        self._is_shared = style.is_shared
        copies = () if style.is_shared else (style.n_agents,)
        bound = 1 / math.sqrt(n_in + n_common)
        weight = th.empty(*copies, n_out, n_in + n_common).uniform_(-bound, bound)
        bias = th.empty(*((style.n_agents,) if knows_agent else copies), n_out)
        if style.orthogonal:
            for matrix in weight.view(-1, n_out, n_in + n_common):
                nn.init.orthogonal_(matrix, gain)
        self.weight = nn.Parameter(weight[..., :n_in].clone())
        common = weight[0] if copies and style.shares_common else weight
        self.common = nn.Parameter(common[..., n_in:].clone()) if n_common else None
        self.bias = nn.Parameter(bias.zero_() if style.orthogonal else bias.uniform_(-bound, bound))

    def forward(self, own: th.Tensor, common: th.Tensor | None = None) -> th.Tensor:
        if self._is_shared:
            return self._product(own, common)
        return _by_step(self._product(_by_agent(own), common), own)

    def product(self, own: th.Tensor, common: th.Tensor | None) -> th.Tensor:
        """Calling it, but for separate weights this takes and gives `[agent, rows, size]`."""
        if is_plain(self, AgentLinear):
            return self._product(own, common)
        if self._is_shared:
            return self(own, common).clone()  # What follows works in place.
        return self(own.transpose(0, 1), common).transpose(0, 1).clone()

    def _product(self, own: th.Tensor, common: th.Tensor | None) -> th.Tensor:
        if self._is_shared:
            # On a slice in time, torch would take one tiny product for each row.
            return (own.contiguous() @ self.weight.T).add_(self._shared_bias(common))
        bias = self.bias.unsqueeze(1)
        if common is not None and self.common is not None and self.common.ndim == 2:
            bias = bias + common.flatten(0, -2) @ self.common.T
        elif common is not None and self.common is not None:
            for_each = common.flatten(0, -2).expand(len(bias), -1, -1)
            bias = th.baddbmm(bias, for_each, self.common.mT)
        return th.baddbmm(bias, own, self.weight.mT)

    def with_others(self, own: th.Tensor, common: th.Tensor | None, each: th.Tensor) -> th.Tensor:
        """Shared weights on `own` joined to `others(each)`, in time linear in the agents."""
        of_own, of_each = self.weight.tensor_split([own.shape[-1]], -1)
        shares = th.einsum("...an,oan->...ao", each, of_each.unflatten(-1, each.shape[-2:]))
        of_others = shares.sum(-2, keepdim=True) - shares
        return (own.contiguous() @ of_own.T).add_(of_others).add_(self._shared_bias(common))

    def on_pairs(self, each: th.Tensor, first: th.Tensor, second: th.Tensor) -> th.Tensor:
        """Shared weights on pairs of agents' values, joined. Each agent's are multiplied once."""
        as_first, as_second = (each.contiguous() @ half.T for half in self.weight.chunk(2, -1))
        pairs = (as_first + self.bias).index_select(-2, first)
        return pairs.add_(as_second.index_select(-2, second))

    def _shared_bias(self, common: th.Tensor | None) -> th.Tensor:
        if common is None or self.common is None:
            return self.bias
        return self.bias + (common.contiguous() @ self.common.T).unsqueeze(-2)


def _by_agent(values: th.Tensor) -> th.Tensor:
    return values.flatten(0, -3).transpose(0, 1)


def _by_step(rows: th.Tensor, like: th.Tensor) -> th.Tensor:
    return rows.transpose(0, 1).view(*like.shape[:-1], -1)


class Mlp(nn.Module):
    """Hidden layers, and then a plain linear one if there is an `n_out`."""

    def __init__(
        self,
        style: Style,
        n_in: int,
        widths: Sequence[int],
        n_out: int | None = None,
        n_common: int = 0,
        gain: float = 1.0,
    ) -> None:
        super().__init__()
        self.n_hidden, self.layer_norm = len(widths), style.layer_norm
        kind = style.activation
        self.activation = kind(inplace=True) if kind in (nn.ReLU, nn.LeakyReLU) else kind()
        self._is_shared = style.is_shared
        self.layers: Any = nn.ModuleList()
        self.size = n_in
        for index, width in enumerate([*widths, n_out] if n_out else widths):
            is_first = index == 0
            layer = AgentLinear(
                style,
                self.size,
                width,
                n_common if is_first else 0,
                math.sqrt(2) if index < len(widths) else gain,
                knows_agent=is_first and style.agent_ids,
            )
            self.layers.append(layer)
            self.size = width

    def forward(self, own: th.Tensor, common: th.Tensor | None = None) -> th.Tensor:
        if not self.layers:
            return own
        if self._is_shared:
            return self._finish(self.layers[0].product(own, common))
        return _by_step(self._finish(self.layers[0].product(_by_agent(own), common)), own)

    def starting_with(self, method: Callable[..., th.Tensor], *inputs: Any) -> th.Tensor:
        """The output, with one of the first layer's other methods in place of its `forward`."""
        first = self.layers[0]
        return call_as(self, lambda *x: self._finish(call_as(first, method, *x)), *inputs)

    def _finish(self, values: th.Tensor) -> th.Tensor:
        """The output, from the first layer's product."""
        for index, layer in enumerate(self.layers):
            if index:
                values = layer.product(values, None)
            if index < self.n_hidden:
                values = self.activation(values)
                if self.layer_norm:  # The next layer can do the scaling and shifting.
                    values = functional.layer_norm(values, values.shape[-1:])
        return values


class Gru(nn.Module):
    """torch's GRU (Cho et al. 2014), which cannot give each agent its own weights."""

    def __init__(self, style: Style, n_in: int, size: int) -> None:
        super().__init__()
        self.size, self._is_shared = size, style.is_shared
        self.of_input = AgentLinear(style, n_in, 3 * size, gain=1.0)
        self.of_hidden = AgentLinear(style, size, 3 * size, gain=1.0)

    def forward(self, inputs: th.Tensor, hidden: th.Tensor | None) -> th.Tensor:
        """The hidden state after each time step. `hidden` is the one before, or None for zeros."""
        n_sequences, n_steps, n_agents, _ = inputs.shape
        given = self.of_input(inputs.transpose(0, 1))
        if hidden is None:
            hidden = inputs.new_zeros(n_sequences, n_agents, self.size)
        if not is_plain(self.of_hidden, AgentLinear):
            return self._step_by_step(given, hidden)
        recall = self.of_hidden.weight, self.of_hidden.bias
        if self._is_shared:
            states = unroll(given.flatten(1, 2), hidden.flatten(0, 1), *recall)
            return states.view(n_steps, -1, n_agents, self.size).transpose(0, 1)
        return unroll(given.transpose(1, 2), hidden.transpose(0, 1), *recall).permute(2, 0, 1, 3)

    def _step_by_step(self, given: th.Tensor, state: th.Tensor) -> th.Tensor:
        """`unroll` by autograd, calling the layer."""
        states, parts = [], [2 * self.size, self.size]
        for step in given:
            gates, candidate = step.split(parts, -1)
            recalled_gates, recalled = self.of_hidden(state).split(parts, -1)
            reset, keep = (gates + recalled_gates).sigmoid().chunk(2, -1)
            states.append(state := th.lerp((candidate + reset * recalled).tanh(), state, keep))
        return th.stack(states, 1)


class Encoder(nn.Module):
    """An agent's features: hidden layers, and then a GRU if there is a `gru_size`."""

    def __init__(
        self,
        style: Style,
        n_in: int,
        widths: Sequence[int],
        gru_size: int | None,
        n_common: int = 0,
    ) -> None:
        super().__init__()
        if gru_size and not widths:  # The agent's id and the common input enter here.
            widths = [gru_size]
        self.mlp = Mlp(style, n_in, widths, n_common=n_common)
        self.gru = Gru(style, self.mlp.size, gru_size) if gru_size else None
        self.size = gru_size or self.mlp.size

    def forward(
        self, own: th.Tensor, hidden: th.Tensor | None, common: th.Tensor | None = None
    ) -> tuple[th.Tensor, th.Tensor | None]:
        """The features, and the GRU's state at each time if there is one."""
        features = self.mlp(own, common)
        if self.gru is None:
            return features, None
        states = self.gru(features, hidden)
        return states, states


class TeamMlp(nn.Sequential):
    """A ReLU network for the team as a whole. The last width is its output's."""

    def __init__(self, n_in: int, *widths: int) -> None:
        super().__init__(*mlp([n_in, *widths], nn.Linear, partial(nn.ReLU, inplace=True)))

    def forward(self, inputs: th.Tensor) -> th.Tensor:
        # With more axes, a layer gives a view, whose change in place costs autograd two copies.
        return super().forward(inputs.flatten(0, -2)).unflatten(0, inputs.shape[:-1])
