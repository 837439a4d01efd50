"""`SetPolicy` for the on-policy learners."""

from typing import Any

import torch as th
from gymnasium import spaces
from sb3_contrib.common.maskable.distributions import make_masked_proba_distribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.distributions import BernoulliDistribution, make_proba_distribution
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import create_mlp
from stable_baselines3.common.type_aliases import Schedule
from torch import nn

from sb3x.errors import InputError
from sb3x.networks.actor_only import ActorPolicy, NoCritic, renew_optimizer
from sb3x.networks.sets.base import SetBase
from sb3x.networks.sets.encoder import Encoded
from sb3x.networks.sets.pointer import ABSENT, Pointer, Pointers
from sb3x.wrappers.set_actions import Target


class _Unchanged(nn.Module):
    """Stands where SB3 has its `mlp_extractor`, since the heads take the rows as they are."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.latent_dim_pi = self.latent_dim_vf = width

    def forward(self, encoded: Encoded) -> tuple[Encoded, Encoded]:
        return encoded, encoded

    def forward_actor(self, encoded: Encoded) -> Encoded:
        return encoded

    forward_critic = forward_actor


class _OnSummary(nn.Sequential):
    def forward(self, encoded: Encoded) -> th.Tensor:
        return super().forward(encoded.summary)


class _NoCritic(NoCritic):
    def forward(self, latent: Any) -> th.Tensor:
        return super().forward(latent.summary)


class SetActorCritic(SetBase):
    mlp_extractor: Any
    action_net: Any
    value_net: Any

    @property
    def _summary_width(self: Any) -> int:
        """As the heads get it."""
        return self.features_dim

    def _build(self: Any, lr_schedule: Schedule) -> None:
        self.mlp_extractor = _Unchanged(self._summary_width)
        self.action_net = Pointers(self._pointer(*each) for each in self._outputs())
        self.value_net = self._critic()
        if isinstance(self.action_space, spaces.Box):  # One for all, so that it fits any rows.
            self.log_std = nn.Parameter(th.full((1,), float(self.log_std_init)))
        renew_optimizer(self, lr_schedule)

    def _critic(self: Any) -> nn.Module:
        widths = self.net_arch.get("vf", []) if isinstance(self.net_arch, dict) else None
        widths = [self.features_dim] if widths is None else widths
        return _OnSummary(*create_mlp(self._summary_width, 1, widths, self.activation_fn))

    def _outputs(self: Any) -> list[tuple[Target, list[float]]]:
        """Each target, with an absent row's outputs: it is never picked, and its own part is 0."""
        targets, choices = self.actions.targets, self.actions.choices_per_row
        if isinstance(self.action_dist, BernoulliDistribution):  # It has one logit for each bit.
            bits = Target(targets[0].rows, len(choices), targets[0].extra // 2)
            return [(bits, [ABSENT] * len(choices))]
        if choices:
            return [(targets[0], [ABSENT * option for size in choices for option in range(size)])]
        value = 0.0 if isinstance(self.action_space, spaces.Box) else ABSENT
        return [(target, [value] * target.per_row) for target in targets]

    def _pointer(self: Any, target: Target, absent: list[float]) -> Pointer:
        widths = self.features_extractor.row_widths, self._summary_width, self._pointer_width
        return Pointer(target, *widths, self.activation_fn, absent)

    def split_critic(self: Any) -> int:
        """For `part_credit`: each row's part gets its value from that row. Returns the parts."""
        target, is_box = self.actions.targets[0], isinstance(self.action_space, spaces.Box)
        if not (is_box or self.actions.choices_per_row):
            raise InputError(
                "With SetPolicy, part_credit needs an action with a part for each row."
            )
        values = target if is_box else Target(target.rows, len(self.actions.choices_per_row))
        n_parts = values.size(self.layout.sizes(self.observation_space))
        if isinstance(self.value_net, NoCritic):
            self.value_net = _NoCritic(n_parts)
        else:
            pointer = self._pointer(values, [0.0] * values.per_row)
            self.value_net = Pointers([pointer]).to(self.device)
            renew_optimizer(self, lambda _: self.optimizer.defaults["lr"])
        return n_parts

    def for_space(self, observation_space: spaces.Space[Any]) -> Any:
        view = super().for_space(observation_space)
        is_maskable = isinstance(self, MaskableActorCriticPolicy)
        make = make_masked_proba_distribution if is_maskable else make_proba_distribution
        view.action_dist = make(view.action_space)
        return view


class SetPolicy(SetActorCritic, ActorCriticPolicy):
    __doc__ = f"For PPO, PPG and A2C, on a table with a row for each item.\n\n    {SetBase.__doc__}"


class MaskableSetPolicy(SetActorCritic, MaskableActorCriticPolicy):
    """`SetPolicy` for MaskablePPO."""


class ActorSetPolicy(SetActorCritic, ActorPolicy):
    """`SetPolicy` for PG, which has no critic."""

    def _critic(self) -> nn.Module:
        return _NoCritic()
