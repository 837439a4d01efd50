"""Picks the way to run a policy with masks that still gives the policy's own results."""

from typing import Any

from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3.common.distributions import DiagGaussianDistribution

from sb3x.errors import InputError
from sb3x.fast.gate import is_stock, overridden
from sb3x.networks.actor_critic import (
    ActorCritic,
    ChoiceActorCritic,
    NormalPartsActorCritic,
    head_for,
)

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
    is_known = not isinstance(policy, RecurrentActorCriticPolicy) and acts_like_stock(policy)
    if is_known and (head := head_for(policy)):
        return ChoiceActorCritic(policy, head)
    if not hasattr(policy, "n_parts"):
        return ActorCritic(policy)
    if not (is_known and type(policy.action_dist) is DiagGaussianDistribution):
        raise no_parts(policy)
    return NormalPartsActorCritic(policy)


def no_parts(policy: Any) -> InputError:
    return InputError(
        f"part_credit needs each part's log-probability, but {type(policy).__name__} with its "
        f"{type(policy.action_dist).__name__} gives only their sum."
    )


def acts_like_stock(policy: Any) -> bool:
    """Whether a runner that calls its nets one by one gives this policy's own results."""
    is_recurrent = isinstance(policy, RecurrentActorCriticPolicy)
    more_methods = ("_process_sequence", "predict_values") if is_recurrent else ()
    if overridden(policy) & {*_ACTION_METHODS, *more_methods}:
        return False
    distribution = getattr(policy, "action_dist", None)
    is_known = type(distribution).__module__.startswith(("stable_baselines3.", "sb3_contrib."))
    return is_known and is_stock(distribution)
