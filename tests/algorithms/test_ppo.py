import copy

import gymnasium as gym
import numpy as np
import pytest
import sb3_contrib
import torch as th
from gymnasium import spaces
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.env_util import make_vec_env as stock_factory
from stable_baselines3.common.policies import ActorCriticPolicy

import sb3x
from sb3x.errors import InputError, MaskError, Notice
from tests.toys import QUICK, DictGates, FlatGates, Gates, InfoGates, violations

pytestmark = pytest.mark.slow

LEARNING = {"n_steps": 32, "batch_size": 64, "n_epochs": 5, "learning_rate": 3e-3, "seed": 0}


class Probe(gym.Env):
    """One step. Pays for the highest legal action if the cue is 1, and the lowest if it is -1."""

    observation_space = spaces.Box(-1, 1, (1,), np.float32)
    action_space = spaces.Discrete(5)

    def action_masks(self):
        return self.mask

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue = self.np_random.choice([-1, 1])
        self.mask = self.np_random.permutation([True, True, True, False, False])
        return np.float32([self.cue]), {}

    def step(self, action):
        best = np.flatnonzero(self.mask)[-1 if self.cue > 0 else 0]
        return np.float32([0]), float(action == best), True, False, {}


class Aim(Probe):
    action_space = spaces.Box(-1, 1, (1,), np.float32)

    def step(self, action):
        return np.float32([0]), 1 - abs(float(action[0]) - self.cue / 2), True, False, {}


class Constant(gym.Env):
    """Pays 1 and ends at once, by a timeout or for good."""

    observation_space = spaces.Box(-1, 1, (1,), np.float32)
    action_space = spaces.Discrete(2)

    def __init__(self, is_timeout, observation=1.0):
        self.is_timeout, self.observation = is_timeout, np.float32([observation])

    def reset(self, *, seed=None, options=None):
        return self.observation, {}

    def step(self, action):
        return self.observation, 1.0, not self.is_timeout, self.is_timeout, {}


@pytest.mark.parametrize(
    ("algorithm", "env"), [(sb3x.MaskablePPO, Probe), (sb3x.PPO, Probe), (sb3x.PPO, Aim)]
)
@pytest.mark.parametrize("activation", [th.nn.Tanh, th.nn.ELU], ids=["numpy", "autograd"])
def test_it_solves_a_probe(algorithm, env, activation):
    venv = sb3x.make_vec_env(env, 8, seed=0)
    model = algorithm("MlpPolicy", venv, policy_kwargs={"activation_fn": activation}, **LEARNING)
    assert sb3x.evaluate_policy(model.learn(6000), venv, 100)[0] > 0.9


@pytest.mark.parametrize(("is_timeout", "value"), [(True, 2), (False, 1)])
def test_timeouts_bootstrap_and_terminations_do_not(is_timeout, value):
    venv = sb3x.make_vec_env(Constant, 2, env_kwargs={"is_timeout": is_timeout})
    model = sb3x.PPO("MlpPolicy", venv, gamma=0.5, **LEARNING).learn(1500)
    assert model.policy.predict_values(th.ones(1, 1)).item() == pytest.approx(value, abs=0.1)


@pytest.mark.parametrize("policy", ["MlpPolicy", "PerAssetPolicy"])
def test_the_same_seed_gives_the_same_model(policy):
    def weights(seed):
        venv = sb3x.make_vec_env("Portfolio-v0", 4, env_kwargs={"episode_length": 20})
        model = sb3x.MaskablePPO(policy, venv, **QUICK | {"seed": seed})
        return model.learn(256).policy.parameters_to_vector()

    np.testing.assert_array_equal(weights(1), weights(1))
    assert (weights(1) != weights(2)).any()


def test_maskable_ppo_says_once_that_an_env_has_no_masks():
    with pytest.warns(Notice, match="CartPole-v1.* every action as legal") as notices:
        model = sb3x.MaskablePPO("MlpPolicy", "CartPole-v1", **QUICK).learn(96)
    assert len(notices) == 1
    assert model.predict(np.zeros(4))[0] in (0, 1)


@pytest.mark.parametrize(
    ("saver", "loader"),
    [(sb3x.PPO,) * 2, (sb3x.MaskablePPO,) * 2, (sb3_contrib.MaskablePPO, sb3x.MaskablePPO)],
)
def test_predict_without_masks_warns_after_loading_too(saver, loader, tmp_path):
    saver("MlpPolicy", FlatGates(), **QUICK).learn(32).save(tmp_path / "model")
    with pytest.warns(Notice, match="trained with action masks"):
        loader.load(tmp_path / "model").predict(np.zeros(3))


def test_predict_takes_masks_flat_or_nested_for_one_observation_or_many():
    model = sb3x.MaskablePPO("MlpPolicy", Gates(), **QUICK)
    nested = [[0, 0, 1], [1, 0], [0, 1, 0, 0]]
    flat = np.concatenate(nested).astype(bool)
    for masks in (nested, flat, flat[None]):
        assert model.predict(np.zeros(3), action_masks=masks)[0].tolist() == [2, 0, 1]
    for masks in (nested, flat, [nested], flat[None]):
        assert model.predict(np.zeros((1, 3)), action_masks=masks)[0].tolist() == [[2, 0, 1]]
    for masks in ([nested, flat], np.stack([flat, flat])):
        assert model.predict(np.zeros((2, 3)), action_masks=masks)[0].tolist() == [[2, 0, 1]] * 2
    in_dict = sb3x.PPO("MultiInputPolicy", DictGates(), **QUICK)
    assert in_dict.predict({"x": [0, 0, 0], "time": 1}, action_masks=flat)[0].tolist() == [2, 0, 1]


def test_predict_refuses_bad_input():
    model = sb3x.PPO("MlpPolicy", Gates(), **QUICK)
    with pytest.raises(MaskError, match="all False"):
        model.predict(np.zeros(3), action_masks=np.zeros(9, bool))
    with pytest.raises(MaskError, match="3 action masks for 2 envs"):
        model.predict(np.zeros((2, 3)), action_masks=np.ones((3, 9), bool))
    with pytest.raises(InputError, match="observation alone"):
        model.predict(Gates().reset())
    with pytest.raises(FloatingPointError):
        model.predict(np.full(3, np.nan))


def test_nan_stops_training():
    with pytest.raises(FloatingPointError, match="NaN"):
        sb3x.PPO("MlpPolicy", Constant(False, np.nan), **QUICK).learn(32)


def test_masking_can_be_turned_off_as_in_stock():
    venv = stock_factory(FlatGates, seed=0)
    sb3x.MaskablePPO("MlpPolicy", venv, **QUICK).learn(32, use_masking=False)
    assert violations(venv) > 0


def test_masks_hold_when_training_is_stopped_continued_and_moved():
    venv = stock_factory(InfoGates, 2, seed=0)
    model = sb3x.PPO("MlpPolicy", venv, **QUICK)
    model.learn(64, callback=lambda step, _: step["n_steps"] < 3)
    model.learn(64, reset_num_timesteps=False)
    model.learn(64)
    model.set_env(other := stock_factory(FlatGates, 2))
    model.learn(64, reset_num_timesteps=False)
    assert (violations(venv), violations(other)) == (0, 0)


def test_callbacks_see_sb3s_locals():
    seen = {}
    model = sb3x.MaskablePPO("MlpPolicy", sb3x.make_vec_env(FlatGates, 2), **QUICK)
    model.learn(64, callback=lambda step, _: seen.update(step) or True)
    shapes = {"obs_tensor": (2, 3), "actions": (2, 3), "values": (2, 1), "log_probs": (2,)}
    shapes |= {"action_masks": (2, 9), "new_obs": (2, 3), "rewards": (2,), "dones": (2,)}
    assert {name: tuple(seen[name].shape) for name in shapes} == shapes


def test_frozen_weights_and_hooks_are_honoured():
    model = sb3x.PPO("MlpPolicy", Gates(), **QUICK)
    frozen = model.policy.action_net.weight.requires_grad_(False)
    before, steps = frozen.clone(), []
    model.policy.optimizer.register_step_post_hook(lambda *_: steps.append(1))
    model.learn(96)
    assert th.equal(frozen, before)
    assert len(steps) == 3

    hooked, calls = sb3x.PPO("MlpPolicy", Gates(), **QUICK), []
    hooked.policy.action_net.register_forward_hook(lambda *_: calls.append(1))
    hooked.learn(32)
    assert len(calls) == 33


@pytest.mark.parametrize("policy", ["MlpPolicy", "PerAssetPolicy"])
def test_predict_follows_a_policy_that_is_changed_in_place(policy):
    model = sb3x.MaskablePPO(policy, "Portfolio-v0", **QUICK)
    observations = np.random.default_rng(0).random((4, *model.observation_space.shape))
    masks = np.tile([[True, True, False], [True] * 3], (2, 20))

    def checked_actions(model):
        found, wanted = (
            each.predict(observations, deterministic=True, action_masks=masks)[0]
            for each in (model, model.policy)
        )
        np.testing.assert_array_equal(found, wanted)
        return found.tobytes()

    seen = [checked_actions(model)]
    model = copy.deepcopy(model)
    for weights in model.policy.parameters():
        weights.data.normal_(std=0.1)
    seen.append(checked_actions(model))
    th.nn.utils.vector_to_parameters(
        -th.from_numpy(model.policy.parameters_to_vector()), model.policy.parameters()
    )
    seen.append(checked_actions(model))
    model.policy.action_net.register_forward_hook(lambda _module, _inputs, logits: -logits)
    assert len({*seen, checked_actions(model)}) == 4


def test_parts_that_cannot_take_masks_are_refused():
    class OwnPolicy(ActorCriticPolicy):
        def forward(self, obs, deterministic=False):
            return super().forward(obs, deterministic)

    class OwnBuffer(RolloutBuffer):
        pass

    with pytest.raises(MaskError, match="OwnPolicy"):
        sb3x.PPO(OwnPolicy, FlatGates(), **QUICK).learn(32)
    with pytest.raises(MaskError, match="OwnBuffer"):
        sb3x.PPO("MlpPolicy", FlatGates(), rollout_buffer_class=OwnBuffer, **QUICK).learn(32)


@pytest.mark.gpu
def test_masks_hold_on_a_gpu():
    venv = sb3x.make_vec_env(FlatGates, 2)
    model = sb3x.MaskablePPO("MlpPolicy", venv, device="cuda", **QUICK).learn(128)
    sb3x.evaluate_policy(model, venv)
    assert violations(venv) == 0
