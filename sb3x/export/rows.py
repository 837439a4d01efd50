"""What lets the graph of a `SetPolicy` take any number of rows."""

from typing import Any, NamedTuple

import numpy as np
import torch as th
from gymnasium import spaces
from stable_baselines3.common.distributions import BernoulliDistribution

from sb3x.networks.distributions import ILLEGAL_LOGIT
from sb3x.networks.sets.base import SetBase
from sb3x.networks.sets.encoder import Encoded
from sb3x.run.agent import Agent
from sb3x.wrappers.set_layout import by_key


class FreeAxes(NamedTuple):
    """As `TensorSpec.free_axes`."""

    observations: dict[str, dict[int, str]]
    mask: dict[int, str]
    action: dict[int, str]


_FIXED = FreeAxes({}, {}, {})


def free_axes(agent: Agent) -> FreeAxes:
    """None is free where the graph holds a constant for each row."""
    policy, space = agent.model.policy, agent.action_space
    if not isinstance(policy, SetBase) or agent.adaptation.actions is not None:
        return _FIXED
    parts = by_key(policy.observation_space)
    axes = {key: each for key, each in policy.layout.row_axes().items() if key in parts}
    is_box = isinstance(space, spaces.Box)
    is_per_row = policy.actions.points and (is_box or policy.actions.choices_per_row)
    if is_per_row and _has_own_constants(space):
        return _FIXED
    # A one-hot has its length built in, and torch takes a length of 1 for a fixed one.
    kinds = spaces.Box | spaces.MultiBinary
    if not all(isinstance(parts[key], kinds) and parts[key].shape[0] > 1 for key in axes):
        return _FIXED
    mask = {0: "options"} if policy.actions.points else {}
    return FreeAxes(axes, mask, {0: "parts"} if is_per_row else {})


def _has_own_constants(space: Any) -> bool:
    if isinstance(space, spaces.Box):
        return bool(np.ptp(space.low) or np.ptp(space.high))
    return bool(np.any(getattr(space, "start", 0)))


def best_choices(policy: Any, encoded: Encoded, masks: th.Tensor | None) -> th.Tensor:
    """The mode of a `ChoiceHead`, which has the numbers of options built in."""
    chosen, used = [], 0
    for pointer in policy.action_net:
        logits = pointer(encoded, encoded.summary)
        if isinstance(policy.action_dist, BernoulliDistribution):
            logits = th.stack((th.zeros_like(logits), logits), dim=2).flatten(1)
        if masks is not None:
            logits = logits.where(masks.narrow(1, used, logits.shape[1]), ILLEGAL_LOGIT)
        used += logits.shape[1]
        if sizes := list(policy.actions.choices_per_row):
            by_choice = logits.unflatten(1, (-1, sum(sizes))).split(sizes, 2)
            return th.stack([each.argmax(2) for each in by_choice], 2).flatten(1)
        chosen.append(logits.argmax(1))
    return th.stack(chosen, 1)
