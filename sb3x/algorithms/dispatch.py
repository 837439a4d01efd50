"""Picks the quickest way to run a policy that still gives the policy's own results."""

from typing import Any

from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.distributions import BernoulliDistribution, DiagGaussianDistribution
from stable_baselines3.common.policies import ActorCriticPolicy

from sb3x.algorithms.actor_critic import ActorCritic, ChoiceActorCritic
from sb3x.algorithms.numpy_actor_critic import (
    NumpyActorCritic,
    NumpyChoiceActorCritic,
    NumpyGaussianActorCritic,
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
    has_stock_features = _inherits(policy, ("extract_features",))
    if _chooses_like_stock(policy) and has_stock_features and NumpyActorCritic.supports(policy):
        layout = MaskLayout.of(policy.action_space)
        if type(policy.action_dist) is DiagGaussianDistribution:
            return NumpyGaussianActorCritic(policy)
        if layout is not None and not isinstance(policy.action_dist, BernoulliDistribution):
            return NumpyChoiceActorCritic(policy, layout)
    return torch_actor_critic_for(policy)


def torch_actor_critic_for(policy: Any) -> ActorCritic:
    """For a single call, which would not repay the set-up of the numpy path."""
    layout = MaskLayout.of(policy.action_space)
    if layout is not None and _chooses_like_stock(policy):
        return ChoiceActorCritic(policy, layout)
    return ActorCritic(policy)


def _chooses_like_stock(policy: Any) -> bool:
    if not _inherits(policy, _ACTION_METHODS):
        return False
    return type(policy.action_dist).__module__.startswith(("stable_baselines3.", "sb3_contrib."))


def _inherits(policy: Any, methods: tuple[str, ...]) -> bool:
    return vars(policy).keys().isdisjoint(methods) and any(
        all(getattr(type(policy), name, None) is getattr(stock, name) for name in methods)
        for stock in (ActorCriticPolicy, MaskableActorCriticPolicy)
    )
