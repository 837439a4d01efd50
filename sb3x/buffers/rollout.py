"""Writes and reads SB3's rollout buffers without their copies.

The buffers stay stock objects, since zips name their class and callbacks read their arrays. Any
other class is used through its own methods.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch as th
from gymnasium import spaces
from sb3_contrib.common.maskable.buffers import MaskableDictRolloutBuffer, MaskableRolloutBuffer
from stable_baselines3.common.buffers import DictRolloutBuffer, RolloutBuffer

from sb3x.buffers.steps import Steps, on_device, rollout_columns
from sb3x.errors import InputError, MaskError
from sb3x.fast.gate import is_stock, overridden

Epoch = Callable[[], Iterator[Any]]
"""Each call gives the minibatches of one more pass over a rollout."""


class MaskedBoxBuffer(MaskableRolloutBuffer):
    """For masks on the choices inside a flat Box, whose space does not say how wide they are."""

    mask_dims = 0

    def reset(self) -> None:
        self.action_masks = np.ones((self.buffer_size, self.n_envs, self.mask_dims), np.float32)
        RolloutBuffer.reset(self)


class MaskedBoxDictBuffer(MaskableDictRolloutBuffer):
    mask_dims = 0

    def reset(self) -> None:
        self.action_masks = np.ones((self.buffer_size, self.n_envs, self.mask_dims), np.float32)
        DictRolloutBuffer.reset(self)


# For choices, and for a Box.
_WITH_MASKS: dict[type, Any] = {
    RolloutBuffer: (MaskableRolloutBuffer, MaskedBoxBuffer),
    DictRolloutBuffer: (MaskableDictRolloutBuffer, MaskedBoxDictBuffer),
}
_KNOWN = {kind for plain, masked in _WITH_MASKS.items() for kind in (plain, *masked)}
_WRITTEN_DIRECTLY = (RolloutBuffer, *_WITH_MASKS[RolloutBuffer])


def can_hold_masks(buffer_class: type | None) -> bool:
    """Those on a Box. None stands for an algorithm's own class."""
    return buffer_class is None or buffer_class in _WITH_MASKS


def with_room_for_masks(buffer: RolloutBuffer, width: int) -> RolloutBuffer:
    """A new buffer like `buffer`, which has none. Reset it before use."""
    if type(buffer) not in _WITH_MASKS:
        raise MaskError(
            f"The env has action masks, but {type(buffer).__name__} cannot store them. "
            "Derive it from sb3-contrib's MaskableRolloutBuffer."
        )
    masked = _WITH_MASKS[type(buffer)][isinstance(buffer.action_space, spaces.Box)](
        buffer.buffer_size,
        buffer.observation_space,
        buffer.action_space,
        buffer.device,
        buffer.gae_lambda,
        buffer.gamma,
        buffer.n_envs,
    )
    masked.mask_dims = width
    return masked


def add_step(
    buffer: Any,
    obs: Any,
    actions: np.ndarray,
    rewards: np.ndarray,
    starts: np.ndarray,
    values: th.Tensor,
    log_probs: th.Tensor,
    **extra: Any,
) -> None:
    """`buffer.add`."""
    if type(buffer) not in _WRITTEN_DIRECTLY or "add" in overridden(buffer):
        buffer.add(obs, actions, rewards, starts, values, log_probs, **extra)
        return
    now = buffer.pos
    buffer.observations[now] = obs.reshape(-1, *buffer.obs_shape)
    buffer.actions[now] = actions.reshape(-1, buffer.action_dim)
    buffer.rewards[now] = rewards
    buffer.episode_starts[now] = starts
    buffer.values[now] = values.cpu().numpy().ravel()
    buffer.log_probs[now] = log_probs.cpu().numpy()
    if extra:
        buffer.action_masks[now] = extra["action_masks"]
    buffer.pos += 1
    buffer.full = buffer.pos == buffer.buffer_size


def shuffled(buffer: RolloutBuffer, batch_size: int | None) -> Epoch:
    """The minibatches of `buffer.get`, from one copy of the rollout on its device."""
    if not (type(buffer) in _KNOWN and is_stock(buffer)) or buffer.generator_ready:
        if hasattr(buffer, "parts"):
            raise InputError(
                f"part_credit needs one of SB3's own rollout buffers, on which nothing else has "
                f"called get(), but has a {type(buffer).__name__}."
            )
        return lambda: buffer.get(batch_size)
    steps = Steps.of(rollout_columns(buffer), buffer.device)

    def epoch() -> Iterator[Steps]:
        size = buffer.buffer_size * buffer.n_envs
        envs, times = np.divmod(np.random.permutation(size), buffer.buffer_size)
        order = on_device(times * buffer.n_envs + envs, buffer.device)
        return map(steps.take, order.split(batch_size or size))

    return epoch
