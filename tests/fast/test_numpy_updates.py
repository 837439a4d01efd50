import copy

import gymnasium as gym
import numpy as np
import pytest
import torch as th
from gymnasium import spaces
from stable_baselines3.common.callbacks import BaseCallback
from torch import nn

import sb3x

each_class = pytest.mark.parametrize("cls", [sb3x.SAC, sb3x.TD3])


class Reach(gym.Env):
    """Three action dimensions in a grid of doubles, and a Dict with a choice in it."""

    observation_space = spaces.Dict(goal=spaces.Box(-1, 1, (3,), float), side=spaces.Discrete(2))
    action_space = spaces.Box(-2, 2, (3, 1), float)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.goal = self.np_random.uniform(-1, 1, 3)
        return {"goal": self.goal, "side": 0}, {}

    def step(self, action):
        distance = np.abs(action.ravel() - self.goal).sum()
        return {"goal": self.goal, "side": 1}, -distance, bool(distance > 3), False, {}


def small(cls, policy_kwargs=(), **options):
    options = {"buffer_size": 100, "learning_starts": 10, "batch_size": 8, "seed": 0} | options
    policy_kwargs = {"net_arch": [8, 8], **dict(policy_kwargs)}
    return cls("MultiInputPolicy", Reach(), policy_kwargs=policy_kwargs, device="cpu", **options)


class Midway(BaseCallback):
    def __init__(self, act):
        super().__init__()
        self.act = act

    def _on_step(self):
        if self.num_timesteps == 15:
            self.act(self.model)
        return True


@each_class
@pytest.mark.parametrize(
    "options",
    [
        {"replay_buffer_kwargs": {"priority_alpha": 0.5}, "n_steps": 2},
        {"policy_kwargs": {"net_arch": [], "n_critics": 1, "share_features_extractor": True}},
        {"policy_kwargs": {"activation_fn": nn.Tanh, "n_critics": 3}},
        {"policy_kwargs": {"optimizer_class": th.optim.SGD}, "learning_rate": 0.05},
        {
            "policy_kwargs": {"optimizer_class": th.optim.SGD},
            "learning_rate": 0.05,
            "layer_norm": True,
        },
    ],
    ids=["weights", "linear", "tanh", "sgd", "layer norm"],
)
def test_numpy_trains_as_autograd_does(cls, options, monkeypatch):
    ways = []
    quick = small(cls, **options).learn(20, Midway(lambda model: ways.append(model._runner)))
    monkeypatch.setattr(cls, "_is_fast", False)
    plain = small(cls, **options).learn(20, Midway(lambda model: ways.append(model._runner)))
    assert [way is not None for way in ways] == [True, False]
    th.testing.assert_close(quick.policy.state_dict(), plain.policy.state_dict(), atol=1e-5, rtol=0)
    assert quick.logger.name_to_value == pytest.approx(plain.logger.name_to_value, abs=1e-4)


def test_a_clipped_deviation_gets_no_gradient():
    model = small(sb3x.SAC)
    model.actor.log_std.bias.data[0] = 50.0
    before = model.actor.log_std.bias.detach().clone()
    assert (model.learn(14).actor.log_std.bias != before).tolist() == [False, True, True]


def test_wide_products_give_the_same_on_torchs_threads(monkeypatch):
    alone = small(sb3x.TD3).learn(16)
    monkeypatch.setattr("sb3x.fast.numpy.kernels._WORTH_THREADS", 0)
    monkeypatch.setattr(th, "get_num_threads", lambda: 2)
    threaded = small(sb3x.TD3).learn(16)
    th.testing.assert_close(threaded.policy.state_dict(), alone.policy.state_dict())


@each_class
def test_what_numpy_cannot_follow_is_left_to_torch(cls):
    assert small(cls, {"activation_fn": nn.GELU}).learn(1)._runner is None
    hooked = small(cls)
    hooked.critic.register_forward_hook(lambda *_: None)
    assert hooked.learn(1)._runner is None


@each_class
def test_a_layer_that_is_frozen_midway_stays_as_it_is(cls):
    kept = []

    def freeze(model):
        weight = model.critic.q_networks[0][0].weight
        kept.append(weight.requires_grad_(False).clone())

    model = small(cls).learn(22, Midway(freeze))
    assert th.equal(model.critic.q_networks[0][0].weight, kept[0])


@each_class
def test_a_copy_of_a_model_trains_as_the_original_does(cls):
    original = small(cls).learn(16)
    models = original, copy.deepcopy(original)
    for model in models:
        model.set_random_seed(1)
        model.learn(16)
    th.testing.assert_close(*(model.policy.state_dict() for model in models))


@pytest.mark.parametrize("cls", [sb3x.SAC, sb3x.TD3, sb3x.DiscreteSAC])
def test_layer_norm_is_in_the_critics_alone_and_is_trained_and_saved(cls, tmp_path):
    env = "CartPole-v1" if cls is sb3x.DiscreteSAC else "Pendulum-v1"
    options = {"learning_starts": 10, "batch_size": 8, "policy_kwargs": {"net_arch": [8, 8]}}
    cls("MlpPolicy", env, layer_norm=True, buffer_size=20, **options).learn(16).save(
        tmp_path / "it"
    )
    layers = cls.load(tmp_path / "it").policy.named_modules()
    norms = {name: layer for name, layer in layers if isinstance(layer, nn.LayerNorm)}
    assert [name.split(".")[0] for name in norms] == ["critic"] * 4 + ["critic_target"] * 4
    assert all(norm.bias.any() for norm in norms.values())
