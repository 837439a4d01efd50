"""Layers that serve all agents in one product, with shared weights or with each agent's own."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch as th
from torch import nn
from torch.nn import functional


@dataclass(frozen=True)
class Style:
    """What all layers of a team's networks have in common."""

    n_agents: int
    is_shared: bool = True
    activation: type[nn.Module] = nn.ReLU
    layer_norm: bool = False
    orthogonal: bool = False
    agent_ids: bool = False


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
        self.common = nn.Parameter(weight[..., n_in:].clone()) if n_common else None
        self.bias = nn.Parameter(bias.zero_() if style.orthogonal else bias.uniform_(-bound, bound))

    def forward(self, own: th.Tensor, common: th.Tensor | None = None) -> th.Tensor:
        if self._is_shared:
            return self.product(own, common)
        return _by_step(self.product(_by_agent(own), common), own)

    def product(self, own: th.Tensor, common: th.Tensor | None) -> th.Tensor:
        """`forward`, but for separate weights it takes and gives `[agent, rows, size]`."""
        bias: th.Tensor = self.bias
        if self._is_shared:
            if common is not None and self.common is not None:
                bias = bias + (common.contiguous() @ self.common.T).unsqueeze(-2)
            # On a slice in time, torch would take one tiny product for each row.
            return (own.contiguous() @ self.weight.T).add_(bias)
        bias = bias.unsqueeze(1)
        if common is not None and self.common is not None:
            for_each = common.flatten(0, -2).expand(len(bias), -1, -1)
            bias = th.baddbmm(bias, for_each, self.common.mT)
        return th.baddbmm(bias, own, self.weight.mT)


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
        self._n_hidden, self._layer_norm = len(widths), style.layer_norm
        is_relu = style.activation is nn.ReLU
        self.activation = nn.ReLU(inplace=True) if is_relu else style.activation()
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
        values = own if self._is_shared else _by_agent(own)
        for index, layer in enumerate(self.layers):
            values, common = layer.product(values, common), None
            if index < self._n_hidden:
                values = self.activation(values)
                if self._layer_norm:  # The next layer can do the scaling and shifting.
                    values = functional.layer_norm(values, values.shape[-1:])
        return values if self._is_shared else _by_step(values, own)


class Gru(nn.Module):
    """torch's GRU (Cho et al. 2014), which cannot give each agent its own weights."""

    def __init__(self, style: Style, n_in: int, size: int) -> None:
        super().__init__()
        self.size = size
        self.of_input = AgentLinear(style, n_in, 3 * size, gain=1.0)
        self.of_hidden = AgentLinear(style, size, 3 * size, gain=1.0)

    def forward(self, inputs: th.Tensor, hidden: th.Tensor | None) -> th.Tensor:
        """The hidden state after each time step. `hidden` is the one before, or None for zeros."""
        parts = [2 * self.size, self.size]
        gates, candidates = (part.unbind(1) for part in self.of_input(inputs).split(parts, -1))
        state = th.zeros_like(candidates[0]) if hidden is None else hidden
        states = []
        for gate, candidate in zip(gates, candidates, strict=True):
            recalled_gate, recalled = self.of_hidden(state).split(parts, -1)
            reset, keep = (gate + recalled_gate).sigmoid().chunk(2, -1)
            state = th.lerp(th.addcmul(candidate, reset, recalled).tanh(), state, keep)
            states.append(state)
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


def team_mlp(n_in: int, *widths: int) -> nn.Sequential:
    """A ReLU network for the team as a whole. The last width is its output's."""
    layers: list[nn.Module] = []
    for width in widths:
        layers += [nn.Linear(n_in, width), nn.ReLU(inplace=True)]
        n_in = width
    return nn.Sequential(*layers[:-1])
