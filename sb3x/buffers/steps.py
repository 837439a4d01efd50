"""A rollout's steps as named arrays of equal length, and as batches of tensors."""

from typing import Any, NamedTuple

import numpy as np
import torch as th
from stable_baselines3.common.buffers import RolloutBuffer

Columns = dict[Any, np.ndarray]
"""Under the names of `Steps`. A part of a Dict observation is under `("observations", key)`."""

_TARGETS = ("old_values", "old_log_prob", "advantages", "returns")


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
    def of(cls, columns: Columns, device: th.device, rows: Any = slice(None)) -> "Steps":
        fields: dict[str, Any] = {}
        for name, column in columns.items():
            tensor = on_device(column[rows], device)
            if isinstance(name, tuple):
                fields.setdefault(name[0], {})[name[1]] = tensor
            else:
                fields[name] = tensor
        fields["actions"] = fields["actions"].float() if "actions" in fields else None
        return cls(**fields)

    def part_by_part(self) -> "Steps":
        """With its `[batch, part]` targets flat, for a loss that takes each part as a sample."""
        targets = {name: getattr(self, name) for name in _TARGETS}
        return self._replace(**{k: v.flatten() for k, v in targets.items() if v is not None})

    def take(self, rows: th.Tensor) -> "Steps":
        return Steps(*[_take(field, rows) for field in self])


def on_device(array: np.ndarray, device: th.device) -> th.Tensor:
    """On the CPU it shares the array's memory. The host does not wait for CUDA."""
    return th.from_numpy(for_device(array, device)).to(device, non_blocking=device.type == "cuda")


def for_device(values: Any, device: th.device) -> Any:
    """An array, or a dict of them, without float64 if it is to leave the CPU. `mps` has none."""
    if device.type == "cpu":
        return values
    if isinstance(values, dict):
        return {key: for_device(part, device) for key, part in values.items()}
    return np.asarray(values, np.float32) if np.asarray(values).dtype == np.float64 else values


def policy_inputs(rollout: RolloutBuffer) -> Columns:
    """A rollout's observations, and its masks if it has any. They are not copied."""
    observations, masks = rollout.observations, getattr(rollout, "action_masks", None)
    columns: Columns = {} if masks is None else {"action_masks": masks}
    if isinstance(observations, dict):
        return columns | {("observations", key): part for key, part in observations.items()}
    return columns | {"observations": observations}


def rollout_columns(rollout: RolloutBuffer) -> Columns:
    """All that an update reads. Rows are `time * n_envs + env`, unless `get` has flattened it."""
    vectors = policy_inputs(rollout) | {"actions": rollout.actions}
    if not rollout.generator_ready:
        vectors = {name: part.reshape(-1, *part.shape[2:]) for name, part in vectors.items()}
    credited = by_part(rollout)
    shape = -1, *credited.log_probs.shape[2:]
    return vectors | {
        "old_values": credited.values.reshape(shape),
        "old_log_prob": credited.log_probs.reshape(shape),
        "advantages": credited.advantages.reshape(shape),
        "returns": credited.returns.reshape(shape),
    }


def by_part(rollout: RolloutBuffer) -> Any:
    """What holds its rewards, values and the like: under `part_credit`, its `PartBuffer`."""
    return getattr(rollout, "parts", rollout)


def _take(field: Any, rows: th.Tensor) -> Any:
    if isinstance(field, dict):
        return {key: _take(part, rows) for key, part in field.items()}
    if field is None or not field.is_cpu or field.requires_grad:
        return field if field is None else field.index_select(0, rows)
    return th.from_numpy(field.numpy().take(rows.numpy(), axis=0))  # Several times as quick.
