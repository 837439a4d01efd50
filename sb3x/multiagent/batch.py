"""Sequences of a team's steps, as tensors. Feed-forward replay has sequences of one step."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import torch as th
from stable_baselines3.common.vec_env import VecNormalize

from sb3x.buffers.chains import Chains, Columns
from sb3x.buffers.steps import on_device
from sb3x.multiagent.outcome import Rows
from sb3x.networks.team.frames import Frames


class TdTerms(NamedTuple):
    """What each agent learns from, `[batch, time, agent]`, or the team, with an agent axis of 1."""

    rewards: th.Tensor
    discounts: th.Tensor
    weights: th.Tensor
    """0 where there is nothing to learn."""

    def target(self, next_values: th.Tensor) -> th.Tensor:
        return self.rewards + self.discounts * next_values


@dataclass(frozen=True)
class Batch:
    frames: Frames
    """One more in time than the steps: the last is what the last step reached."""
    actions: th.Tensor
    rewards: th.Tensor
    terminated: th.Tensor
    """`[batch, time, 1]`. It is false at a timeout."""
    filled: th.Tensor
    """`[batch, time, 1]`: 1 for a step, 0 for padding."""

    @classmethod
    def of(
        cls,
        chains: Chains,
        slots: np.ndarray,
        device: th.device,
        normalizer: VecNormalize | None = None,
        rows: Rows = slice(None),
    ) -> Self:
        """`slots` is from `Chains.follow`. With a `normalizer`, the chains hold raw values."""
        arrays = {key: chains.columns[key].take(slots, axis=0) for key in Frames._fields}
        for key in ("actions", "rewards", "terminated"):
            arrays[key] = chains.columns[key].take(slots[:, :-1], axis=0)
        arrays["filled"] = (slots[:, 1:] != slots[:, :-1]).astype(np.float32)
        if normalizer is not None:
            _normalize(arrays, normalizer, rows)
        arrays["obs"][~arrays["alive"]] = 0
        tensors = {key: on_device(part, device) for key, part in arrays.items()}
        return cls(
            Frames(*(tensors[key] for key in Frames._fields)),
            tensors["actions"],
            tensors["rewards"],
            tensors["terminated"][..., None],
            tensors["filled"][..., None],
        )

    @property
    def parts(self) -> tuple[Any, ...]:
        """The constructor's arguments."""
        return self.frames, self.actions, self.rewards, self.terminated, self.filled

    @cached_property
    def now(self) -> Frames:
        return self.frames.during(0, -1)

    @cached_property
    def next(self) -> Frames:
        return self.frames.during(1)

    @cached_property
    def acting(self) -> th.Tensor:
        """1 where an agent took an action."""
        return self.filled * self.now.alive

    def td_terms(self, gamma: float, team_reward: bool) -> TdTerms:
        """An agent's own return ends at its death. The team's goes on."""
        discounts = gamma * ~self.terminated
        if team_reward:
            return TdTerms(self.rewards.mean(-1, keepdim=True), discounts, self.filled)
        return TdTerms(self.rewards, discounts * self.next.alive, self.acting)


def _normalize(arrays: Columns, normalizer: VecNormalize, rows: Rows) -> None:
    """With today's statistics, as SB3's replay does."""
    arrays["rewards"] = normalizer.normalize_reward(arrays["rewards"])
    if not (normalizer.norm_obs and isinstance(normalizer.obs_rms, dict)):
        return
    for key, own in (("obs", rows), ("state", slice(None))):
        if moments := normalizer.obs_rms.get(key):
            mean, deviation = moments.mean[own], np.sqrt(moments.var[own] + normalizer.epsilon)
            scaled = (arrays[key] - mean.astype(np.float32)) / deviation.astype(np.float32)
            arrays[key] = scaled.clip(-normalizer.clip_obs, normalizer.clip_obs)
