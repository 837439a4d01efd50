from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch as th
from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorWrapper
from gymnasium.wrappers import vector as vector_wrappers
from stable_baselines3.common.vec_env import VecNormalize

import sb3x
from envs.orchard import Orchard
from sb3x.buffers.steps import on_device
from sb3x.errors import InputError, MaskError, Notice
from sb3x.vec.lazy_infos import LazyInfos
from sb3x.vec.vector import GymVecEnv
from tests.resumes import as_if_killed, assert_same_training, command

ORCHARD = f"{Path(__file__).parents[2]}/envs/orchard.py:Orchard"


class Counter(gym.Env):
    """Counts up to a drawn end, which is a timeout if it is odd. One action is shut in turn."""

    action_space = spaces.Discrete(3)

    def __init__(self, masks):
        self.masks, parts = masks, {"count": spaces.Box(0, 9, (1,))}
        parts |= {"action_mask": spaces.MultiBinary(3)} if masks == "observed" else {}
        self.observation_space = spaces.Dict(parts)
        if masks == "method":
            self.action_masks = self.mask

    def mask(self):
        return (np.arange(3) != self.count % 3).astype(np.int8)

    def seen(self):
        parts = {"count": np.float32([self.count]), "action_mask": self.mask()}
        info = {"count": self.count} | (
            {"action_mask": self.mask()} if self.masks == "info" else {}
        )
        return {key: parts[key] for key in self.observation_space}, info

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count, self.end = 0, int(self.np_random.integers(1, 6))
        return self.seen()

    def step(self, action):
        assert self.mask()[action]
        self.count += 1
        observation, info = self.seen()
        is_over, is_odd = self.count == self.end, self.end % 2 == 1
        return observation, self.count + action, is_over and not is_odd, is_over and is_odd, info


def counters(masks, mode, kind=SyncVectorEnv):
    return kind([partial(Counter, masks)] * 3, autoreset_mode=mode)


def transitions(venv, n_steps=40):
    """Each env's real steps, with all that a learner reads of them."""
    venv.seed(0)
    observations, rows = venv.reset(), [[] for _ in range(venv.num_envs)]
    for _ in range(n_steps):
        masks, before = venv.action_masks(), observations
        actions = np.full(3, 2) if masks is None else masks.argmax(1)
        observations, rewards, dones, infos = venv.step(actions)
        for env, info in enumerate(infos):
            info.get("episode", {}).pop("t", None)
            if "is_autoreset" not in info:
                step = before["count"][env], masks[env], rewards[env], dones[env], info
                rows[env].append(step)
    assert venv.illegal_actions == 0
    return [steps[: n_steps // 2] for steps in rows]


@pytest.mark.parametrize("is_wrapped", [False, True])
@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("masks", ["info", "observed", "method"])
def test_every_autoreset_mode_gives_the_steps_of_single_envs(masks, mode, is_wrapped):
    vector = VectorWrapper(counters(masks, mode)) if is_wrapped else counters(masks, mode)
    wanted = transitions(sb3x.make_vec_env(partial(Counter, masks), 3))
    if (masks, mode) == ("method", AutoresetMode.SAME_STEP):  # The env has moved on by then.
        for step in (step for steps in wanted for step in steps):
            step[-1].pop("terminal_action_mask", None)
    np.testing.assert_equal(transitions(sb3x.make_vec_env(vector)), wanted)


@pytest.mark.slow
def test_envs_in_other_processes_do_too():
    venv = GymVecEnv(counters("method", AutoresetMode.NEXT_STEP, AsyncVectorEnv))
    wanted = transitions(sb3x.make_vec_env(partial(Counter, "method"), 3))
    np.testing.assert_equal(transitions(venv), wanted)
    assert venv.get_attr("masks", 1) == ["method"]
    assert not venv.has_attr("missing")
    venv.close()


def slow_resets():
    return VectorWrapper(counters("info", AutoresetMode.NEXT_STEP))


def test_a_step_that_only_resets_has_no_advantage():
    idle = []

    def note(step, _):
        idle.append(["is_autoreset" in info for info in step["infos"]])
        return True

    venv = VecNormalize(sb3x.make_vec_env(slow_resets()))
    model = sb3x.PPO("MultiInputPolicy", venv, n_steps=16, batch_size=48, n_epochs=1, seed=0)
    advantages = model.learn(48, note).rollout_buffer.advantages
    assert np.any(idle)
    assert ((advantages == 0) == idle).all()
    assert {info["l"] for info in model.ep_info_buffer} <= {1, 2, 3, 4, 5}


def test_nor_has_it_any_weight_in_replay():
    model = sb3x.DQN("MultiInputPolicy", slow_resets(), n_steps=2, buffer_size=60, seed=0).learn(60)
    batch = model.replay_buffer.gather(np.arange(60))
    is_real = batch.next_observations["count"] > batch.observations["count"]
    assert 0 < is_real.sum() < 60
    assert th.equal(batch.weights, is_real.float())


def test_an_envs_own_statistics_are_reported_and_not_its_scaled_rewards():
    vector = vector_wrappers.RecordEpisodeStatistics(gym.make_vec("CartPole-v1", 4))
    vector = vector_wrappers.TransformReward(vector, lambda rewards: rewards / 100)
    model = sb3x.RandomAgent("MlpPolicy", vector, seed=0)
    returns, lengths = sb3x.evaluate_policy(model, vector, 8, return_episode_rewards=True)
    assert returns == lengths
    assert min(lengths) > 5


def test_no_dict_is_built_for_an_env_that_goes_on(monkeypatch):
    steps, init = [], LazyInfos.__init__
    monkeypatch.setattr(LazyInfos, "__init__", lambda *a: (steps.append(a[0]), init(*a))[1])
    sb3x.PPO("MlpPolicy", Orchard(8, days=4), n_steps=8, n_epochs=1).learn(64)
    assert [len(infos.built) for infos in steps] == [0, 0, 0, 8] * 2


def test_an_ids_vector_entry_point_is_used_when_asked_for():
    venv = sb3x.make_vec_env("vector:CartPole-v1", 64, seed=0)
    assert type(venv.vector).__name__ == "CartPoleVectorEnv"
    settings = {"n_steps": 32, "batch_size": 256, "n_epochs": 4, "learning_rate": 3e-3}
    model = sb3x.PPO("MlpPolicy", venv, seed=0, **settings).learn(20_000)
    assert sb3x.evaluate_policy(model, gym.make_vec("CartPole-v1", 4), 4)[0] > 150
    with pytest.raises(InputError, match="Acrobot-v1 has no vector entry point"):
        sb3x.make_vec_env("vector:Acrobot-v1", 2)


def test_its_size_is_n_envs_if_it_takes_one_and_wrappers_get_single_envs():
    assert sb3x.make_vec_env(Orchard, 5).vector.num_envs == 5
    with pytest.warns(Notice, match="Orchard has 4 envs, whatever n_envs says"):
        assert sb3x.make_vec_env(lambda: Orchard(4), 2).num_envs == 4
    limit = partial(gym.wrappers.TimeLimit, max_episode_steps=3)
    for source in Orchard, lambda: Orchard(4):
        venv = sb3x.make_vec_env(source, 2, seed=0, wrapper_class=limit)
        model = sb3x.RandomAgent("MlpPolicy", venv, seed=0).learn(60)
        assert {info["l"] for info in model.ep_info_buffer} == set()  # The Monitor lies below.
        assert (model.trained_with_masks, venv.illegal_actions) == (True, 0)


def test_what_cannot_hold_is_refused():
    with pytest.raises(InputError, match="the single env, whose spaces it flattens"):
        sb3x.PPO("MlpPolicy", gym.make_vec("Blackjack-v1", 2))
    vector = counters("info", AutoresetMode.DISABLED)
    venv = GymVecEnv(vector)
    venv.reset()
    vector.envs[0].masks, vector.envs[0].end = None, 5
    with pytest.raises(MaskError, match="with some observations only"):
        venv.step(np.ones(3, int))


def four_poles():
    return gym.make_vec("CartPole-v1", 4, "sync")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:CartPole-v1 has 4 envs")
@pytest.mark.parametrize("env", [ORCHARD, "vector:CartPole-v1", f"{__name__}:four_poles"])
def test_a_run_checks_trains_resumes_and_exports(cli, env):
    assert cli("check", env)[0] == 0
    arguments = command("ppo", "--checkpoint-every", 64, run="whole", family="recurrent_ppo")
    arguments[4], arguments[-3] = env, "policy_kwargs={net_arch: [4]}"
    status, _, error = cli(*arguments)
    assert status == 0, error
    as_if_killed("whole", "run", 64)
    assert cli("train", "--resume", "run")[0] == 0
    assert_same_training("run", "whole")
    assert sb3x.Run("run").result["has_masks"] == (env == ORCHARD)
    assert sb3x.Run("run").export(observations=20).is_file()


def test_float64_stays_on_the_cpu():
    values = np.zeros(2)
    assert on_device(values, th.device("cpu")).dtype == th.float64
    assert on_device(values, th.device("meta")).dtype == th.float32


def test_a_gpu_that_torch_counts_but_cannot_use_is_refused(cli, monkeypatch):
    monkeypatch.setattr(th.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(th.cuda, "is_available", lambda: False)
    status, _, error = cli("train", "--algo", "ppo", "--env", "CartPole-v1", "--device", "cuda")
    assert (status, "The device cuda is not available" in error) == (2, True)
