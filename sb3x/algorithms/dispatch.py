"""Picks the quickest way to run a policy that still gives the policy's own results."""

from typing import Any

from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3.common.distributions import BernoulliDistribution, DiagGaussianDistribution

from sb3x.algorithms.actor_critic import (
    ActorCritic,
    ChoiceActorCritic,
    NormalPartsActorCritic,
    inherits,
)
from sb3x.algorithms.numpy_actor_critic import (
    NumpyChoiceActorCritic,
    NumpyGaussianActorCritic,
    numpy_towers_for,
)
from sb3x.errors import InputError
from sb3x.networks.direct import has_hooks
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


class Dispatcher:
    """`actor_critic_for`, chosen anew only when the policy has changed in more than its weights."""

    def __init__(self) -> None:
        self._outline: list[Any] = []

    def __call__(self, policy: Any) -> ActorCritic:
        if (outline := _outline(policy)) != self._outline:
            self._choice, self._outline = actor_critic_for(policy), outline
        return self._choice

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy starts empty, since the choice reads the original's memory."""
        return Dispatcher, ()


def actor_critic_for(policy: Any) -> ActorCritic:
    if _chooses_like_stock(policy) and (towers := numpy_towers_for(policy)):
        layout = MaskLayout.of(policy.action_space)
        if type(policy.action_dist) is DiagGaussianDistribution:
            return NumpyGaussianActorCritic(policy, towers, torch_actor_critic_for(policy))
        if layout is not None and not isinstance(policy.action_dist, BernoulliDistribution):
            return NumpyChoiceActorCritic(policy, towers, layout)
    return torch_actor_critic_for(policy)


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
    is_stock = inherits(policy, methods, (RecurrentActorCriticPolicy,))
    return is_stock and _has_stock_distribution(policy)


def _outline(policy: Any) -> list[Any]:
    """All that the choice rests on, and that users change in place."""
    outline = [type(policy), *vars(policy), id(policy.action_dist), id(policy.action_space)]
    modules = [policy]
    for module in modules:  # It grows on the way, which is much quicker than `policy.modules()`.
        modules += [child for child in module._modules.values() if child is not None]
        outline += module, has_hooks(module)
        for weights in module._parameters.values():
            if weights is not None:
                is_watched = bool(weights._backward_hooks)
                outline += id(weights), weights.data_ptr(), weights.requires_grad, is_watched
    return outline


def _chooses_like_stock(policy: Any) -> bool:
    return inherits(policy, _ACTION_METHODS) and _has_stock_distribution(policy)


def _has_stock_distribution(policy: Any) -> bool:
    return type(policy.action_dist).__module__.startswith(("stable_baselines3.", "sb3_contrib."))
