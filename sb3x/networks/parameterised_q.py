"""Three ways to value each choice with its parameters (Bester et al. 2019, arXiv:1905.04388).

`parameters` holds those of every choice in turn, `[batch, sum(sizes)]`.
"""

from collections.abc import Sequence

import torch as th
from torch import nn

from sb3x.fast import direct
from sb3x.networks.q_layers import mlp


class QNetwork(nn.Module):
    """Called with features and parameters, it gives `[batch, choices]`."""

    def of_choice(self, features: th.Tensor, parameters: th.Tensor, choice: th.Tensor) -> th.Tensor:
        """`choice` and the result are `[batch, 1]`."""
        return self(features, parameters).gather(1, choice)


class JointQ(QNetwork):
    """One pass over all the parameters, so each choice's value depends on the others' too."""

    def __init__(
        self, n_features: int, sizes: list[int], hidden: Sequence[int], activation: type[nn.Module]
    ) -> None:
        super().__init__()
        self.net = mlp([n_features + sum(sizes), *hidden, len(sizes)], nn.Linear, activation)

    def forward(self, features: th.Tensor, parameters: th.Tensor) -> th.Tensor:
        return self._one_pass(features, parameters)

    def _one_pass(self, features: th.Tensor, parameters: th.Tensor) -> th.Tensor:
        return direct.run(self.net, th.cat((features, parameters), 1))


class MultiPassQ(JointQ):
    """The same network, with a pass for each choice in which the others' parameters are 0."""

    owned: th.Tensor

    def __init__(
        self, n_features: int, sizes: list[int], hidden: Sequence[int], activation: type[nn.Module]
    ) -> None:
        super().__init__(n_features, sizes, hidden, activation)
        owned = th.eye(len(sizes)).repeat_interleave(th.tensor(sizes), dim=1)
        self.register_buffer("owned", owned, persistent=False)

    def forward(self, features: th.Tensor, parameters: th.Tensor) -> th.Tensor:
        n_choices = len(self.owned)
        passes = (parameters.unsqueeze(1) * self.owned).flatten(0, 1)
        values = self._one_pass(features.repeat_interleave(n_choices, dim=0), passes)
        return values.view(-1, n_choices, n_choices).diagonal(dim1=1, dim2=2)

    def of_choice(self, features: th.Tensor, parameters: th.Tensor, choice: th.Tensor) -> th.Tensor:
        own = parameters * self.owned[choice.squeeze(1)]
        return self._one_pass(features, own).gather(1, choice)


class SplitQ(QNetwork):
    """A network for each choice, which sees that choice's parameters alone."""

    def __init__(
        self, n_features: int, sizes: list[int], hidden: Sequence[int], activation: type[nn.Module]
    ) -> None:
        super().__init__()
        self.sizes = sizes
        self.nets = nn.ModuleList(
            mlp([n_features + size, *hidden, 1], nn.Linear, activation) for size in sizes
        )

    def forward(self, features: th.Tensor, parameters: th.Tensor) -> th.Tensor:
        pairs = zip(self.nets, parameters.split(self.sizes, dim=1), strict=True)
        return th.cat([direct.run(net, th.cat((features, own), 1)) for net, own in pairs], 1)
