"""The policy of a team whose groups each have their own."""

from collections.abc import Sequence
from typing import Any

import torch as th
from gymnasium import spaces
from torch import nn

from sb3x.networks.team.actors import Actor, Memory, uniform_actions
from sb3x.networks.team.frames import Frames
from sb3x.networks.team.policy import ActingPolicy, TeamPolicy


class GroupsPolicy(ActingPolicy):
    """`rows` has the agents of each member. The memory is theirs, one after another."""

    def __init__(
        self,
        observation_space: spaces.Dict,
        action_space: spaces.Space[Any],
        members: Sequence[TeamPolicy],
        rows: Sequence[Sequence[int]],
    ) -> None:
        super().__init__(observation_space, action_space)
        self.members: Any = nn.ModuleList(members)
        self.rows = [list(own) for own in rows]
        in_turn = [row for own in rows for row in own]
        self._order = sorted(range(len(in_turn)), key=in_turn.__getitem__)

    def memory_shapes(self) -> list[tuple[int, int]]:
        return [shape for member in self.members for shape in member.memory_shapes()]

    def act(
        self,
        obs: th.Tensor,
        action_mask: th.Tensor,
        alive: th.Tensor,
        memory: Memory,
        deterministic: bool = True,
    ) -> tuple[th.Tensor, Memory]:
        actions: list[th.Tensor] = []
        remembered: list[th.Tensor] = []
        for member, rows in zip(self.members, self.rows, strict=True):
            own = memory[len(remembered) :][: len(member.memory_shapes())]
            seen = obs[:, rows], action_mask[:, rows], alive[:, rows]
            chosen, own = member.act(*seen, own, deterministic)
            actions.append(chosen)
            remembered.extend(own)
        return th.cat(actions, 1)[:, self._order], tuple(remembered)


def rows_of(space: Any, rows: Any) -> spaces.Space[Any]:
    """The part of a team's space that belongs to some of its agents."""
    if isinstance(space, spaces.MultiDiscrete):
        return spaces.MultiDiscrete(space.nvec[rows])
    return spaces.Box(space.low[rows], space.high[rows], dtype=space.dtype)


class UniformActor(Actor):
    """Draws among the legal actions, even when asked for its best."""

    def __init__(self, is_continuous: bool) -> None:
        nn.Module.__init__(self)
        self._is_continuous = is_continuous
        self.generator = th.Generator()
        """For evaluations, which must leave the random numbers of training alone."""

    def memory_sizes(self) -> tuple[int, ...]:
        return ()

    def step(self, frames: Frames, memory: Memory, level: float | None) -> tuple[th.Tensor, Memory]:
        mask, generator = frames.action_mask[:, 0], self.generator if level is None else None
        return uniform_actions(mask.cpu(), self._is_continuous, generator).to(mask.device), ()
