"""Catches a `train` of a user's own that would update without the masks that it collected with."""

import inspect
from typing import Any

from sb3x.buffers.replay import Transitions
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


class ReplayMaskWatch:
    """Stands in for a replay buffer's `sample` once, and sees if the batch's masks are read."""

    def __init__(self, model: Any) -> None:
        self._buffer, self._owner = model.replay_buffer, type(model).__name__
        self._is_unread = False
        vars(self._buffer)["sample"] = self

    def __call__(self, *args: Any, **kwargs: Any) -> Transitions:
        del vars(self._buffer)["sample"]
        batch = self._buffer.sample(*args, **kwargs)
        self._is_unread = True

        def read(_batch: Any) -> Any:
            self._is_unread = False
            return batch.next_action_masks

        return type("Transitions", (Transitions,), {"next_action_masks": property(read)})(*batch)

    def end(self) -> None:
        vars(self._buffer).pop("sample", None)
        if self._is_unread:
            raise MaskError(
                f"The env has action masks, but {self._owner}.train() never reads its batch's "
                "next_action_masks, so its targets would count illegal actions."
            )


def is_own_train(model: Any) -> bool:
    """Whether `train` is not sb3x's, which is known to use masks. It may be taken from SB3."""
    return not getattr(model.train, "__globals__", {}).get("__name__", "").startswith("sb3x.")
