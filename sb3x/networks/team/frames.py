"""What a team sees, and the sizes of its networks."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import torch as th

from sb3x.networks.team.layers import Encoder, Mlp, Style


class Frames(NamedTuple):
    """Each is `[batch, time, ...]`. A dead agent's `obs` is zero."""

    obs: th.Tensor
    action_mask: th.Tensor
    alive: th.Tensor
    state: th.Tensor
    """Empty when only the actors are to read it."""

    @classmethod
    def of_step(cls, obs: th.Tensor, action_mask: th.Tensor, alive: th.Tensor) -> Self:
        """One time step, without the state, which no actor may read."""
        # VecNormalize shifts and scales flags too, but leaves only the true ones above 0.
        is_alive = alive[:, None] > 0
        seen = th.where(is_alive[..., None], obs[:, None], 0.0)
        return cls(seen, action_mask[:, None] > 0, is_alive, obs[:, :1, :0])

    def at(self, *index: slice | th.Tensor) -> Self:
        return type(self)(*(part[index] for part in self))

    def during(self, start: int | None, stop: int | None = None) -> Self:
        return self.at(slice(None), slice(start, stop))


@dataclass(frozen=True)
class Blueprint:
    """How to build the actors, or the critics, of one team."""

    style: Style
    obs_size: int
    state_size: int
    n_actions: int
    """Choices, or continuous dimensions, of the agent that has most."""
    net_arch: list[int]
    gru_size: int | None
    head_arch: list[int]

    @property
    def n_agents(self) -> int:
        return self.style.n_agents

    def encoder(self, n_common: int = 0) -> Encoder:
        return Encoder(self.style, self.obs_size, self.net_arch, self.gru_size, n_common)

    def head(self, n_in: int, n_out: int, gain: float = 1.0, is_deep: bool = False) -> Mlp:
        """What follows the encoder. `is_deep` insists on a hidden layer, for inputs to interact."""
        is_first_layer = not (self.net_arch or self.gru_size)
        style = replace(self.style, agent_ids=self.style.agent_ids and is_first_layer)
        widths = self.head_arch or ([max([64, *self.net_arch])] if is_deep else [])
        return Mlp(style, n_in, widths, n_out, gain=gain)


def others(values: th.Tensor) -> th.Tensor:
    """`[..., agent, n]` to `[..., agent, agents * n]`: everyone's, with zeros for one's own."""
    is_other = 1 - th.eye(values.shape[-2], device=values.device)
    return (values.unsqueeze(-3) * is_other[..., None]).flatten(-2)


def mean_of_others(values: th.Tensor, alive: th.Tensor) -> th.Tensor:
    """For each agent, the mean over the other living ones. Zero if there are none."""
    weights = alive[..., None].float()
    own = values * weights
    count = weights.sum(-2, keepdim=True) - weights
    return (own.sum(-2, keepdim=True) - own) / count.clamp(min=1)


def one_hot(actions: th.Tensor, n_actions: int) -> th.Tensor:
    return (actions[..., None] == th.arange(n_actions, device=actions.device)).float()


def picked(values: th.Tensor, actions: th.Tensor) -> th.Tensor:
    return values.gather(-1, actions[..., None]).squeeze(-1)
