"""SB3's actor-critic policies without the critic, for REINFORCE."""

from typing import Any

import torch as th
from stable_baselines3.common import policies
from stable_baselines3.common.type_aliases import Schedule
from torch import nn

from sb3x.errors import InputError, notify


class NoCritic(nn.Module):
    """Stands where SB3 expects a value head. It has no weights, and every value is 0."""

    def __init__(self, n_values: int = 1) -> None:
        super().__init__()
        self.out_features = n_values

    def forward(self, latent: th.Tensor) -> th.Tensor:
        return latent.new_zeros(len(latent), self.out_features)


class ActorPolicy(policies.ActorCriticPolicy):
    """`net_arch` is the actor's alone."""

    value_net: Any

    def _build(self, lr_schedule: Schedule) -> None:
        if not self.share_features_extractor:
            raise InputError("share_features_extractor=False makes no sense without a critic.")
        widths = self.net_arch if isinstance(self.net_arch, dict) else {"pi": self.net_arch}
        if widths.get("vf") not in (None, [], widths.get("pi")):
            notify(f"There is no critic, so the vf of net_arch, {widths['vf']}, goes unused.")
        self.net_arch = {"pi": widths.get("pi", []), "vf": []}
        super()._build(lr_schedule)
        self.value_net = NoCritic()
        renew_optimizer(self, lr_schedule)


class ActorCnnPolicy(ActorPolicy, policies.ActorCriticCnnPolicy):
    pass


class MultiInputActorPolicy(ActorPolicy, policies.MultiInputActorCriticPolicy):
    pass


def renew_optimizer(policy: Any, lr_schedule: Schedule) -> None:
    """For a policy whose modules were replaced after SB3 made its optimizer."""
    policy.optimizer = policy.optimizer_class(
        policy.parameters(), lr=lr_schedule(1), **policy.optimizer_kwargs
    )
