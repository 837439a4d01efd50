"""Curiosity by random network distillation (Burda et al. 2018, arXiv:1810.12894).

A net learns to copy a fixed random one on what the agent sees, so it errs most on what is new.
"""

from typing import Any

import numpy as np
import torch as th
from gymnasium import spaces
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.preprocessing import is_image_space, preprocess_obs
from stable_baselines3.common.running_mean_std import RunningMeanStd
from torch import nn

from sb3x.buffers.replay import as_tensors
from sb3x.state.named import Stateful, state_keys

_WIDTH, _OUTPUTS, _PICTURE_SIDE = 128, 64, 21
_BATCH_SIZE, _LEARNING_RATE = 256, 1e-3
_GAMMA, _CLIP = 0.99, 5.0  # The paper's.


class Curiosity(Stateful):
    """Like a replay buffer, it is in a run's checkpoints but not in a model's zip."""

    _STATE = state_keys("input_moments", "return_moments", "running_return", "weights")

    def __init__(self, space: spaces.Space[Any], device: th.device) -> None:
        self._space, self._device = space, device
        parts = space.items() if isinstance(space, spaces.Dict) else [(None, space)]
        self._parts = dict(parts)
        blanks = {key: np.zeros((1, *(s.shape or ())), s.dtype) for key, s in self._parts.items()}
        size = self._features(blanks.get(None, blanks)).shape[1]
        self._nets = nn.ModuleDict({"target": _mlp(size, 1), "predictor": _mlp(size, 2)}).to(device)
        self._optimizer = th.optim.Adam(self._nets["predictor"].parameters(), _LEARNING_RATE)
        self.input_moments, self.return_moments = RunningMeanStd(shape=(size,)), RunningMeanStd()
        self.running_return: Any = 0.0

    @property
    def weights(self) -> dict[str, Any]:
        return {"nets": dict(self._nets.state_dict()), "adam": self._optimizer.state_dict()}

    @weights.setter
    def weights(self, state: dict[str, Any]) -> None:
        self._nets.load_state_dict(state["nets"])
        self._optimizer.load_state_dict(state["adam"])

    def explore(self, rollout: RolloutBuffer, last_obs: Any) -> tuple[np.ndarray, float]:
        """Each step's bonus for where it led, and the mean error. Then it learns those places."""
        stored: Any = rollout.observations
        later = (
            {key: part[time] for key, part in stored.items()}
            if isinstance(stored, dict)
            else stored[time]
            for time in range(1, rollout.buffer_size)
        )
        inputs = self._whitened(np.concatenate([*map(self._features, (*later, last_obs))]))
        with th.no_grad():
            targets = self._nets["target"](inputs)
            errors = self._errors(inputs, targets).cpu().numpy().reshape(-1, rollout.n_envs)
        for rows in th.randperm(len(inputs)).to(self._device).split(_BATCH_SIZE):
            self._optimizer.zero_grad()
            self._errors(inputs[rows], targets[rows]).mean().backward()
            self._optimizer.step()
        return self.bonus(errors), float(errors.mean())

    def bonus(self, errors: np.ndarray) -> np.ndarray:
        """From errors as `[time, env]`, over the deviation of their discounted sums.

        The paper's bonus has returns of its own, which run on past an episode's end. Here it shares
        the env's. So its mean is taken off, or an agent would gain by never reaching a goal.
        """
        centred = errors - errors.mean()
        returns = np.empty_like(centred)
        for time, row in enumerate(centred):
            returns[time] = self.running_return = _GAMMA * self.running_return + row
        # The errors shrink by orders of magnitude, so the early ones must not set the scale.
        self.return_moments.count = min(self.return_moments.count, 10 * returns.size)
        self.return_moments.update(returns.ravel())
        return centred / np.sqrt(self.return_moments.var + 1e-12)

    def _errors(self, inputs: th.Tensor, targets: th.Tensor) -> th.Tensor:
        return (self._nets["predictor"](inputs) - targets).square().mean(dim=1)

    def _whitened(self, features: np.ndarray) -> th.Tensor:
        moments = self.input_moments
        moments.update(features)
        scaled = (features - moments.mean.astype("f")) / np.sqrt(moments.var + 1e-8).astype("f")
        return th.from_numpy(scaled.clip(-_CLIP, _CLIP)).to(self._device)

    def _features(self, obs: Any) -> np.ndarray:
        """A flat row for each env. Pictures are shrunk."""
        rows = []
        for key, space in self._parts.items():
            given = as_tensors(np.asarray(obs if key is None else obs[key]), th.device("cpu"))
            values: Any = preprocess_obs(given, space)
            if is_image_space(space):
                cell = [max(side // _PICTURE_SIDE, 1) for side in values.shape[2:]]
                values = nn.functional.avg_pool2d(values, cell)
            rows.append(values.reshape(len(given), -1).numpy())
        return np.concatenate(rows, axis=1)


def _mlp(size: int, depth: int) -> nn.Sequential:
    layers: list[Any] = []
    for inputs in [size, *[_WIDTH] * (depth - 1)]:
        layers += [nn.Linear(inputs, _WIDTH), nn.ReLU()]
    layers.append(nn.Linear(_WIDTH, _OUTPUTS))
    for layer in layers[::2]:
        nn.init.orthogonal_(layer.weight, 2**0.5)
    return nn.Sequential(*layers)
