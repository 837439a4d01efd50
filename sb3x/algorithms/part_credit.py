"""Credit for each part of an action, from an env that says what each part earned.

A part's reward is the env's, less what the other parts earned: a difference reward (Wolpert and
Tumer 2001). It loses the others' noise, and keeps whatever belongs to none, such as a wrapper's
bonus. Each part then has its own value, advantage and ratio, as the agents of IPPO have.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from torch import nn

from sb3x.errors import InputError
from sb3x.networks.actor_only import NoCritic, renew_optimizer
from sb3x.wrappers.stack import PARTS_KEY


def split_critic(model: OnPolicyAlgorithm) -> None:
    """Give the policy a value for each part, and `n_parts`, by which its runners know."""
    policy: Any = model.policy
    if hasattr(policy, "split_critic"):
        policy.n_parts = policy.split_critic()
        return
    if isinstance(model.action_space, spaces.Discrete):
        raise InputError(
            f"part_credit needs an action of several parts, but {model.action_space} is one choice."
        )
    policy.n_parts = n_parts = int(np.prod(model.action_space.shape or ()))
    if type(policy.value_net) is NoCritic:
        policy.value_net = NoCritic(n_parts)
    elif type(policy.value_net) is nn.Linear:
        policy.value_net = nn.Linear(policy.value_net.in_features, n_parts, device=model.device)
        if policy.ortho_init:
            policy.init_weights(policy.value_net)
        renew_optimizer(policy, model.lr_schedule)
    else:
        raise InputError(f"part_credit needs a linear value_net, not {policy.value_net}.")


def part_rewards(
    model: OnPolicyAlgorithm, rewards: np.ndarray, infos: Sequence[dict[str, Any]]
) -> np.ndarray:
    """`[env, part]`, on the scale of `rewards`."""
    parts = _read_parts(infos, getattr(model.policy, "n_parts", 0))
    others = parts.sum(axis=1, keepdims=True) - parts
    normalizer = model.get_vec_normalize_env()
    if normalizer is None or not normalizer.norm_reward:
        return rewards[:, None] - others
    # Scaling clips, so it is done after the subtraction. `rewards` may have been changed since.
    raw = normalizer.old_reward[:, None]
    changes = rewards[:, None] - normalizer.normalize_reward(raw)
    return normalizer.normalize_reward(raw - others) + changes


def _read_parts(infos: Sequence[dict[str, Any]], n_parts: int) -> np.ndarray:
    try:
        parts = np.array([info[PARTS_KEY] for info in infos], np.float32)
        parts = parts.reshape(len(infos), n_parts)
    except (KeyError, TypeError, ValueError):
        shapes = {np.shape(info[PARTS_KEY]) if PARTS_KEY in info else "none" for info in infos}
        raise InputError(
            f"part_credit needs info[{PARTS_KEY!r}] at every step, with a number for each of the "
            f"action's {n_parts} parts. The env gave {' and '.join(sorted(map(str, shapes)))}. "
            "A portfolio env gives them with reward_parts=true."
        ) from None
    if not np.isfinite(parts).all():
        raise FloatingPointError(f"The env gave NaN or an infinity in info[{PARTS_KEY!r}].")
    return parts
