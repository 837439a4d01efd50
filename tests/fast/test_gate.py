"""However a user reaches into a model, sb3x does what its plain torch path and SB3 do."""

import copy
import functools
import pickle
from unittest.mock import Mock

import numpy as np
import pytest
import sb3_contrib
import stable_baselines3
import torch as th
from gymnasium import spaces
from stable_baselines3.common.callbacks import BaseCallback
from torch import nn
from torch.nn.utils import prune

import sb3x
from sb3x.algorithms.base import MaskedAlgorithm
from sb3x.errors import InputError, MaskError, Notice
from sb3x.fast import gate
from sb3x.losses.ppo import ClippedObjective
from tests.algorithms.test_contract import CASES, weights
from tests.toys import FlatGates

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:The env's actions are flattened"),
]

LEARNERS = {
    case.algorithm.name: case
    for case in CASES
    if issubclass(case.cls, MaskedAlgorithm) and case.cls is not sb3x.RandomAgent
}
WAYS = []
"""Each changes a model, yields while it trains, checks that the change held, and undoes it."""


def way(function):
    WAYS.append(function)
    return function


def trained_layers(model):
    named = model.policy.named_modules()
    return [m for name, m in named if "target" not in name and "weight" in m._parameters]


def acting_layer(model):
    """The last of the net that acts, which every path must both run and train."""
    policy = model.policy
    net = next(getattr(policy, n) for n in NETS if hasattr(policy, n))
    return [layer for layer in trained_layers(model) if layer in set(net.modules())][-1]


NETS = ("action_net", "quantile_net", "q_net", "actor")


def optimizers(model):
    owners = (getattr(model.policy, name, None) for name in ("actor", "critic"))
    found = (getattr(owner, "optimizer", None) for owner in (model.policy, *owners))
    return [optimizer for optimizer in found if optimizer is not None]


def counted(register, answer=lambda *_: None):
    hook = Mock(side_effect=answer)
    with register(lambda *args: hook(*args)):
        yield
    assert hook.called


@way
def forward_hook_on_a_layer(model):
    yield from counted(acting_layer(model).register_forward_hook, lambda _, __, out: 0.9 * out)


@way
def forward_hook_on_the_net(model):
    policy = model.policy
    net = next((getattr(policy, n) for n in NETS[1:] if hasattr(policy, n)), policy)
    if hasattr(net, "log_probs"):  # DiscreteSAC's actor is not called as a whole.
        net = policy.critic
    yield from counted(net.register_forward_hook)


@way
def global_hook(model):
    yield from counted(nn.modules.module.register_module_forward_pre_hook)


@way
def gradient_hook(model):
    yield from counted(acting_layer(model).weight.register_hook, lambda grad: 0.5 * grad)


@way
def hook_after_the_gradient(model):
    yield from counted(acting_layer(model).weight.register_post_accumulate_grad_hook)


@way
def optimizer_hook(model):
    yield from counted(optimizers(model)[0].register_step_pre_hook)


@way
def method_on_a_layer(model):
    layer = acting_layer(model)
    spy = layer.forward = Mock(side_effect=layer.forward)
    yield
    del layer.forward
    assert spy.called


@way
def new_memory_for_weights(model):
    weight = acting_layer(model).weight
    weight.data = 0.5 * weight.data
    before = weight.data.clone()
    yield
    assert not th.equal(weight, before)


@way
def cleared_optimizers(model):
    for optimizer in optimizers(model):
        optimizer.state.clear()
    yield
    assert all(optimizer.state for optimizer in optimizers(model))


@way
def frozen_actor(model):
    net = getattr(model.policy, "actor", acting_layer(model))
    before = copy.deepcopy(net.requires_grad_(False).state_dict())
    yield
    th.testing.assert_close(net.state_dict(), before, rtol=0, atol=0)
    net.requires_grad_(True)


@way
def pruning(model):
    layer = acting_layer(model)
    prune.l1_unstructured(layer, "weight", 0.5)
    pruned, before = layer.weight_mask == 0, layer.weight
    yield
    assert layer.weight is not before  # Its hook has run.
    assert not layer.weight[pruned].any()
    prune.remove(layer, "weight")


class Reacher(BaseCallback):
    """Takes each way in turn for some updates, and between them leaves the model stock."""

    def __init__(self, ways, every):
        super().__init__()
        self.waiting, self.every, self.current, self.was_fast = list(ways), every, None, []

    def _on_step(self):
        turn, left = divmod(self.n_calls, self.every)
        if not left and turn % 2:
            self.was_fast.append(getattr(self.model, "_is_fast", None))
            if not self.waiting:
                return False
            self.current = self.waiting.pop(0)(self.model)
            next(self.current)
        elif not left:
            next(self.current, None)
        return True


@pytest.mark.parametrize("case", LEARNERS.values(), ids=LEARNERS)
def test_every_way_in_holds_and_trains_as_on_the_plain_path(case, monkeypatch):
    def train():
        quick = {"learning_rate": 1e-4, "critic_learning_rate": 1e-4, "actor_learning_rate": 1e-4}
        quick |= {"n_epochs": 1, "batch_size": 8, "learning_starts": 0, "train_freq": 2}
        quick |= {"n_steps": 2} if "n_epochs" in case.algorithm.settings.model_fields else {}
        monkeypatch.setattr(type(case), "settings", {**settings, **quick, "gamma": 0.0})
        model, reacher = case.model(), Reacher(WAYS, every=4)
        model.learn(10_000, reacher)
        assert not reacher.waiting
        return weights(model), reacher.was_fast

    settings = case.settings
    fast, was_fast = train()
    assert all(was_fast)
    monkeypatch.setattr(MaskedAlgorithm, "_is_fast", False)
    np.testing.assert_allclose(fast, train()[0], atol=2e-4)


ROLLOUTS = {"n_steps": 4}
REPLAY = {"learning_starts": 0, "train_freq": 1, "batch_size": 4, "buffer_size": 200}
STOCK = {
    "PPO": ("Pendulum-v1", ROLLOUTS | {"batch_size": 4, "n_epochs": 1}),
    "A2C": ("CartPole-v1", ROLLOUTS),
    "MaskablePPO": (FlatGates, ROLLOUTS | {"batch_size": 4, "n_epochs": 1}),
    "DQN": ("CartPole-v1", REPLAY | {"exploration_initial_eps": 0, "exploration_final_eps": 0}),
    "QRDQN": ("CartPole-v1", REPLAY | {"exploration_initial_eps": 0, "exploration_final_eps": 0}),
    "SAC": ("Pendulum-v1", REPLAY),
    "TD3": ("Pendulum-v1", REPLAY),
    "DDPG": ("Pendulum-v1", REPLAY),
}
ON_REPLAY = ["DQN", "QRDQN", "SAC", "TD3", "DDPG"]


def both(name):
    return getattr(sb3x, name), getattr(stable_baselines3, name, None) or getattr(sb3_contrib, name)


def small(cls, name, env=None, **more):
    default_env, settings = STOCK[name]
    venv = sb3x.make_vec_env(env or default_env, seed=0)
    return cls("MlpPolicy", venv, policy_kwargs={"net_arch": [8]}, seed=0, **settings | more)


@pytest.mark.parametrize("name", STOCK)
def test_the_same_ways_hold_in_sb3(name):
    """But for pruning, with which SB3's target networks fail."""
    ways = [each for each in WAYS if each is not pruning or name not in ON_REPLAY]
    for cls in both(name):
        reacher = Reacher(ways, every=5)
        small(cls, name).learn(10_000, reacher)
        assert not reacher.waiting


class Actions(BaseCallback):
    def _init_callback(self):
        self.taken = []

    def _on_step(self):
        self.taken.append(self.locals["actions"].item())
        return True


def taken(model, steps=12):
    model.learn(steps, actions := Actions())
    return actions.taken


@pytest.mark.parametrize("name", ON_REPLAY)
@pytest.mark.parametrize("place", ["net", "policy", "policy.predict", "model.predict", "space"])
def test_a_users_way_of_choosing_decides_the_actions_as_in_sb3(name, place):
    is_box = "Pendulum" in STOCK[name][0]
    own = th.full((1, 1), 0.5) if is_box else th.ones(1).long()  # Both are 1 to the env.
    scaled = np.ones((1, 1) if is_box else 1, own.numpy().dtype)
    for cls in both(name):
        model = small(cls, name, learning_starts=99 if place == "space" else 0)
        policy = model.policy
        if place == "space":
            model.action_space.sample = lambda: scaled[0]
        elif place.endswith("predict"):
            (model if "model" in place else policy).predict = lambda *_, **__: (scaled, None)
        elif place == "policy":
            policy._predict = lambda *_, **__: own
        elif is_box:
            weight = acting_layer(model).weight
            policy.actor.forward = lambda obs, *_, w=weight: 0 * w.sum() + own.expand(len(obs), 1)
        else:
            net = policy.q_net if hasattr(policy, "q_net") else policy.quantile_net
            net._predict = lambda *_, **__: own
        assert taken(model) == [1] * 12
        if place != "space":
            assert model.predict(model.env.reset(), deterministic=True)[0].item() == 1


def one_choice():
    return FlatGates(spaces.Discrete(5))


@pytest.mark.parametrize("name", ["DQN", "QRDQN", "NoisyDQN", "C51"])
def test_masks_hold_through_overrides_that_know_nothing_of_them(name):
    class Mine(getattr(sb3x, name)):
        def predict(self, observation, state=None, episode_start=None, deterministic=False):
            return super().predict(observation, state, episode_start, deterministic)

    model = small(Mine, "DQN", one_choice)
    model.policy._predict = spy = Mock(side_effect=model.policy._predict)
    model.learn(40)
    assert (spy.call_count, model.env.illegal_actions) == (40, 0)
    model.policy._predict = lambda *_, **__: th.zeros(1).long()
    with pytest.raises(MaskError, match="QPolicy chose an action that the env's mask forbids"):
        model.learn(40)


@pytest.mark.parametrize(
    ("name", "method"),
    [("SAC", m) for m in ("_actor_loss", "_next_value", "_taken_values", "_wanted_entropy")]
    + [("TD3", "_target"), ("DDPG", "_target")],
)
@pytest.mark.parametrize("place", ["subclass", "instance", "stock class"])
def test_an_overridden_formula_is_used(name, method, place, monkeypatch):
    cls, calls = getattr(sb3x, name), []
    stock = getattr(cls, method)

    @functools.wraps(stock)
    def spy(*args):
        calls.append(1)
        return stock(*args)

    model = small(type("Mine", (cls,), {method: spy}) if place == "subclass" else cls, name)
    model.learn(1)
    if place == "instance":
        setattr(model, method, functools.partial(spy, model))
    elif place == "stock class":
        monkeypatch.setattr(cls, method, spy)
    calls.clear()
    model.learn(5)
    assert len(calls) == 5


def test_an_objectives_own_gains_are_used():
    class Flat(ClippedObjective):
        def _gains(self, advantages, log_prob, log_ratio):
            return 0 * log_prob

    class Mine(sb3x.PPO):
        def _objective(self):
            return Flat(**vars(super()._objective()))

    model = small(Mine, "PPO")
    before = model.policy.action_net.weight.clone()
    assert th.equal(model.learn(8).policy.action_net.weight, before)


@pytest.mark.parametrize("name", ["PPO", "DQN", "SAC"])
def test_a_trained_model_pickles_and_its_copy_trains_its_own_weights(name):
    model = small(getattr(sb3x, name), name).learn(8)
    twin, before = pickle.loads(pickle.dumps(model)), weights(model)
    assert not np.array_equal(weights(twin.learn(8)), before)
    np.testing.assert_array_equal(weights(model), before)


def test_a_subclass_that_only_adds_stays_fast():
    class Mine(sb3x.SAC):
        def __init__(self, *args, **kwargs):
            super().__init__(*args, **kwargs)

        def describe(self):
            return "mine"

    assert small(Mine, "SAC").learn(2)._runner
    assert gate.overridden(Mine.__new__(Mine)) == set()


@pytest.mark.parametrize(
    ("name", "setting", "value"),
    [(name, "gamma", 0.1) for name in ON_REPLAY]
    + [("DQN", "n_steps", 3), ("DQN", "max_grad_norm", 1e-9), ("DQN", "target_update_interval", 1)]
    + [("SAC", "ent_coef", 0.3), ("SAC", "target_entropy", 5.0), ("SAC", "tau", 0.5)]
    + [("TD3", "policy_delay", 1), ("TD3", "target_policy_noise", 2.0), ("TD3", "batch_size", 2)]
    + [("PPO", "vf_coef", 0.0), ("PPO", "n_epochs", 2), ("A2C", "ent_coef", 1.0)],
)
def test_a_setting_that_is_changed_later_counts_as_if_given_at_first(name, setting, value):
    def trained(at_first, later):
        model = small(getattr(sb3x, name), name, **at_first)
        vars(model).update(later)
        return weights(model.learn(16))

    changed = trained({}, {setting: value})
    np.testing.assert_array_equal(changed, trained({setting: value}, {}))
    assert not np.array_equal(changed, trained({}, {}))


def test_a_loaded_buffer_follows_the_loaded_models_settings(tmp_path):
    model = small(sb3x.DQN, "DQN").learn(8)
    model.save(tmp_path / "model")
    model.save_replay_buffer(tmp_path / "replay")
    model = sb3x.DQN.load(tmp_path / "model", model.env, gamma=0.5, n_steps=2)
    model.load_replay_buffer(tmp_path / "replay")
    assert set(model._replay(64).discounts.ravel().tolist()) == {0.25, 0.5}


def test_a_gamma_that_sb3s_rollouts_would_not_heed_is_named():
    model = small(sb3x.PPO, "PPO")
    model.gamma = 0.5
    with pytest.warns(Notice, match="rollout_buffer.gamma. Set that too"):
        model.learn(4)
    model.rollout_buffer.gamma = 0.5
    model.learn(4)


@pytest.mark.parametrize("name", ["MADDPG", "DCG", "QMIX"])
@pytest.mark.parametrize("is_shared", [True, False])
def test_every_layer_of_a_team_is_called_and_hooks_change_nothing(name, is_shared):
    def train(called):
        env = sb3x.make_vec_env("MPESpread-v0", seed=0, env_kwargs={"max_cycles": 3})
        options = {"recurrent": True, "share_parameters": is_shared, "learning_starts": 3}
        model = getattr(sb3x, name)("MlpPolicy", env, batch_size=2, seed=0, **options)
        layers = trained_layers(model) if called is not None else []
        for layer in layers:
            layer.register_forward_hook(lambda layer, *_: called.add(layer))
        model.learn(6)
        assert set(layers) == (called or set())
        return weights(model)

    np.testing.assert_allclose(train(set()), train(None), atol=1e-4)


def test_what_cannot_be_heeded_is_refused():
    model = small(sb3x.C51, "DQN")
    model.q_net.forward = Mock()
    with pytest.raises(InputError, match=r"Override outputs\(\) instead"):
        model.learn(4)
    model = LEARNERS["pdqn"].model()
    model.predict = Mock()
    with pytest.raises(InputError, match="cannot collect through it"):
        model.learn(100)
