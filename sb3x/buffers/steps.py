"""Steps that outlive their rollout, as named arrays of equal length."""

from typing import Any, NamedTuple

import numpy as np
import torch as th
from stable_baselines3.common.buffers import RolloutBuffer

Columns = dict[Any, np.ndarray]
"""Under the names of `Steps`. A part of a Dict observation is under `("observations", key)`."""


class Steps(NamedTuple):
    """A batch of tensors under SB3's names. What a learner did not keep is None."""

    observations: Any
    actions: Any = None
    old_values: Any = None
    old_log_prob: Any = None
    advantages: Any = None
    returns: Any = None
    action_masks: Any = None
    sequences: Any = None
    """How the rows join up in time, for a recurrent policy."""

    @classmethod
    def of(cls, columns: Columns, rows: Any, device: th.device) -> "Steps":
        fields: dict[str, Any] = {}
        for name, column in columns.items():
            tensor = th.as_tensor(column[rows], device=device)
            if isinstance(name, tuple):
                fields.setdefault(name[0], {})[name[1]] = tensor
            else:
                fields[name] = tensor
        fields["actions"] = fields["actions"].float() if "actions" in fields else None
        return cls(**fields)


def policy_inputs(rollout: RolloutBuffer) -> Columns:
    """A rollout's observations, and its masks if it has any. They are not copied."""
    observations, masks = rollout.observations, getattr(rollout, "action_masks", None)
    columns: Columns = {} if masks is None else {"action_masks": masks}
    if isinstance(observations, dict):
        return columns | {("observations", key): part for key, part in observations.items()}
    return columns | {"observations": observations}
