"""Decides whether an on-policy learner's actions get a `StructuredDistribution`."""

from typing import Any

from stable_baselines3.common.distributions import BernoulliDistribution

from sb3x.algorithms.dispatch import acts_like_stock
from sb3x.algorithms.mask_watch import is_own_train
from sb3x.buffers.rollout import can_hold_masks
from sb3x.errors import notify
from sb3x.networks.structured_policy import StructuredPolicy, can_condition, restructure
from sb3x.vec.adaptation import action_layout_of
from sb3x.wrappers.action_layout import BoxLayout
from sb3x.wrappers.action_structure import ActionStructure
from sb3x.wrappers.dependent_masks import cannot_obey
from sb3x.wrappers.mask_layout import MaskLayout
from sb3x.wrappers.stack import MASK_METHOD


def give_structure(model: Any) -> None:
    """Call it once the policy is built. It leaves that alone if the actions have no structure."""
    policy, is_dependent = model.policy, model.choice_starts is not None
    if model.env is None or isinstance(policy, StructuredPolicy):
        return
    if (layout := MaskLayout.of(model.action_space)) is None:
        structure = _of_mixed_actions(model)
    elif is_dependent:
        if not acts_like_stock(policy):
            raise cannot_obey(f"{type(policy).__name__}, which acts in its own way,")
        is_by_bit = isinstance(policy.action_dist, BernoulliDistribution)
        structure = ActionStructure.of_choices(layout, is_by_bit)
    else:
        return
    if structure is None:
        return
    if is_dependent and not can_condition(policy, structure):
        notify(
            f"With these actions, {type(policy).__name__} obeys the mask of each choice, but does "
            "not see the choices before it. MlpPolicy and MultiInputPolicy do."
        )
        if not structure.is_box:
            return
    restructure(policy, structure, is_dependent)
    model.policy_class = type(policy)


def _of_mixed_actions(model: Any) -> ActionStructure | None:
    """None where the user's code or settings count on a Gaussian over the whole Box."""
    layout = action_layout_of(model.env)
    if not isinstance(layout, BoxLayout) or model.use_sde or model.part_credit:
        return None
    structure = ActionStructure.of_box(layout)
    if not (structure.is_mixed and acts_like_stock(model.policy)):
        return None
    takes_masks = can_hold_masks(model.rollout_buffer_class) and not is_own_train(model)
    return structure if takes_masks or not model.env.has_attr(MASK_METHOD) else None
