import math

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3
import torch as th
from gymnasium import spaces
from stable_baselines3 import HerReplayBuffer
from stable_baselines3.common.envs import BitFlippingEnv
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize
from torch import nn

import sb3x
from sb3x.errors import InputError
from sb3x.fast.numpy import numpy_runner
from tests.toys import FlatGates, Gates

pytestmark = pytest.mark.slow


def small(cls, env="Pendulum-v1", policy="MlpPolicy", policy_kwargs=(), **options):
    options = {"buffer_size": 1000, "learning_starts": 20, "batch_size": 16, "seed": 0} | options
    policy_kwargs = {"net_arch": [16], **dict(policy_kwargs)}
    return cls(policy, env, policy_kwargs=policy_kwargs, device="cpu", **options)


in_each_way = pytest.mark.parametrize("in_numpy", [False, True], ids=["torch", "numpy"])


def twins(name, in_numpy, **options):
    """Our model and SB3's, with the same weights and the same replay."""
    ours = small(getattr(sb3x, name), learning_starts=100, **options).learn(60)
    if in_numpy:
        ours._runner = numpy_runner(ours, None)
    else:
        ours._runner = None
    stock = small(getattr(stable_baselines3, name), learning_starts=100, **options).learn(1)
    stock.policy.load_state_dict(ours.policy.state_dict())
    stock.replay_buffer = ours.replay_buffer
    return ours, stock


def assert_same_weights(ours, stock):
    th.testing.assert_close(ours.policy.state_dict(), stock.policy.state_dict(), atol=1e-5, rtol=0)


@in_each_way
@pytest.mark.parametrize("name", ["TD3", "DDPG"])
def test_a_deterministic_update_is_sb3s(name, in_numpy):
    models = twins(name, in_numpy, n_steps=3)
    for model in models:
        model.set_random_seed(0)
        model.train(6, 16)
    assert_same_weights(*models)


@in_each_way
@pytest.mark.parametrize("ent_coef", ["auto_0.5", 0.2])
def test_sacs_update_is_sb3s(ent_coef, in_numpy, monkeypatch):
    models = ours, stock = twins("SAC", in_numpy, ent_coef=ent_coef, learning_rate=1e-2)
    # The two draw their noise in different orders, so give every draw the same.
    noise = th.linspace(-2, 2, 16)[:, None]
    monkeypatch.setattr(th, "randn_like", lambda _: noise.clone())
    monkeypatch.setattr(th.distributions.normal, "_standard_normal", lambda *_, **__: noise)
    for model in models:
        np.random.seed(0)
        model.train(6, 16)
    assert_same_weights(*models)
    logged = ours.logger.name_to_value["train/ent_coef"]
    assert logged == pytest.approx(stock.logger.name_to_value["train/ent_coef"])
    assert ours.target_entropy == -1


@pytest.mark.parametrize("name", ["SAC", "TD3", "DDPG"])
def test_zips_pass_both_ways(name, tmp_path):
    for writer, reader in [(sb3x, stable_baselines3), (stable_baselines3, sb3x)]:
        model = small(getattr(writer, name)).learn(25)
        model.save(tmp_path / "model.zip")
        loaded = getattr(reader, name).load(tmp_path / "model.zip", gym.make("Pendulum-v1"), "cpu")
        obs = np.ones(3, np.float32)
        assert loaded.predict(obs, deterministic=True)[0] == model.predict(obs, None, None, True)[0]
        assert loaded.learn(25)._n_updates == 10


@pytest.mark.parametrize("cls", [sb3x.SAC, sb3x.TD3, sb3x.DDPG])
def test_the_actor_and_the_critic_have_their_own_learning_rates(cls):
    model = small(cls, actor_learning_rate=lambda left: 0.25 + left, critic_learning_rate=1e-5)
    model.learn(24)
    assert model.actor.optimizer.param_groups[0]["lr"] == 0.25
    assert model.critic.optimizer.param_groups[0]["lr"] == 1e-5


def test_noise_follows_its_schedule():
    venv = sb3x.make_vec_env("Pendulum-v1", n_envs=50, seed=0)
    options = {"noise_std": 0.2, "noise_std_final": 0.0, "learning_starts": 0, "gradient_steps": 0}
    model = small(sb3x.TD3, venv, **options)
    model.actor.mu[-2].weight.data.zero_()
    model.learn(1000)
    spread = model.replay_buffer.gather(np.arange(1000)).actions.view(5, 200).std(1)
    assert spread.tolist() == pytest.approx([0.185, 0.145, 0.105, 0.066, 0.027], rel=0.2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"noise_type": "ornstein_uhlenbeck"}, "Did you mean"),
        ({"noise_std_final": 0.1}, "needs a noise_std"),
        ({"noise_std": 0.1, "action_noise": NormalActionNoise(np.zeros(1), np.ones(1))}, "both"),
    ],
)
def test_bad_noise_is_named(options, message):
    with pytest.raises(InputError, match=message):
        small(sb3x.TD3, **options)


def test_gsde_explores():
    model = small(sb3x.SAC, use_sde=True, sde_sample_freq=2, use_sde_at_warmup=True)
    before = model.actor.log_std.detach().clone()
    assert not th.equal(model.learn(30).actor.log_std, before)


@pytest.mark.parametrize(
    ("target", "expected"),
    [("auto", [0.0, 0.5 * math.log(2), 0.5 * math.log(4)]), (1.0, [0, 0.98 * math.log(2), 1.0])],
)
def test_the_target_entropy_of_a_choice_is_within_reach(target, expected):
    model = small(sb3x.DiscreteSAC, FlatGates(spaces.Discrete(4)), target_entropy=target).learn(3)
    masks = th.arange(4) < th.tensor([[1], [2], [4]])
    batch = model.replay_buffer.sample(3)._replace(action_masks=masks)
    assert model._wanted_entropy(batch).tolist() == pytest.approx(expected)


def test_discrete_sac_holds_its_entropy_at_the_target():
    venv = sb3x.make_vec_env(lambda: FlatGates(spaces.Discrete(6)), n_envs=4, seed=0)
    model = small(sb3x.DiscreteSAC, venv, learning_rate=2e-2, gamma=0.0, batch_size=64)
    model.learn(1200).train(20, 256)
    wanted = model._wanted_entropy(model.replay_buffer.sample(1000)).mean().item()
    assert model.logger.name_to_value["train/entropy"] == pytest.approx(wanted, rel=0.2)


def test_replay_is_raw_under_normalisation():
    venv = VecNormalize(sb3x.make_vec_env("Pendulum-v1", env_kwargs={"max_episode_steps": 9}))
    batch = small(sb3x.SAC, venv).learn(30).replay_buffer.gather(np.arange(30))
    for obs in (batch.observations, batch.next_observations):
        assert obs[:, :2].norm(dim=1).tolist() == pytest.approx([1.0] * 30, abs=1e-4)
    assert not batch.dones.any()
    assert not th.equal(batch.next_observations[8], batch.observations[9])


def test_a_frame_stack_above_normalisation_trains():
    venv = VecFrameStack(VecNormalize(sb3x.make_vec_env("Pendulum-v1", n_envs=2)), 3)
    model = small(sb3x.SAC, venv).learn(40)
    newest = model.replay_buffer.gather(np.array([38, 39])).next_observations
    assert np.array_equal(newest, model._last_obs)


class Mixed(Gates):
    def __init__(self):
        super().__init__(spaces.Discrete(3))
        screen = spaces.Box(0, 255, (36, 40, 3), np.uint8)
        self.observation_space = spaces.Dict(screen=screen, x=self.observation_space)

    def _draw(self):
        screen = self.np_random.integers(256, size=(36, 40, 3), dtype=np.uint8)
        return {"screen": screen, "x": super()._draw()}


def test_a_picture_beside_a_normalised_vector_trains():
    venv = VecNormalize(sb3x.make_vec_env(Mixed), norm_obs_keys=["x"])
    model = small(sb3x.Rainbow, venv, "MultiInputPolicy").learn(24)
    newest = model.replay_buffer.gather(np.array([23])).next_observations
    assert np.array_equal(newest["screen"], model._last_obs["screen"])
    assert np.array_equal(newest["x"], venv.get_original_obs()["x"])


def test_returns_do_not_run_across_a_reset_or_skip_a_stopped_step():
    model = small(sb3x.SAC, n_steps=3, gamma=0.5).learn(5).learn(5, lambda *_: False)
    model.learn(2, reset_num_timesteps=False)
    batch = model.replay_buffer.gather(np.arange(8))
    assert batch.discounts.ravel().tolist() == [0.125] * 3 + [0.25, 0.5, 0.125, 0.25, 0.5]


def test_a_saved_replay_buffer_goes_on(tmp_path):
    first, second = small(sb3x.SAC).learn(10), small(sb3x.SAC)
    first.save_replay_buffer(tmp_path / "replay.pkl")
    second.load_replay_buffer(tmp_path / "replay.pkl")
    assert second.learn(5).replay_buffer.size() == 15


def test_hindsight_replay_works_unless_it_lacks_an_option():
    arguments = sb3x.DQN, BitFlippingEnv(3, max_steps=3), "MultiInputPolicy"
    assert small(*arguments, replay_buffer_class=HerReplayBuffer).learn(40)._n_updates == 5
    with pytest.raises(InputError, match="HerReplayBuffer cannot replay with n_steps"):
        small(*arguments, replay_buffer_class=HerReplayBuffer, n_steps=3)


class Normed(BaseFeaturesExtractor):
    def __init__(self, space):
        super().__init__(space, 3)
        self.norm = nn.BatchNorm1d(3)

    def forward(self, obs):
        return self.norm(obs)


def test_batch_norm_learns_from_replay_alone_and_reaches_the_target():
    model = small(sb3x.TD3, policy_kwargs={"features_extractor_class": Normed}).learn(24)
    ours, target = (net.features_extractor.norm for net in (model.actor, model.actor_target))
    assert ours.num_batches_tracked == 2
    assert th.equal(ours.running_mean, target.running_mean)


@pytest.mark.parametrize("cls", [sb3x.DQN, sb3x.DiscreteSAC])
def test_nan_is_an_error_and_not_an_action(cls):
    with pytest.raises(FloatingPointError, match="NaN"):
        small(cls, "CartPole-v1").predict(np.full(4, np.nan, np.float32))
