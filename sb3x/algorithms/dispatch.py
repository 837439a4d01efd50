"""Picks the quickest way to run a policy that still gives the policy's own results."""

from typing import Any

from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3.common.distributions import BernoulliDistribution, DiagGaussianDistribution

from sb3x.algorithms.actor_critic import ActorCritic, ChoiceActorCritic, inherits
from sb3x.algorithms.numpy_actor_critic import (
    NumpyChoiceActorCritic,
    NumpyGaussianActorCritic,
    numpy_towers_for,
)
from sb3x.wrappers.layout import MaskLayout

# A policy that overrides one of these may choose its actions in a way of its own.
_ACTION_METHODS = (
    "forward",
    "evaluate_actions",
    "get_distribution",
    "_get_action_dist_from_latent",
    "_predict",
    "predict",
)


def actor_critic_for(policy: Any) -> ActorCritic:
    """For a rollout or an update. Choose anew for each, since users change policies in place."""
    if _chooses_like_stock(policy) and (towers := numpy_towers_for(policy)):
        layout = MaskLayout.of(policy.action_space)
        if type(policy.action_dist) is DiagGaussianDistribution:
            return NumpyGaussianActorCritic(policy, towers)
        if layout is not None and not isinstance(policy.action_dist, BernoulliDistribution):
            return NumpyChoiceActorCritic(policy, towers, layout)
    return torch_actor_critic_for(policy)


def torch_actor_critic_for(policy: Any) -> ActorCritic:
    """For a single call, which would not repay the set-up of the numpy path."""
    layout = MaskLayout.of(policy.action_space)
    if layout is not None and _chooses_like_stock(policy):
        return ChoiceActorCritic(policy, layout)
    return ActorCritic(policy)


def recurs_like_stock(policy: Any) -> bool:
    """Whether `RecurrentActorCritic` gives this recurrent policy's own results."""
    methods = (*_ACTION_METHODS, "_process_sequence", "predict_values")
    is_stock = inherits(policy, methods, (RecurrentActorCriticPolicy,))
    return is_stock and _has_stock_distribution(policy)


def _chooses_like_stock(policy: Any) -> bool:
    return inherits(policy, _ACTION_METHODS) and _has_stock_distribution(policy)


def _has_stock_distribution(policy: Any) -> bool:
    return type(policy.action_dist).__module__.startswith(("stable_baselines3.", "sb3_contrib."))
