"""Runs stock networks without the layers of Python around each product.

On a small net those cost more than the products do. Anything else is called the usual way.
"""

from typing import Any

import numpy as np
import torch as th
from gymnasium import spaces
from stable_baselines3.common.policies import ContinuousCritic
from stable_baselines3.common.torch_layers import FlattenExtractor, NatureCNN
from torch import nn
from torch.nn import functional as F

from sb3x.fast.gate import is_plain, overridden
from sb3x.networks.small_cnn import SmallCNN


def run(module: Any, inputs: th.Tensor) -> th.Tensor:
    """`module(inputs)`."""
    if is_plain(module, nn.Linear):
        return F.linear(inputs, module._parameters["weight"], module._parameters["bias"])
    if not is_plain(module, nn.Sequential):
        return module(inputs)
    is_spare = False  # Whether nothing else needs `inputs`, as with a linear layer's output.
    for layer in module._modules.values():
        inputs = inputs.relu_() if is_spare and is_plain(layer, nn.ReLU) else run(layer, inputs)
        is_spare = is_plain(layer, nn.Linear)
    return inputs


def features(model: Any, obs: Any) -> th.Tensor:
    """What the `features_extractor` of an SB3 model makes of `obs`."""
    extractor = model._modules["features_extractor"]
    if "extract_features" in overridden(model):
        return model.extract_features(obs, extractor)
    is_vector = type(model.observation_space) is spaces.Box and obs.ndim == 2
    if (
        is_vector
        and is_plain(extractor, FlattenExtractor)
        and is_plain(extractor.flatten, nn.Flatten)
    ):
        return obs.float()
    if is_plain(extractor, SmallCNN) and isinstance(obs, th.Tensor) and not model.normalize_images:
        return extractor(obs)  # It makes floats of only the rows that it reads.
    if is_plain(extractor, NatureCNN) and obs.is_cpu and th.is_grad_enabled():
        obs = obs.contiguous(memory_format=th.channels_last)  # For a quicker backward pass.
    return model.extract_features(obs, extractor)


def stock_features(model: Any, obs: Any) -> np.ndarray:
    """`features`, for a model that has passed the gate and only flattens."""
    is_vector = type(model.observation_space) is spaces.Box and obs.ndim == 2
    return (obs.float() if is_vector else features(model, obs)).numpy()


def critic_values(critic: Any, obs: Any, actions: th.Tensor) -> tuple[th.Tensor, ...]:
    """`critic(obs, actions)`."""
    if critic.share_features_extractor or not is_plain(critic, ContinuousCritic):
        return critic(obs, actions)
    inputs = th.cat((features(critic, obs), actions), dim=1)
    return tuple(run(net, inputs) for net in critic.q_networks)
