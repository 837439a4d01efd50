"""Gives any of SB3's actor-critic policies a `StructuredDistribution`."""

from functools import cache
from typing import Any

import numpy as np
import torch as th
from torch import nn

from sb3x.errors import InputError
from sb3x.networks.conditioning import Conditioning
from sb3x.networks.distributions import NAN_POLICY
from sb3x.networks.sets.base import SetBase
from sb3x.networks.sets.conditioning import RowConditioning
from sb3x.networks.structured import Columns, StructuredDistribution
from sb3x.wrappers.action_structure import ActionStructure

MARK = "is_structured"
"""The key by which a policy's `state_dict` says what its outputs mean."""


class StructuredPolicy:
    """Mixed into a policy's class. A zip holds that class, so it loads with no env, even in SB3."""

    plain_class: type
    structure: ActionStructure
    is_dependent: bool

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._add_structure()

    def __reduce_ex__(self, _protocol: Any) -> Any:
        """pickle could not find the class by its name."""
        return _blank, (self.plain_class, self.structure, self.is_dependent), self.__getstate__()

    def _add_structure(self: Any) -> None:
        device = self.device
        self.register_buffer(MARK, th.ones((), device=device))
        self.columns, self.conditioning = Columns(self.structure).to(device), None
        if self.is_dependent and (net := conditioning_for(self, self.structure)) is not None:
            self.conditioning = net.to(device)
            self.optimizer.param_groups[0]["params"].extend(net.parameters())

    def _get_action_dist_from_latent(self: Any, latent_pi: Any) -> StructuredDistribution:
        if self.conditioning is None:
            outputs = self.action_net(latent_pi)
        else:
            outputs = self.conditioning(latent_pi, self.action_net, self.columns)
        log_std = self.log_std.expand(self.action_space.shape) if self.structure.is_box else None
        return StructuredDistribution(self.columns, outputs, log_std)

    def for_space(self: Any, observation_space: Any) -> Any:
        """A `SetPolicy`'s."""
        view = super().for_space(observation_space)  # type: ignore[misc]
        if self.structure.is_box and view.action_space != self.action_space:
            raise InputError("A SetPolicy with mixed actions keeps the rows that it trained on.")
        return view


class StructuredHead:
    """`ChoiceHead`'s methods, for such a policy."""

    def __init__(self, policy: Any) -> None:
        self._policy, self._action_shape = policy, (-1, *policy.action_space.shape)

    def __call__(self, latent: Any, masks: Any) -> StructuredDistribution:
        return self._policy._get_action_dist_from_latent(latent).apply_masking(masks)

    def sample(self, latent: Any, masks: Any, rng: Any = None) -> tuple[th.Tensor, th.Tensor]:
        distribution = self(latent, masks)
        actions = distribution.sample(rng)
        return actions.reshape(self._action_shape), self._log_prob(distribution, actions)

    def evaluate(self, latent: Any, batch: Any) -> tuple[th.Tensor, th.Tensor]:
        distribution = self(latent, getattr(batch, "action_masks", None))
        return self._log_prob(distribution, batch.actions), distribution.entropy()

    def choose(self, latent: Any, masks: Any, deterministic: bool) -> np.ndarray:
        distribution = self(latent, masks)
        actions = distribution.get_actions(deterministic)
        stages = distribution.path(actions).choices
        if any(each.isnan().any() for each in (actions, *(c.log_probs for c, _ in stages))):
            raise FloatingPointError(NAN_POLICY)
        return actions.cpu().numpy().reshape(self._action_shape)

    def _log_prob(self, distribution: StructuredDistribution, actions: th.Tensor) -> th.Tensor:
        if not hasattr(self._policy, "n_parts"):
            return distribution.log_prob(actions)
        stages = distribution.path(actions).choices
        return th.cat([choices.part_log_probs(options, None) for choices, options in stages], 1)


def restructure(policy: Any, structure: ActionStructure, is_dependent: bool) -> None:
    """Change a new policy in place."""
    policy.__class__ = _structured_class(policy.__class__, structure, is_dependent)
    policy._add_structure()


def can_condition(policy: Any, structure: ActionStructure) -> bool:
    """Whether it has a place for the earlier choices to enter."""
    if isinstance(policy, SetBase):
        return not structure.is_box and len(policy.actions.targets) == len(structure.sizes)
    return isinstance(policy.action_net, nn.Linear)


def conditioning_for(policy: Any, structure: ActionStructure) -> nn.Module | None:
    has_later_parts = len(structure.sizes) > 1 or structure.number_columns
    if not (has_later_parts and can_condition(policy, structure)):
        return None
    if isinstance(policy, SetBase):
        widths = policy.features_extractor.row_widths  # type: ignore[attr-defined]
        n_context = policy.mlp_extractor.latent_dim_pi  # type: ignore[attr-defined]
        return RowConditioning(policy.actions.targets, widths, n_context)
    return Conditioning(policy.action_net.in_features, structure)


@cache
def _structured_class(plain: Any, structure: ActionStructure, is_dependent: bool) -> type:
    members = {"plain_class": plain, "structure": structure, "is_dependent": is_dependent}
    name = f"Structured{plain.__name__}"
    return type(plain)(name, (StructuredPolicy, plain), members | {"__module__": __name__})


def _blank(*arguments: Any) -> Any:
    return object.__new__(_structured_class(*arguments))
