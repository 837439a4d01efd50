import threading
from contextlib import closing

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.classic_control import CartPoleEnv
from stable_baselines3.common.vec_env import DummyVecEnv

import sb3x
from sb3x.vec.threaded import ThreadedVecEnv, default_vec_env

pytestmark = pytest.mark.slow

NOOP = 0


class NotesThreads(gym.Wrapper):
    threads = frozenset()

    def step(self, action):
        self.threads |= {threading.current_thread()}
        return super().step(action)


def wrapped_doom():
    return NotesThreads(gym.make("DoomBasic-v0", reward_scale=0.01, frame_skip=10))


def rollout(venv):
    with closing(venv):
        steps = [venv.reset()]
        for actions in np.random.default_rng(0).integers(4, size=(70, venv.num_envs)):
            steps.append(venv.step(actions))
            for info in steps[-1][3]:
                info.get("episode", {}).pop("t", None)
        return steps, set().union(*venv.get_attr("threads"))


def test_wrapped_engines_step_on_threads_and_give_what_serial_stepping_gives():
    steps, threads = rollout(sb3x.make_vec_env(wrapped_doom, 3, seed=0))
    expected, one_thread = rollout(sb3x.make_vec_env(wrapped_doom, 3, 0, vec_env_cls=DummyVecEnv))
    assert len(threads) > len(one_thread) == 1
    assert [thread for thread in threads if thread.is_alive()] == [threading.current_thread()]
    assert sum(step[2].sum() for step in steps[1:]) >= 6
    np.testing.assert_equal(steps, expected)


def test_other_envs_take_turns():
    assert not isinstance(sb3x.make_vec_env("CartPole-v1", 2), ThreadedVecEnv)


def test_any_env_may_ask_for_threads():
    class WithEngine(CartPoleEnv):
        metadata = {**CartPoleEnv.metadata, "has_engine": True}  # noqa: RUF012

    with closing(sb3x.make_vec_env(WithEngine, 2)) as venv:
        assert isinstance(venv, ThreadedVecEnv)


def test_an_error_on_a_thread_reaches_the_caller():
    with closing(ThreadedVecEnv([lambda: gym.make("CartPole-v1")] * 2)) as venv:
        venv.reset()
        with pytest.raises(AssertionError, match="invalid"):
            venv.step(np.array([0, 7]))
        assert venv.step(np.array([0, 1]))[1].tolist() == [1, 1]


def test_the_envs_made_before_a_failure_are_closed():
    env, closed = gym.make("CartPole-v1"), []
    env.close = lambda: closed.append(env)
    with pytest.raises(ZeroDivisionError):
        default_vec_env([lambda: env, lambda: 1 / 0])
    assert closed == [env]


def test_the_learner_gets_scaled_rewards_and_the_monitor_the_games_own(tmp_path):
    with closing(sb3x.make_vec_env(wrapped_doom, monitor_dir=tmp_path)) as venv:
        venv.reset()
        steps = [venv.step(np.array([NOOP])) for _ in range(60)]
    assert [step[1][0] for step in steps] == pytest.approx([-0.1] * 60)
    assert [steps[end][3][0]["episode"]["r"] for end in (29, 59)] == [-300, -300]
    assert "\n-300.0,30," in (tmp_path / "0.monitor.csv").read_text()


def test_a_bare_env_is_scored_in_the_games_own_returns():
    class Idle:
        def predict(self, observation, **_):
            return np.array([NOOP]), None

    with wrapped_doom() as env:
        assert sb3x.evaluate_policy(Idle(), env, 1) == (-300, 0)
