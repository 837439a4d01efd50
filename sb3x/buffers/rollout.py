"""Writes and reads SB3's rollout buffers without their copies.

The buffers stay stock objects, since zips name their class and callbacks read their arrays. Any
other class is used through its own methods.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch as th
from sb3_contrib.common.maskable.buffers import MaskableDictRolloutBuffer, MaskableRolloutBuffer
from stable_baselines3.common.buffers import DictRolloutBuffer, RolloutBuffer

from sb3x.buffers.steps import Steps, on_device, rollout_columns
from sb3x.errors import InputError, MaskError
from sb3x.fast.gate import is_stock, overridden

Epoch = Callable[[], Iterator[Any]]
"""Each call gives the minibatches of one more pass over a rollout."""

_WITH_MASKS: dict[type, Any] = {
    RolloutBuffer: MaskableRolloutBuffer,
    DictRolloutBuffer: MaskableDictRolloutBuffer,
}


def with_room_for_masks(buffer: RolloutBuffer) -> RolloutBuffer:
    """A new buffer like `buffer`, which has none."""
    if type(buffer) not in _WITH_MASKS:
        raise MaskError(
            f"The env has action masks, but {type(buffer).__name__} cannot store them. "
            "Derive it from sb3-contrib's MaskableRolloutBuffer."
        )
    return _WITH_MASKS[type(buffer)](
        buffer.buffer_size,
        buffer.observation_space,
        buffer.action_space,
        buffer.device,
        buffer.gae_lambda,
        buffer.gamma,
        buffer.n_envs,
    )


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
    if type(buffer) not in (RolloutBuffer, MaskableRolloutBuffer) or "add" in overridden(buffer):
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
    is_known = type(buffer) in (*_WITH_MASKS, *_WITH_MASKS.values()) and is_stock(buffer)
    if not is_known or buffer.generator_ready:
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
