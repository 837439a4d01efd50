"""Catches a `train` of a user's own that would update without the masks that it collected with."""

import inspect
from typing import Any

from sb3x.errors import MaskError


class MaskWatch:
    """Stands in for the policy's `evaluate_actions`, from a rollout's end to the next call."""

    def __init__(self, model: Any) -> None:
        self._policy, self._owner = model.policy, type(model).__name__
        self._before = vars(model.policy).get("evaluate_actions")

    @classmethod
    def install(cls, model: Any) -> None:
        vars(model.policy)["evaluate_actions"] = cls(model)

    @classmethod
    def remove(cls, policy: Any) -> None:
        if isinstance(watch := vars(policy).get("evaluate_actions"), cls):
            del vars(policy)["evaluate_actions"]
            if watch._before is not None:
                vars(policy)["evaluate_actions"] = watch._before

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        self.remove(self._policy)
        evaluate = self._policy.evaluate_actions
        given = inspect.signature(evaluate).bind_partial(*args).arguments | kwargs
        if given.get("action_masks") is None:
            raise MaskError(
                f"The env has action masks, but {self._owner}.train() calls evaluate_actions "
                "without them, so it would update another policy than the one that acted. Derive "
                "it from MaskablePPO, and pass action_masks=rollout_data.action_masks."
            )
        return evaluate(*args, **kwargs)
