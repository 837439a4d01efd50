"""Mixers: from the agents' values `[..., agent]` to the team's `[..., 1]`. The dead count as 0."""

import torch as th
from torch import nn
from torch.nn import functional

from sb3x.networks.team.frames import Blueprint, Frames
from sb3x.networks.team.layers import TeamMlp

_SCALE_BESIDE_SUM = 0.1  # So that the mixer starts close to VDN's.


class SumMixer(nn.Module):
    """VDN's (Sunehag et al. 2017, arXiv:1706.05296)."""

    def forward(self, values: th.Tensor, frames: Frames) -> th.Tensor:
        return (values * frames.alive).sum(-1, keepdim=True)


class MonotonicMixer(nn.Module):
    """QMIX's (Rashid et al. 2018, arXiv:1803.11485): the state sets non-negative weights."""

    def __init__(
        self, plan: Blueprint, size: int, hypernet_size: int, adds_sum: bool = False
    ) -> None:
        super().__init__()
        self.first_weights = TeamMlp(plan.state_size, hypernet_size, plan.n_agents * size)
        self.first_bias = TeamMlp(plan.state_size, size)
        self.second_weights = TeamMlp(plan.state_size, hypernet_size, size)
        self.second_bias = TeamMlp(plan.state_size, size, 1)
        self._adds_sum = adds_sum

    def forward(self, values: th.Tensor, frames: Frames) -> th.Tensor:
        state, values = frames.state.contiguous(), values * frames.alive
        first = self.first_weights(state).abs().unflatten(-1, (values.shape[-1], -1))
        hidden = functional.elu((values[..., None] * first).sum(-2) + self.first_bias(state))
        mixed = (hidden * self.second_weights(state).abs()).sum(-1, keepdim=True)
        if self._adds_sum:
            mixed = values.sum(-1, keepdim=True) + _SCALE_BESIDE_SUM * mixed
        return mixed + self.second_bias(state)


class FreeMixer(nn.Module):
    """Weighted QMIX's unrestricted one (Rashid et al. 2020, arXiv:2006.10800)."""

    def __init__(self, plan: Blueprint, size: int) -> None:
        super().__init__()
        self.joint = TeamMlp(plan.state_size + plan.n_agents, size, size, 1)
        self.bias = TeamMlp(plan.state_size, size, 1)

    def forward(self, values: th.Tensor, frames: Frames) -> th.Tensor:
        values = values * frames.alive
        free = self.joint(th.cat([frames.state, values], -1)) + self.bias(frames.state)
        # It learns what the sum misses. Alone, it can lose track of an agent for good.
        return values.sum(-1, keepdim=True) + free
