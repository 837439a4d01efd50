"""Programs that are written for SB3, and places where its users stumble."""

import io

import gymnasium as gym
import numpy as np
import pytest
import sb3_contrib
import stable_baselines3
import torch as th
from gymnasium import spaces
from mpe2 import simple_spread_v4
from pettingzoo.utils import BaseWrapper, parallel_to_aec
from stable_baselines3.common import buffers
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.envs import BitFlippingEnv
from stable_baselines3.common.noise import OrnsteinUhlenbeckActionNoise
from stable_baselines3.common.vec_env import DummyVecEnv

import sb3x
from sb3x.buffers.replay import ReplayBuffer
from sb3x.errors import InputError, Notice
from sb3x.wrappers import ActionMasker
from tests.algorithms.test_contract import CASES
from tests.toys import QUICK

pytestmark = pytest.mark.slow

REPLAY = {"buffer_size": 60, "learning_starts": 4, "batch_size": 4, "seed": 0}
EACH = {case.algorithm.name: case for case in CASES if case.cls.__module__.startswith("sb3x.")}


def saved(model):
    model.save(file := io.BytesIO())
    file.seek(0)
    return file


class Peek(BaseCallback):
    def __init__(self, act):
        super().__init__()
        self.act = act

    def _on_step(self):
        self.act(self)
        return True


@pytest.mark.parametrize("shape", [(3,), (2, 16, 16)])
@pytest.mark.parametrize("is_dict", [False, True])
def test_replay_has_sb3s_arrays(shape, is_dict):
    box, rng = spaces.Box(0, 255, shape, np.uint8), np.random.default_rng(0)
    arguments = 8, spaces.Dict(x=box) if is_dict else box, spaces.Discrete(3), "cpu", 2
    ours = ReplayBuffer(*arguments)
    stock = (buffers.DictReplayBuffer if is_dict else buffers.ReplayBuffer)(*arguments)
    for step in range(6):
        pair = [
            {"x": x} if is_dict else x for x in rng.integers(255, size=(2, 2, *shape), dtype="B")
        ]
        infos = [{"TimeLimit.truncated": step == 4}, {}]
        rest = rng.integers(3, size=2), rng.random(2), np.array([step == 4, step == 5]), infos
        for buffer in (ours, stock):
            buffer.add(*pair, *rest)
    for name in ("observations", "next_observations", "actions", "rewards", "dones", "timeouts"):
        mine, theirs = (getattr(buffer, name) for buffer in (ours, stock))
        mine, theirs = (mine["x"], theirs["x"]) if isinstance(theirs, dict) else (mine, theirs)
        assert (mine.shape, mine.dtype, len(mine)) == (theirs.shape, theirs.dtype, len(theirs))
        np.testing.assert_array_equal(mine, theirs)
        for index in (2, np.s_[:3, 1], ([0, 3], [1, 0]), np.s_[..., 0]):
            np.testing.assert_array_equal(mine[index], theirs[index])


def test_what_is_written_to_replay_is_trained_on():
    model = sb3x.SAC("MlpPolicy", "Pendulum-v1", replay_buffer_class=buffers.ReplayBuffer, **REPLAY)
    buffer = model.learn(4).replay_buffer
    buffer.observations[:], buffer.next_observations[:], buffer.actions[:] = 1, 2, 3
    buffer.rewards, buffer.dones = np.full((60, 1), 4), np.ones((60, 1))
    assert [part.unique().tolist() for part in buffer.sample(9)[:5]] == [[1], [3], [2], [1], [4]]
    buffer.timeouts[:] = 1
    assert not buffer.sample(9).dones.any()


def test_packed_frames_cannot_be_written_in_silence():
    frames = ReplayBuffer(4, spaces.Box(0, 1, (2, 16, 16)), spaces.Discrete(2), "cpu").observations
    with pytest.raises(InputError, match="cannot be written"):
        frames[0] = 1
    with pytest.raises(ValueError, match="read-only"):
        frames[0][0] = 1


@pytest.mark.parametrize("name", ["DQN", "Rainbow"])
def test_a_q_network_saves_and_loads(name, tmp_path):
    net, obs = getattr(sb3x, name)("MlpPolicy", "CartPole-v1", **REPLAY).q_net, th.randn(3, 4)
    net.save(tmp_path / "net")
    th.testing.assert_close(type(net).load(tmp_path / "net", "cpu")(obs), net(obs))


def test_sb3_contribs_qrdqn_loads_and_learns_on_and_ours_has_its_quantile_net():
    options = {"policy_kwargs": {"n_quantiles": 5}, **REPLAY}
    stock, obs = sb3_contrib.QRDQN("MlpPolicy", "CartPole-v1", **options).learn(12), th.randn(9, 4)
    model = sb3x.QRDQN.load(saved(stock), stock.env)
    th.testing.assert_close(model.quantile_net(obs), stock.quantile_net(obs))
    actions = (each.predict(obs.numpy(), deterministic=True)[0] for each in (model, stock))
    np.testing.assert_array_equal(*actions)
    assert not th.equal(model.learn(12).quantile_net(obs), stock.quantile_net(obs))

    ours = sb3x.QRDQN("MlpPolicy", "CartPole-v1", **options)
    assert ours.quantile_net(obs).shape == (9, 5, 2)
    th.testing.assert_close(ours.quantile_net(obs).mean(dim=1), ours.q_net(obs))


def test_a_turn_based_game_behind_pettingzoos_wrapper_trains():
    class OneSeat(BaseWrapper, gym.Env):
        observation_space = spaces.Box(-np.inf, np.inf, (18,))
        action_space = spaces.Discrete(5)

        def reset(self, seed=None, options=None):
            self.env.reset(seed=seed)
            return self.last()[0], {}

        def step(self, action):
            assert action < 2
            self.env.step(action)
            return self.last()

    env = ActionMasker(
        OneSeat(parallel_to_aec(simple_spread_v4.parallel_env())), lambda _: np.arange(5) < 2
    )
    assert sb3x.MaskablePPO("MlpPolicy", env, **QUICK).learn(32).trained_with_masks


def test_a_parallel_env_goes_straight_to_an_algorithm():
    model = sb3x.PPO("MultiInputPolicy", simple_spread_v4.parallel_env(), **QUICK).learn(32)
    assert model.action_space == spaces.MultiDiscrete([5] * 3)


def test_a_team_stores_the_step_as_a_callback_left_it():
    def sizes(peek):
        seen.append(peek.model._n_collected)
        peek.locals["rewards"][:] = 0
        for info in peek.locals["infos"]:
            info["agent_rewards"] = np.full(3, 0.0)

    seen = []
    model = sb3x.IQL("MlpPolicy", "MPESpread-v0", train_freq=9, learning_starts=99).learn(
        9, Peek(sizes)
    )
    assert seen == list(range(9))
    assert not model._sample().td_terms(1.0, True).rewards.any()


def test_a_recurrent_callback_sees_the_states_and_the_starts():
    seen = []

    def keep(peek):
        seen.append(
            (peek.locals["episode_starts"].tolist(), peek.locals["lstm_states"].pi[0].shape)
        )

    for cls in (sb3x.RecurrentPPO, sb3_contrib.RecurrentPPO):
        cls("MlpLstmPolicy", "Pendulum-v1", n_steps=2, batch_size=2, n_epochs=1).learn(
            2, Peek(keep)
        )
    assert seen == [([1], (1, 1, 256)), ([0], (1, 1, 256))] * 2


@pytest.mark.parametrize("event", ["callback_on_new_best", "callback_after_eval"])
def test_a_child_of_an_evaluation_has_the_true_model(event):
    child = Peek(lambda peek: setattr(peek.parent.model, "ent_coef", 0.25))
    evaluation = sb3x.EvalCallback(sb3x.make_vec_env("CartPole-v1"), eval_freq=20, **{event: child})
    assert sb3x.PPO("MlpPolicy", "CartPole-v1", **QUICK).learn(32, evaluation).ent_coef == 0.25


def test_a_batch_of_envs_answers_as_monitors_do():
    answers = []
    for kind in (None, DummyVecEnv):
        venv = sb3x.make_vec_env(
            "Portfolio-v0", 2, 0, env_kwargs={"episode_length": 3}, vec_env_cls=kind
        )
        venv.reset()
        for step in range(8):
            venv.step(np.full((2, 20), 2 if step == 0 else 1))
            if step == 1:
                venv.env_method("reset", indices=1)
        names = ("get_episode_rewards", "get_episode_lengths", "get_total_steps")
        answers.append([venv.env_method(name) for name in names] + venv.get_attr("episode_lengths"))
        assert len(venv.env_method("get_episode_times")[0]) == 2
    assert answers[0][1:] == answers[1][1:]
    np.testing.assert_allclose(answers[0][0], answers[1][0], atol=1e-6)


def test_one_changed_import_is_enough():
    for package in (stable_baselines3, sb3_contrib):
        classes = [name for name in package.__all__ if isinstance(getattr(package, name), type)]
        assert all(hasattr(sb3x, name) for name in classes)


@pytest.mark.filterwarnings("ignore:The env's actions are flattened")
@pytest.mark.parametrize("case", EACH.values(), ids=EACH)
def test_a_loaded_model_says_what_it_needs_and_takes_another_number_of_envs(case):
    model = case.model().learn(8)
    with pytest.warns(Notice, match=r"load\(\) returns a new model"):
        loaded = model.load(saved(model))
    with pytest.raises(InputError, match="This model has no env"):
        loaded.learn(1)
    venv = sb3x.make_vec_env(lambda: model.env.envs[0].unwrapped)
    loaded = case.cls.load(saved(model), venv).learn(8, reset_num_timesteps=False)
    assert loaded.num_timesteps >= model.num_timesteps + 8


@pytest.mark.parametrize("n_envs", [1, 3])
def test_action_noise_fits_another_number_of_envs(n_envs):
    noise = OrnsteinUhlenbeckActionNoise(np.zeros(1), np.ones(1))
    model = sb3x.TD3("MlpPolicy", sb3x.make_vec_env("Pendulum-v1", 2), action_noise=noise, **REPLAY)
    model = sb3x.TD3.load(saved(model.learn(2)), sb3x.make_vec_env("Pendulum-v1", n_envs))
    assert model.learn(9).action_noise().size == n_envs


@pytest.mark.parametrize(
    ("before", "after", "temperature"), [("auto", 0.3, 0.3), (0.2, 0.3, 0.3), (0.2, "auto", 0.2)]
)
def test_sac_loads_with_another_ent_coef(before, after, temperature):
    model = sb3x.SAC("MlpPolicy", "Pendulum-v1", ent_coef=before, **REPLAY).learn(5)
    for given in ({"ent_coef": after}, {"custom_objects": {"ent_coef": after}}):
        loaded = sb3x.SAC.load(saved(sb3x.SAC.load(saved(model), **given)), model.env).learn(5)
        assert loaded.logger.name_to_value["train/ent_coef"] == pytest.approx(temperature)
        assert (loaded.ent_coef_optimizer is not None) == (after == "auto")


def test_a_model_with_hindsight_replay_loads_without_an_env_and_learns_once_it_has_one():
    env = BitFlippingEnv(2, continuous=True)
    model = sb3x.SAC("MultiInputPolicy", env, replay_buffer_class=sb3x.HerReplayBuffer, **REPLAY)
    loaded = sb3x.SAC.load(saved(model))
    assert loaded.predict(env.reset(seed=0)[0])[0] in env.action_space
    loaded.set_env(env)
    assert isinstance(loaded.learn(8).replay_buffer, sb3x.HerReplayBuffer)
