"""Critics. An independent one and a centralised one differ in their `view` alone."""

from typing import Literal

import torch as th
from torch import nn

from sb3x.losses.team import masked_mean
from sb3x.networks.team.frames import Blueprint, Frames, others
from sb3x.networks.team.layers import Mlp

CentralView = Literal["state", "observations"]
View = Literal["own", CentralView]
"""What a critic sees beside its own agent's observation: nothing, the state, or everyone's."""

_MANY_ACTIONS = 64  # Of a whole team. With fewer, `others` and one product are quicker.


class Critic(nn.Module):
    """Gives `n_out` values for each agent, from its view and `n_extra` inputs about actions.

    Actions enter after the GRU, so that one pass over the frames serves any actions.
    """

    def __init__(self, plan: Blueprint, view: View, n_extra: int = 0, n_out: int = 1) -> None:
        super().__init__()
        self._view = view
        self._sums_others = plan.style.is_shared and plan.n_agents * plan.n_actions >= _MANY_ACTIONS
        sizes = {"own": 0, "state": plan.state_size, "observations": plan.n_agents * plan.obs_size}
        self.encoder = plan.encoder(sizes[view]) if plan.gru_size else None
        if self.encoder:
            self.head = plan.head(self.encoder.size + n_extra, n_out, is_deep=n_extra > 0)
        else:
            widths = [*plan.net_arch, *plan.head_arch]
            self.head = Mlp(plan.style, plan.obs_size + n_extra, widths, n_out, sizes[view])

    def forward(
        self, frames: Frames, hidden: th.Tensor | None = None
    ) -> tuple[th.Tensor, th.Tensor | None]:
        """Features for `values`, and the GRU's state at each time if there is one."""
        if self.encoder is None:
            return frames.obs, None
        return self.encoder(frames.obs, hidden, self._common(frames))

    def values(
        self,
        features: th.Tensor,
        frames: Frames,
        extra: th.Tensor | None = None,
        actions: th.Tensor | None = None,
    ) -> th.Tensor:
        """Each agent reads its own row of `extra`, and all the other agents' rows of `actions`."""
        parts = [features] if extra is None else [features, extra]
        common = None if self.encoder else self._common(frames)
        if actions is not None and not self._sums_others:
            parts, actions = [*parts, others(actions)], None
        own = th.cat(parts, -1) if len(parts) > 1 else features
        if actions is None:
            return self.head(own, common)
        return self.head.starting_with(self.head.layers[0].with_others, own, common, actions)

    def _common(self, frames: Frames) -> th.Tensor | None:
        if self._view == "own":
            return None
        return frames.state if self._view == "state" else frames.obs.flatten(-2)


class ValueScale(nn.Module):
    """The running mean and spread of returns (Yu et al. 2022). It starts as the identity."""

    _DECAY = 0.99
    sums: th.Tensor

    def __init__(self) -> None:
        super().__init__()
        # Decaying sums of 1, of the mean return, and of the mean square.
        self.register_buffer("sums", th.tensor([1e-9, 0.0, 1e-9], dtype=th.float32))

    def update(self, returns: th.Tensor, weights: th.Tensor) -> None:
        moments = [masked_mean(returns**power, weights) for power in range(3)]
        self.sums.mul_(self._DECAY).add_(th.stack(moments))

    def standardize(self, returns: th.Tensor) -> th.Tensor:
        mean, deviation = self._moments()
        return (returns - mean) / deviation

    def restore(self, values: th.Tensor) -> th.Tensor:
        mean, deviation = self._moments()
        return values * deviation + mean

    def _moments(self) -> tuple[th.Tensor, th.Tensor]:
        mean, mean_square = self.sums[1:] / self.sums[0]
        return mean, (mean_square - mean.square()).clamp(min=1e-2).sqrt()
