"""Layer norm in a value net, which keeps its values from running away on unseen actions."""

from itertools import pairwise

from torch import nn


def add_layer_norm(net: nn.Module) -> None:
    """Before the activation of each hidden linear layer. The other weights keep their names."""
    for layers in [each for each in net.modules() if isinstance(each, nn.Sequential)]:
        for index, (before, layer) in enumerate(pairwise(list(layers)), 1):
            if isinstance(before, nn.Linear) and not list(layer.parameters()):
                norm = nn.LayerNorm(before.out_features, device=before.weight.device)
                layers[index] = nn.Sequential(norm, layer)
