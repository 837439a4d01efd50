"""Runs to export, made without training, and envs with every kind of part."""

import itertools
import warnings
from contextlib import closing

import gymnasium as gym
import numpy as np
import torch as th
from gymnasium import spaces

from sb3x.config.run_config import check_config
from sb3x.run.agent import Agent
from sb3x.run.build import build_model
from sb3x.run.env_source import EnvSource
from sb3x.run.folder import RunFolder
from sb3x.wrappers.mask_layout import mask_layout

_PARAMETERS = [spaces.Box(-3, 5, (2,)), spaces.Box(0, 1, (0,)), spaces.Box(0, 100, (1,))]
ACTIONS = {
    "choice": spaces.Discrete(5, start=-2),
    "choices": spaces.MultiDiscrete([3, 2, 4], start=[1, 0, -1]),
    "bits": spaces.MultiBinary(3),
    "grid": spaces.MultiDiscrete([[2, 3], [4, 2]]),
    "box": spaces.Box(np.float32([[-2, 0], [1, -500]]), np.float32([[2, 0.01], [9, 500]])),
    "paired": spaces.Tuple([spaces.Discrete(3), spaces.Tuple(_PARAMETERS)]),
    "unpaired": spaces.Dict(force=spaces.Box(0, 9, (2,)), tool=spaces.Discrete(4, start=1)),
    "nest": spaces.Dict(
        arm=spaces.Tuple([spaces.Discrete(3, start=1), spaces.Box(-1, 7, (2,), np.float64)]),
        count=spaces.Box(-5, 20, (), np.int8),
        gears=spaces.MultiDiscrete([2, 4]),
        lamps=spaces.MultiBinary(2),
    ),
}
OBSERVATIONS = {
    "vector": spaces.Box(-4, 9, (3,)),
    "picture": spaces.Box(0, 255, (36, 40, 3), np.uint8),
    "choice": spaces.Discrete(6),
    "dict": spaces.Dict(
        picture=spaces.Box(0, 255, (36, 40, 1), np.uint8),
        place=spaces.MultiDiscrete([2, 3]),
        price=spaces.Box(1e6, 1e6 + 1, (2,), np.float64),
    ),
    "nest": spaces.Dict(
        arm=spaces.Tuple([spaces.Box(-4, 9, (2,)), spaces.Discrete(3, start=1)]),
        order=spaces.Text(5),
        room=spaces.Dict({"plan.png": spaces.Box(0, 255, (3, 3, 1), np.uint8)}),
        shelves=spaces.MultiDiscrete([[2, 3], [2, 2]], start=[[1, 1], [0, -1]]),
    ),
}
ENV = "tests.exports:Shapes"


class Shapes(gym.Env):
    """Random observations and masks, in any of the spaces above."""

    def __init__(self, actions="choice", observations="vector", masked=True):
        self.action_space, self.observation_space = ACTIONS[actions], OBSERVATIONS[observations]
        self.layout = mask_layout(self.action_space) if masked else None

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if seed is not None:
            self.observation_space.seed(seed)
        self.time = 0
        return self.observation_space.sample(), self._info()

    def step(self, action):
        self.time += 1
        return self.observation_space.sample(), 0.0, self.time == 7, False, self._info()

    def _info(self):
        if self.layout is None:
            return {}
        mask = self.np_random.random(self.layout.width) < 0.5
        mask[self.layout.offsets + self.np_random.integers(self.layout.sizes)] = True
        return {"action_mask": mask}


def make_run(path, algo, env=ENV, gain=1.0, **settings):
    """A few steps set the normalisation. Weights are drawn, so that actions vary."""
    config = check_config({"algo": algo, "env": env, "normalize": True, **settings})
    if "buffer_size" in config.algorithm.settings.model_fields:
        config.hyperparams["buffer_size"] = 100
    steps = itertools.count()
    with warnings.catch_warnings(action="ignore"):
        venv = EnvSource(env, config.wrappers).make(config.env_kwargs, 1, 0)
        with closing(venv):
            model = build_model(config, venv)
            model.learn(20, callback=lambda *_: next(steps) < 12)
            for weight in model.policy.parameters():
                fan_in = weight[0].numel() if weight.ndim > 1 and len(weight) else 10
                weight.detach().copy_(th.randn_like(weight) * gain / max(fan_in, 1) ** 0.5)
            folder = RunFolder(path)
            Agent.in_training(model).save(folder.best_model)
    folder.config.write_text(config.to_yaml(), encoding="utf-8")
    return folder


def in_torch(graph):
    """Runs the graph as onnxruntime would, without the seconds that converting it takes."""

    @th.no_grad()
    def run(inputs):
        outputs = graph([th.from_numpy(inputs[spec.name]) for spec in graph.inputs])
        return {spec.name: out.numpy() for spec, out in zip(graph.outputs, outputs, strict=True)}

    return run
