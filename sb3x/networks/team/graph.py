"""Deep coordination graphs (Böhmer, Kurin and Whiteson 2020, arXiv:1910.00091)."""

import itertools
from dataclasses import replace
from typing import Literal, NamedTuple

import torch as th

from sb3x.networks.team.actors import FeatureActor, legal_only
from sb3x.networks.team.frames import Blueprint, Frames, one_hot, picked
from sb3x.networks.team.layers import Mlp

Graph = Literal["full", "cycle", "line", "star", "none"]


def edges_of(graph: Graph, n_agents: int) -> th.Tensor:
    """`[2, edge]`: the agent at either end."""
    line = [(agent, agent + 1) for agent in range(n_agents - 1)]
    pairs = {
        "full": list(itertools.combinations(range(n_agents), 2)),
        "cycle": [*line, (n_agents - 1, 0)] if n_agents > 2 else line,
        "line": line,
        "star": [(0, agent) for agent in range(1, n_agents)],
        "none": [],
    }[graph]
    return th.tensor(pairs, dtype=th.long).view(-1, 2).T.contiguous()


class Factors(NamedTuple):
    """The team's Q is the sum of these, at the agents' actions."""

    utilities: th.Tensor
    """`[..., agent, action]`"""
    payoffs: th.Tensor | None
    """`[..., edge, the first's action, the second's action]`, or None without edges."""
    edges: th.Tensor

    def value(self, actions: th.Tensor) -> th.Tensor:
        total = picked(self.utilities, actions).sum(-1, keepdim=True)
        if self.payoffs is None:
            return total
        first, second = (actions.index_select(-1, end) for end in self.edges)
        pairs = first * self.utilities.shape[-1] + second
        return total + picked(self.payoffs.flatten(-2), pairs).sum(-1, keepdim=True)


def max_plus(
    factors: Factors, action_mask: th.Tensor, n_passes: int, normalize: bool = True
) -> th.Tensor:
    """The best joint action that message passing meets (the paper's algorithm 3).

    On a tree it is the best of all, given as many passes as the longest path has edges.
    """
    legal = legal_only(factors.utilities, action_mask)
    if factors.payoffs is None:
        return legal.argmax(-1)
    # With the batch last, every maximum and sum runs along memory.
    utilities = legal.movedim((-2, -1), (0, 1)).contiguous()
    payoffs = factors.payoffs.movedim((-3, -2, -1), (0, 1, 2)).contiguous()
    first, second = factors.edges
    into_first, into_second = one_hot(factors.edges, len(utilities)).mT
    beliefs = [utilities]
    forward = backward = th.zeros_like(payoffs[:, 0])
    for _ in range(n_passes):
        of_first = beliefs[-1].index_select(0, first) - backward
        of_second = beliefs[-1].index_select(0, second) - forward
        forward = (of_first.unsqueeze(2) + payoffs).amax(1)
        backward = (of_second.unsqueeze(1) + payoffs).amax(2)
        if normalize:  # Or messages grow without bound around cycles.
            forward = forward - forward.mean(1, keepdim=True)
            backward = backward - backward.mean(1, keepdim=True)
        received = th.addmm(into_second @ forward.flatten(1), into_first, backward.flatten(1))
        beliefs.append(utilities + received.view_as(utilities))
    met = th.stack(beliefs).movedim((1, 2), (-2, -1)).argmax(-1)
    own, joint = (part.expand(len(met), *part.shape) for part in (legal, factors.payoffs))
    best = Factors(own, joint, factors.edges).value(met).argmax(0, keepdim=True)
    return met.gather(0, best.expand_as(met[:1]))[0]


class GraphActor(FeatureActor):
    """Agents choose together, by messages along the edges."""

    edges: th.Tensor

    def __init__(
        self,
        plan: Blueprint,
        graph: Graph,
        payoff_size: int,
        rank: int | None,
        n_passes: int,
        normalize: bool,
    ) -> None:
        super().__init__(plan)
        self._rank, self._n_passes, self._normalize = rank, n_passes, normalize
        self.register_buffer("edges", edges_of(graph, plan.n_agents), persistent=False)
        n_edges, n_actions = self.edges.shape[1], plan.n_actions
        style = replace(plan.style, n_agents=2 * n_edges, agent_ids=False)
        n_out = 2 * rank * n_actions if rank else n_actions**2
        self.payoff = Mlp(style, 2 * self.encoder.size, [payoff_size], n_out) if n_edges else None

    def factors(self, features: th.Tensor, frames: Frames) -> Factors:
        """The mean utility and the mean payoff, where those of the dead are 0."""
        utilities = self.head(features) * (frames.alive[..., None] / self.plan.n_agents)
        if self.payoff is None:
            return Factors(utilities, None, self.edges)
        # Each edge is read both ways, so that a payoff does not depend on the agents' order.
        ends = [self.edges.flatten(), self.edges.flip(0).flatten()]
        if self.plan.style.is_shared:
            outputs = self.payoff.starting_with(self.payoff.layers[0].on_pairs, features, *ends)
        else:
            outputs = self.payoff(th.cat([features.index_select(-2, end) for end in ends], -1))
        if self._rank:
            left, right = outputs.unflatten(-1, (2, self._rank, -1)).unbind(-3)
            tables = left.mT @ right
        else:
            tables = outputs.unflatten(-1, (self.plan.n_actions, -1))
        one_way, other_way = tables.chunk(2, -3)
        first_lives, second_lives = (frames.alive.index_select(-1, end) for end in self.edges)
        weights = (first_lives & second_lives) / (2 * self.edges.shape[1])
        return Factors(utilities, (one_way + other_way.mT) * weights[..., None, None], self.edges)

    def best(self, outputs: th.Tensor, frames: Frames) -> th.Tensor:
        factors = self.factors(outputs, frames)
        return max_plus(factors, frames.action_mask, self._n_passes, self._normalize)
