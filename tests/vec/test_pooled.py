"""The adapter to envpool: against a stand-in, and against envpool itself where it is installed."""

import json
import sys
from collections import namedtuple
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
import yaml

import sb3x
from sb3x.errors import InputError
from sb3x.vec.pooled import PooledVecEnv

Config = namedtuple("Config", ["num_envs", "seed", "max_episode_steps"])


class FakePool:
    """Gymnasium's envs with envpool's ways: seeded once, and reset a step after they end."""

    observation_space = None

    def __init__(self, env_id, num_envs, num_threads, seed, **kwargs):
        self.envs = [gym.make(env_id, **kwargs) for _ in range(num_envs)]
        self.has_ended = [True] * num_envs
        for env, own_seed in zip(self.envs, seed, strict=True):
            env.unwrapped.np_random = np.random.default_rng(own_seed)

    def reset(self, env_id=None):
        indices = range(len(self.envs)) if env_id is None else env_id
        return np.array([self._start(index) for index in indices]), {}

    def step(self, actions):
        steps = [
            (self._start(index), 0, False, False) if self.has_ended[index] else env.step(action)[:4]
            for index, (env, action) in enumerate(zip(self.envs, actions, strict=True))
        ]
        observations, rewards, terminated, truncated = map(np.array, zip(*steps, strict=True))
        self.has_ended = terminated | truncated
        return observations, rewards.astype(np.float32), terminated, truncated, {}

    def _start(self, index):
        self.has_ended[index] = False
        return self.envs[index].reset()[0]


@pytest.fixture
def pools(monkeypatch):
    """Puts the stand-in in envpool's place. Gives the pools that are made."""
    made = []

    def make(*args, **kwargs):
        made.append(FakePool(*args, **kwargs))
        return made[-1]

    shapes = {"CartPole-v1": (4,), "Pendulum-v1": (3,), "FrozenLake-v1": (), "Blackjack-v1": (3,)}
    package = SimpleNamespace(
        list_all_envs=lambda: list(shapes),
        make_gymnasium=make,
        make_spec=lambda env_id, **_: SimpleNamespace(
            config=Config, gymnasium_observation_space=gym.spaces.Box(0, 1, shapes[env_id])
        ),
    )
    monkeypatch.setitem(sys.modules, "envpool", package)
    return made


def play(venv, n_steps):
    """All that the VecEnv gives out, but for the clock."""
    venv.action_space.seed(0)
    seen = [venv.reset()]
    for _ in range(n_steps):
        seen.append(venv.step(np.array([venv.action_space.sample() for _ in range(venv.num_envs)])))
        for info in seen[-1][3]:
            info.get("episode", {}).pop("t", None)
            info.pop("prob", None)
    return seen


@pytest.mark.parametrize("env_id", ["CartPole-v1", "FrozenLake-v1"])
@pytest.mark.parametrize("wrapper", [None, gym.Wrapper])
def test_it_gives_what_separate_envs_give(pools, env_id, wrapper):
    options = {"seed": 3, "wrapper_class": wrapper, "env_kwargs": {"max_episode_steps": 14}}
    pooled = sb3x.make_vec_env(f"envpool:{env_id}", 3, **options)
    plain = sb3x.make_vec_env(env_id, 3, **options)
    assert isinstance(pooled, PooledVecEnv) == (wrapper is None)
    assert pooled.observation_space == plain.observation_space
    assert pooled.action_space == plain.action_space
    for seed in (None, None, 5):  # A plain reset goes on, and a seed starts afresh.
        if seed:
            assert pooled.seed(seed) == plain.seed(seed)
        seen = play(pooled, 60)
        np.testing.assert_equal(seen, play(plain, 60))
    ends = [info for step in seen[1:] for info in step[3] if "episode" in info]
    assert {info["TimeLimit.truncated"] for info in ends} == {True, False}
    assert [len(pool.envs) for pool in pools] == ([1] * 6 if wrapper else [3, 3])


@pytest.mark.parametrize(
    ("env_id", "env_kwargs", "message"),
    [
        ("Acrobot-v1", {}, "envpool has no Acrobot-v1"),
        ("CartPol-v1", {}, "Did you mean 'CartPole-v1'"),
        ("ALE/Pong-v5", {}, "ALE/Pong-v5 is none of them"),
        ("Portfolio-v0", {}, "Portfolio-v0 is none of them"),
        ("Blackjack-v1", {}, "and gymnasium's Tuple"),
        ("Pendulum-v1", {"g": 5}, "cannot take g. It takes max_episode_steps"),
        ("Pendulum-v1", {"seed": 5}, "cannot take seed"),
    ],
)
def test_what_envpool_cannot_match_is_refused(pools, env_id, env_kwargs, message):
    with pytest.raises(InputError, match=message):
        sb3x.make_vec_env(f"envpool:{env_id}", env_kwargs=env_kwargs)


def test_what_a_pool_cannot_do_is_refused(pools):
    venv = sb3x.make_vec_env("envpool:CartPole-v1", 2)
    with pytest.raises(gym.error.ResetNeeded):
        venv.step([0, 0])
    venv.reset()
    with pytest.raises(InputError, match=r"shape \(1,\), not \(2,\)"):
        venv.step([0])
    with pytest.raises(InputError, match=r"the actions \[0 2\]"):
        venv.step([0, 2])
    for call in (venv.render, venv.get_images, lambda: venv.set_attr("gravity", 1)):
        with pytest.raises(InputError, match="without the `envpool:`"):
            call()
    venv.set_options({"low": 0})
    with pytest.raises(InputError, match="takes no options"):
        venv.reset()


def test_without_envpool_a_dry_run_works_and_a_run_says_what_to_install(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "envpool", None)
    train = ["train", "--algo", "ppo", "--env"]
    plain = yaml.safe_load(cli(*train, "CartPole-v1", "--dry-run")[1])
    pooled = yaml.safe_load(cli(*train, "envpool:cartpole-v1", "--dry-run")[1])
    assert pooled == {**plain, "env": "envpool:CartPole-v1"}
    status, _, err = cli(*train, "envpool:CartPole-v1", "-n", 1)
    assert status == 2
    assert 'pip install ".[envpool]"' in err


@pytest.mark.filterwarnings("default::sb3x.errors.Notice")
def test_a_run_trains_on_the_pool_resumes_and_is_scored_without_it(cli, pools, monkeypatch):
    command = "train --algo ppo --env envpool:CartPole-v1 --n-envs 2 -n 64 --run-dir run"
    settings = "batch_size=32 n_epochs=1 eval_episodes=1 learning_rate=1e-3 clip_range=0.2"
    assert cli(*command.split(), "--hyperparams", *settings.split())[0] == 0
    assert [len(pool.envs) for pool in pools] == [2]
    status, _, err = cli("train", "--resume", "run", "-n", 128)
    assert status == 0
    assert "start new episodes, because their state cannot be saved (envpool" in err
    monkeypatch.setitem(sys.modules, "envpool", None)
    assert json.loads(cli("evaluate", "run", "--model", "last", "--json")[1])["timesteps"] == 128


@pytest.mark.parametrize("env_id", ["Hopper-v5", "Humanoid-v4"])
@pytest.mark.filterwarnings("ignore:.*out of date")
def test_envpools_mujoco_follows_gymnasiums(env_id):
    pytest.importorskip("envpool")
    pytest.importorskip("mujoco")
    options = {"seed": 0, "env_kwargs": {"max_episode_steps": 12}}
    pooled = sb3x.make_vec_env(f"envpool:{env_id}", 2, **options)
    twin = gym.make(env_id).unwrapped
    twin.action_space.seed(0)
    start = pooled.reset()[0]
    hidden = twin.model.nq + twin.model.nv - {"Hopper-v5": 11, "Humanoid-v4": 45}[env_id]
    state = np.concatenate([np.zeros(hidden), start])
    twin.set_state(state[: twin.model.nq], state[twin.model.nq :][: twin.model.nv])
    for _ in range(11):
        action = twin.action_space.sample() / 10
        observations, rewards, *_ = pooled.step(np.stack([action, action]))
        observation, reward, *_ = twin.step(action)
        np.testing.assert_allclose(observations[0], observation, atol=0.05, rtol=0.01)
        assert rewards[0] == pytest.approx(reward, abs=0.01)


@pytest.mark.filterwarnings("error::UserWarning")
def test_envpool_resets_in_the_same_step_and_heeds_seeds():
    pytest.importorskip("envpool")
    venv = sb3x.make_vec_env("envpool:CartPole-v1", 3, seed=0, env_kwargs={"max_episode_steps": 14})
    first, *steps = seen = play(venv, 100)
    ends = [
        (observations[index], infos[index])
        for observations, _, dones, infos in steps
        for index in dones.nonzero()[0]
    ]
    assert {info["TimeLimit.truncated"] for _, info in ends} == {True, False}
    assert all((rewards == 1).all() for _, rewards, *_ in steps)  # No step goes on a reset.
    for start, info in ends:
        assert np.abs(start).max() <= 0.05 < np.abs(info["terminal_observation"]).max()
        assert info["episode"]["r"] == info["episode"]["l"] <= 14
        assert info["TimeLimit.truncated"] or abs(info["terminal_observation"][2]) > 0.2
    venv.seed(0)
    np.testing.assert_equal(play(venv, 100), seen)
    venv.seed(1)
    np.testing.assert_equal(venv.reset()[:2], first[1:])
