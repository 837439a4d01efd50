"""The on-policy learners give each part of a flat Box its own distribution."""

import tarfile
import warnings

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3
import torch as th
from gymnasium import spaces
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.vec_env import DummyVecEnv

import sb3x
from sb3x.wrappers import FlattenAction
from tests.exports import Shapes
from tests.store_runs import STORE
from tests.structured import Workshop
from tests.toys import QUICK

pytestmark = pytest.mark.filterwarnings("ignore:The env's actions")


class Kiln(gym.Env):
    """Each fuel has a heat of its own to set, and the best count of logs follows the weather."""

    observation_space = spaces.Box(-1, 1, (1,), np.float32)
    HEATS = spaces.Tuple([spaces.Box(0, 100, ())] * 2 + [spaces.Box(1, 9, (), np.int8)])
    action_space = spaces.Tuple([spaces.Discrete(3), HEATS])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.weather = self.np_random.choice(np.float32([-1, 1]), 1)
        return self.weather, {}

    def step(self, action):
        fuel, (_, heat, logs) = action
        is_warm = self.weather[0] > 0
        reward = 1 - abs(heat - 70) / 100 if is_warm else 1 - abs(int(logs) - 3) / 8
        return self.weather, float(reward * (fuel == 2 - is_warm)), True, False, {}


def workshop(form="nested"):
    return sb3x.make_vec_env(Workshop, 2, seed=0, env_kwargs={"form": form})


@pytest.mark.slow
def test_ppo_learns_a_choice_with_a_float_and_an_integer():
    venv = sb3x.make_vec_env(Kiln, 16, seed=0)
    model = sb3x.PPO("MlpPolicy", venv, 3e-3, 16, 128, 4, seed=0).learn(6000)
    cold, warm = map(venv.action_layout.decode, model.predict([[-1], [1]], deterministic=True)[0])
    assert (cold[0], cold[1][2], warm[0]) == (2, 3, 1)
    assert warm[1][1] == pytest.approx(70, abs=6)


@pytest.mark.parametrize("form", ["nested", "info"])
def test_the_policy_gets_the_masks_and_its_own_methods_agree_with_the_rollout(form):
    model = sb3x.PPO("MlpPolicy", workshop(form), 0.0, **QUICK).learn(32)
    buffer = model.rollout_buffer
    observations, actions, masks = (
        th.tensor(each).flatten(0, 1)
        for each in (buffer.observations, buffer.actions, buffer.action_masks)
    )
    assert masks.sum(1).tolist() == [4] * len(masks)
    assert masks[actions[:, 1:] == 1].all()
    log_prob = model.policy.get_distribution(observations).apply_masking(masks).log_prob(actions)
    np.testing.assert_allclose(log_prob.detach(), buffer.log_probs.ravel(), atol=1e-5)


def test_without_masks_the_decoder_finds_the_same_legal_action():
    venv = workshop()
    model, observations = sb3x.PPO("MlpPolicy", venv, **QUICK).learn(32), venv.reset()
    model.policy.action_net.bias.data[1:5] = th.tensor([2.0, 5.0, 3.0, 4.0])  # Beyond any clipping.
    mask, decode = np.array([1, 0, 1, 1, 1, 0, 0], bool), venv.action_layout.decode
    without, masked = (
        model.predict(observations[0], deterministic=True, action_masks=each)[0]
        for each in (None, mask)
    )
    assert decode(without, mask) == decode(masked)
    assert decode(masked)["tool"] == 4


@pytest.mark.parametrize("centre", [0.0, 1.2, -9.0])
@pytest.mark.parametrize("actions", ["paired", "nest", "count", "choices"])
def test_numpy_draws_and_learns_what_torch_does(actions, centre):
    def make():
        env = Shapes(actions.replace("count", "box"))
        env.action_space = (
            spaces.Box(0, 5, (2,), np.int8) if actions == "count" else env.action_space
        )
        return FlattenAction(env)

    def learn(is_watched):
        venv = sb3x.make_vec_env(make, 2, seed=0)
        nets = {"optimizer_class": th.optim.SGD}  # Whose steps show the gradients' sizes.
        model = sb3x.PPO(
            "MlpPolicy", venv, 0.5, 16, 16, 1, ent_coef=0.3, policy_kwargs=nets, seed=0
        )
        model.policy.action_net.bias.data[:] = centre
        if is_watched:  # Which closes the gate.
            model.policy.value_net.register_forward_hook(lambda *_: None)
        model.learn(32)
        assert type(model._runner).__name__.startswith("Numpy") != is_watched
        learnt = [weights.detach() for weights in model.policy.parameters()]
        return (
            th.tensor(model.rollout_buffer.actions),
            th.tensor(model.rollout_buffer.log_probs),
            learnt,
        )

    th.testing.assert_close(learn(False), learn(True), atol=2e-4, rtol=1e-3)


def test_sb3_loads_the_zip_and_acts_alike(tmp_path):
    model = sb3x.PPO("MlpPolicy", workshop("free"), **QUICK).learn(32)
    model.save(tmp_path / "model")
    stock = stable_baselines3.PPO.load(tmp_path / "model", workshop("free"))
    observations = np.random.default_rng(0).random((8, 2), np.float32)
    found, expected = (each.predict(observations, deterministic=True)[0] for each in (stock, model))
    np.testing.assert_allclose(found, expected, atol=1e-6)
    assert stock.learn(64).num_timesteps == 64


@pytest.mark.parametrize("way", ["load", "set_parameters"])
def test_weights_that_were_learnt_as_a_gaussian_stay_one(way, tmp_path):
    stock = stable_baselines3.PPO("MlpPolicy", workshop(), **QUICK).learn(32)
    stock.save(path := tmp_path / "model")
    if way == "load":
        model = sb3x.PPO.load(path, workshop())
    else:
        (model := sb3x.PPO("MlpPolicy", workshop(), **QUICK)).set_parameters(path)
    observations = np.random.default_rng(0).random((8, 2), np.float32)
    found, expected = (
        (th.manual_seed(0), each.predict(observations)[0])[1] for each in (model, stock)
    )
    np.testing.assert_array_equal(found, expected)
    model.learn(32).save(path)
    assert type(sb3x.PPO.load(path, workshop()).policy) is ActorCriticPolicy


@pytest.mark.slow
@pytest.mark.parametrize("way", ["resume", "init_from"])
def test_a_run_that_was_stored_as_a_gaussian_goes_on_as_one(way, tmp_path):
    with tarfile.open(STORE / "format1-gaussian_ppo.tar.xz") as files:
        files.extractall(tmp_path, filter="data")
    folders = {way: tmp_path / "run"} | ({} if way == "resume" else {"run_dir": tmp_path / "new"})
    with warnings.catch_warnings(action="ignore"):
        run = sb3x.train(**folders, n_timesteps=96, progress_bar=False)
    assert type(sb3x.load(run.path, "last").model.policy) is ActorCriticPolicy


@pytest.mark.parametrize("answer", [None, [], [True]])
def test_a_vec_env_that_cannot_say_how_it_is_wrapped_still_trains(answer):
    venv = DummyVecEnv([lambda: gym.make("Pendulum-v1")])
    venv.env_is_wrapped = lambda *_: answer
    assert sb3x.A2C("MlpPolicy", venv).learn(5).num_timesteps == 5


class OwnPolicy(ActorCriticPolicy):
    def forward(self, obs, deterministic=False):
        return super().forward(obs, deterministic)


class OwnTrain(sb3x.PPO):
    train = stable_baselines3.PPO.train


class OwnBuffer(RolloutBuffer):
    pass


@pytest.mark.parametrize(
    ("algorithm", "policy", "settings"),
    [
        (sb3x.PPO, OwnPolicy, {}),
        (OwnTrain, "MlpPolicy", {}),
        (sb3x.PPO, "MlpPolicy", {"rollout_buffer_class": OwnBuffer}),
        (sb3x.PPO, "MlpPolicy", {"use_sde": True}),
    ],
)
def test_code_that_counts_on_a_gaussian_keeps_it(algorithm, policy, settings):
    model = algorithm(policy, workshop(), **QUICK, **settings).learn(32)
    assert not model.masks_its_box
    assert np.abs(model.rollout_buffer.actions).max() > 1
