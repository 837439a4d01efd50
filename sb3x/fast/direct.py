"""Runs stock networks without the layers of Python around each product.

On a small net those cost more than the products do. Anything else is called the usual way.
"""

from typing import Any

import numpy as np
import torch as th
from gymnasium import spaces
from stable_baselines3.common.distributions import SquashedDiagGaussianDistribution
from stable_baselines3.common.policies import ContinuousCritic
from stable_baselines3.common.torch_layers import FlattenExtractor, NatureCNN
from stable_baselines3.sac import policies as sac
from stable_baselines3.td3 import policies as td3
from torch import nn
from torch.nn import functional as F

from sb3x.fast.bfloat16 import all_through, is_on
from sb3x.fast.gate import is_plain, is_stock, overridden
from sb3x.losses.soft import squashed_gaussian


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
    is_raw = isinstance(obs, th.Tensor) and not model.normalize_images
    if is_raw and "takes_bytes" in vars(kind := type(extractor)) and is_plain(extractor, kind):
        return all_through(extractor, obs.device, obs)
    if not is_plain(extractor, NatureCNN):
        return model.extract_features(obs, extractor)
    if obs.is_cpu and th.is_grad_enabled():
        if model.normalize_images and _reads_patches(extractor, obs):
            return all_through(_by_patches, obs.device, extractor, obs)
        obs = obs.contiguous(memory_format=th.channels_last)  # For a quicker backward pass.
    return all_through(model.extract_features, obs.device, obs, extractor)


def _reads_patches(extractor: Any, obs: th.Tensor) -> bool:
    layers = extractor.cnn
    if not (is_plain(layers, nn.Sequential) and is_plain(conv := layers[0], nn.Conv2d)):
        return False
    shape = conv.kernel_size, conv.stride, conv.padding, conv.dilation, conv.groups
    is_tiled = obs.shape[2] % 4 == obs.shape[3] % 4 == 0 and obs.is_contiguous()
    return shape == ((8, 8), (4, 4), (0, 0), (1, 1), 1) and is_tiled and obs.dtype == th.uint8


def _by_patches(extractor: Any, obs: th.Tensor) -> th.Tensor:
    """`NatureCNN` on `obs / 255`, with each patch of 4 by 4 pixels as the channels of one.

    Its first convolution is then 2 by 2, on many channels, which suits the kernels far better. The
    pixels move as words of four, and the weights are divided in their place.
    """
    (first, *rest), (size, _, height, width) = extractor.cnn, obs.shape
    words = obs.view(th.int32).unflatten(2, (-1, 4)).permute(0, 2, 4, 1, 3).flatten()
    patches = words.view(th.uint8).view(size, height // 4, width // 4, -1).permute(0, 3, 1, 2)
    inputs = patches.bfloat16() if is_on() else patches.float()
    maps = F.conv2d(inputs, F.pixel_unshuffle(first.weight, 4) / 255, first.bias)
    for layer in rest:
        maps = layer(maps)
    return extractor.linear(maps)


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


def actions(actor: Any, obs: Any, *deterministic: bool) -> th.Tensor:
    """`actor(obs)` for TD3's actor, and `actor(obs, deterministic)` for SAC's."""
    if is_plain(actor, td3.Actor):
        return run(actor.mu, features(actor, obs))
    if any(deterministic) or (gaussian := _gaussian(actor, obs)) is None:
        return actor(obs, *deterministic)
    mean, log_std = gaussian
    return mean.addcmul(log_std.exp(), th.randn_like(mean)).tanh()


def action_log_prob(actor: Any, obs: Any) -> tuple[th.Tensor, th.Tensor]:
    """`actor.action_log_prob(obs)`, with the log-probabilities as `[batch, 1]`."""
    if (gaussian := _gaussian(actor, obs)) is not None:
        return squashed_gaussian(*gaussian, noise=th.randn_like(gaussian[0]))
    drawn, log_prob = actor.action_log_prob(obs)
    return drawn, log_prob.view(-1, 1)


def _gaussian(actor: Any, obs: Any) -> tuple[th.Tensor, th.Tensor] | None:
    """The mean and log deviation of SAC's stock actor, which spares it a torch distribution."""
    distribution = is_plain(actor, sac.Actor) and actor.action_dist
    if type(distribution) is not SquashedDiagGaussianDistribution or not is_stock(distribution):
        return None
    latent = run(actor.latent_pi, features(actor, obs))
    log_std = run(actor.log_std, latent).clamp(sac.LOG_STD_MIN, sac.LOG_STD_MAX)
    return run(actor.mu, latent), log_std


def recurrent_step(core: Any, inputs: th.Tensor, state: Any) -> tuple[th.Tensor, Any]:
    """`core(inputs[None], state)`, with the output of that one time step."""
    is_simple = is_plain(core, nn.LSTM) and core.num_layers == 1
    if is_simple and not (core.bidirectional or core.proj_size):
        # On a CPU, the layer's set-up for a sequence costs more than one step does.
        hidden, cell = th.lstm_cell(inputs, (state[0][0], state[1][0]), *core.all_weights[0])
        return hidden, (hidden[None], cell[None])
    outputs, state = core(inputs[None], state)
    return outputs[0], state


def notices_mode(policy: nn.Module) -> bool:
    """Whether a stock policy needs `set_training_mode`, which walks every module."""
    return not all(map(_ignores_mode, policy.modules()))


def _ignores_mode(module: nn.Module) -> bool:
    plain = (nn.Sequential, nn.ModuleDict, nn.ModuleList, nn.Flatten, nn.LayerNorm)
    layers = (nn.Linear, nn.Conv2d, nn.ReLU, nn.LeakyReLU, nn.ELU, nn.SiLU, nn.Tanh, nn.Hardtanh)
    kind = type(module)
    return kind in plain + layers or kind.__module__.startswith(("sb3x.", "stable_baselines3."))
