"""Deep coordination graphs (Böhmer, Kurin and Whiteson 2020, arXiv:1910.00091)."""

from typing import Any, get_args

import torch as th
from torch import nn

from sb3x.errors import unknown
from sb3x.multiagent.q_learning import TeamQLearner
from sb3x.networks.team.frames import Frames
from sb3x.networks.team.graph import Graph, GraphActor
from sb3x.networks.team.layers import TeamMlp
from sb3x.networks.team.policy import TeamPolicy


class DCG(TeamQLearner):
    """The team's Q is a sum of utilities and pairwise payoffs. Agents act by passing messages.

    :param message_passes: rounds of max-plus
    :param payoff_rank: the rank of each payoff table; by default it is full
    :param state_bias_size: the width of a bias on the global state, which makes it DCG-S
    :param graph: which pairs of agents have a payoff
    :param normalize_messages: whether each message has its mean taken off
    :param payoff_size: the width of the payoff network
    """

    def __init__(
        self,
        *args: Any,
        graph: Graph = "full",
        message_passes: int = 8,
        normalize_messages: bool = True,
        payoff_size: int = 64,
        payoff_rank: int | None = None,
        state_bias_size: int | None = None,
        **kwargs: Any,
    ) -> None:
        if graph not in get_args(Graph):
            raise unknown("graph", graph, get_args(Graph))
        self.graph = graph
        self.message_passes = message_passes
        self.normalize_messages = normalize_messages
        self.payoff_size = payoff_size
        self.payoff_rank = payoff_rank
        self.state_bias_size = state_bias_size
        super().__init__(*args, **kwargs)

    def _build(self, policy: TeamPolicy) -> None:
        plan, width = policy.actor_plan, self.state_bias_size
        policy.actor = GraphActor(
            plan,
            self.graph,
            self.payoff_size,
            self.payoff_rank,
            self.message_passes,
            self.normalize_messages,
        )
        policy.critic = TeamMlp(plan.state_size, width, 1) if width else nn.Identity()

    def _q(
        self, actor: Any, critic: Any, outputs: th.Tensor, frames: Frames, actions: th.Tensor
    ) -> th.Tensor:
        value = actor.factors(outputs, frames).value(actions)
        return value + critic(frames.state) if self.state_bias_size else value
