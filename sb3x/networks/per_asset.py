"""A portfolio policy that runs one small net on every asset.

What it learns on one asset holds for all, so it needs far less data than an MLP over the whole
observation, which mostly learns its training days by heart.
"""

from typing import Any

import torch as th
from gymnasium import spaces
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import create_mlp
from stable_baselines3.common.type_aliases import Schedule
from torch import nn

from sb3x.errors import InputError
from sb3x.networks.actor_only import renew_optimizer


class AssetTowers(nn.Module):
    """From an observation to the actor's `[batch, asset, width]` and the critic's `[batch, width]`.

    The observation is blocks of one value for each asset, the weights last, and then cash.
    """

    def __init__(
        self, n_assets: int, n_blocks: int, widths: dict[str, list[int]], activation: Any
    ) -> None:
        super().__init__()
        self.n_assets = n_assets
        n_inputs = n_blocks + 1
        self.actor = nn.Sequential(*create_mlp(n_inputs, -1, widths["pi"], activation))
        self.critic = nn.Sequential(*create_mlp(n_inputs, -1, widths["vf"], activation))
        self.latent_dim_pi = [n_inputs, *widths["pi"]][-1]
        self.latent_dim_vf = [n_inputs, *widths["vf"]][-1]

    def forward(self, observation: th.Tensor) -> tuple[th.Tensor, th.Tensor]:
        inputs = self._by_asset(observation)
        return self.actor(inputs), self.critic(inputs).mean(dim=1)

    def forward_actor(self, observation: th.Tensor) -> th.Tensor:
        return self.actor(self._by_asset(observation))

    def forward_critic(self, observation: th.Tensor) -> th.Tensor:
        return self.critic(self._by_asset(observation)).mean(dim=1)

    def _by_asset(self, observation: th.Tensor) -> th.Tensor:
        blocks = observation[:, :-1].unflatten(1, (-1, self.n_assets)).transpose(1, 2)
        cash = observation[:, -1:, None].expand(-1, self.n_assets, 1)
        # A weight is about 1 / assets, which would be lost beside inputs of about 1.
        weights = (blocks[..., -1:] * self.n_assets).asinh()
        return th.cat([blocks[..., :-1], weights, cash], dim=2)


class AssetHead(nn.Module):
    """Outputs for each asset from shared weights, and a bias that is the asset's own.

    Holding (before the assets) and cash (after them) get their output from the mean over assets.
    """

    def __init__(self, width: int, n_assets: int, per_asset: int, before: int, after: int) -> None:
        super().__init__()
        self.shared = nn.Linear(width, per_asset)
        self.own_bias = nn.Parameter(th.zeros(n_assets, per_asset))
        self.overall = nn.Linear(width, 1) if before or after else None
        self.is_overall_first = bool(before)

    def forward(self, latent: th.Tensor) -> th.Tensor:
        outputs = (self.shared(latent) + self.own_bias).flatten(1)
        if self.overall is None:
            return outputs
        overall = self.overall(latent.mean(dim=1))
        return th.cat([overall, outputs] if self.is_overall_first else [outputs, overall], dim=1)


class _PerAsset:
    """Replaces the nets of a stock policy. `net_arch` is the size of the net for one asset."""

    mlp_extractor: Any
    action_net: Any

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if kwargs.get("use_sde"):
            raise InputError("PerAssetPolicy does not support use_sde. Use MlpPolicy.")
        if kwargs.get("net_arch") is None:
            kwargs["net_arch"] = [16]
        kwargs.setdefault("activation_fn", nn.ReLU)
        super().__init__(*args, **kwargs)

    def _build(self: Any, lr_schedule: Schedule) -> None:
        n_assets, *outputs = _action_layout(self.action_space)
        n_blocks, left_over = divmod(self.features_dim - 1, max(n_assets, 1))
        if left_over or not (n_assets and n_blocks):
            raise InputError(_NOT_A_PORTFOLIO)
        widths = self.net_arch
        if not isinstance(widths, dict):
            widths = {"pi": widths, "vf": widths}
        towers = AssetTowers(n_assets, n_blocks, {"pi": [], "vf": [], **widths}, self.activation_fn)
        self.mlp_extractor = towers
        self.action_net = AssetHead(towers.latent_dim_pi, n_assets, *outputs)
        self.value_net = nn.Linear(towers.latent_dim_vf, 1)
        if isinstance(self.action_space, spaces.Box):
            self.log_std = nn.Parameter(th.full(self.action_space.shape, float(self.log_std_init)))
        if self.ortho_init:  # With SB3's gains.
            for net, gain in ((towers, 2**0.5), (self.action_net, 0.01), (self.value_net, 1.0)):
                for module in net.modules():
                    self.init_weights(module, gain)
        renew_optimizer(self, lr_schedule)


class PerAssetPolicy(_PerAsset, ActorCriticPolicy):
    """For PPO, on any of the portfolio envs."""


class MaskablePerAssetPolicy(_PerAsset, MaskableActorCriticPolicy):
    """For MaskablePPO, on the masked portfolio envs."""


_NOT_A_PORTFOLIO = "PerAssetPolicy needs the spaces of a portfolio env. Use MlpPolicy."


def _action_layout(space: spaces.Space[Any]) -> tuple[int, int, int, int]:
    """The number of assets; then how many outputs are each asset's, come before and come after."""
    if isinstance(space, spaces.MultiDiscrete) and (space.nvec == 3).all():
        return len(space.nvec), 3, 0, 0
    if isinstance(space, spaces.Discrete) and space.n % 2:
        return int(space.n) // 2, 2, 1, 0
    if isinstance(space, spaces.Box) and len(space.shape) == 1:
        return space.shape[0] - 1, 1, 0, 1
    raise InputError(_NOT_A_PORTFOLIO)
