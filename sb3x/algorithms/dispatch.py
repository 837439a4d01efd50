"""Picks the way to run a policy with masks that still gives the policy's own results."""

from typing import Any

from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3.common.distributions import DiagGaussianDistribution

from sb3x.errors import InputError
from sb3x.fast.gate import is_stock, overridden
from sb3x.networks.actor_critic import ActorCritic, ChoiceActorCritic, NormalPartsActorCritic
from sb3x.wrappers.mask_layout import MaskLayout

# A policy that overrides one of these may choose its actions in a way of its own.
_ACTION_METHODS = (
    "forward",
    "evaluate_actions",
    "get_distribution",
    "_get_action_dist_from_latent",
    "_predict",
    "predict",
)


def torch_actor_critic_for(policy: Any) -> ActorCritic:
    layout = MaskLayout.of(policy.action_space)
    if layout is not None and _chooses_like_stock(policy):
        return ChoiceActorCritic(policy, layout)
    if hasattr(policy, "n_parts"):
        if not (
            _chooses_like_stock(policy) and type(policy.action_dist) is DiagGaussianDistribution
        ):
            raise no_parts(policy)
        return NormalPartsActorCritic(policy)
    return ActorCritic(policy)


def no_parts(policy: Any) -> InputError:
    return InputError(
        f"part_credit needs each part's log-probability, but {type(policy).__name__} with its "
        f"{type(policy.action_dist).__name__} gives only their sum."
    )


def recurs_like_stock(policy: Any) -> bool:
    """Whether `RecurrentActorCritic` gives this recurrent policy's own results."""
    methods = (*_ACTION_METHODS, "_process_sequence", "predict_values")
    return overridden(policy).isdisjoint(methods) and _has_stock_distribution(policy)


def _chooses_like_stock(policy: Any) -> bool:
    is_plain = not isinstance(policy, RecurrentActorCriticPolicy)
    return (
        is_plain
        and overridden(policy).isdisjoint(_ACTION_METHODS)
        and _has_stock_distribution(policy)
    )


def _has_stock_distribution(policy: Any) -> bool:
    distribution = getattr(policy, "action_dist", None)
    is_known = type(distribution).__module__.startswith(("stable_baselines3.", "sb3_contrib."))
    return is_known and is_stock(distribution)
