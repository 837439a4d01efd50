import inspect

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common import env_util
from stable_baselines3.common.monitor import load_results
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

from sb3x import make_vec_env
from sb3x.envs import ENTRY_POINTS, PortfolioEnv
from sb3x.vec.batched import BatchedVecEnv
from tests.toys import DictGates, FlatGates, Gates, legal_action, random_prices

FORKED = {"vec_env_cls": SubprocVecEnv, "vec_env_kwargs": {"start_method": "fork"}}


def assert_close(ours, stock):
    if isinstance(stock, dict):
        assert ours.keys() - {"terminal_action_mask"} <= stock.keys() <= ours.keys()
        for key in stock.keys() - {"t"}:
            assert_close(ours[key], stock[key])
    elif isinstance(stock, list | tuple):
        for pair in zip(ours, stock, strict=True):
            assert_close(*pair)
    elif np.asarray(stock).dtype.kind == "f":
        assert np.asarray(ours).dtype == np.asarray(stock).dtype
        np.testing.assert_allclose(ours, stock, rtol=1e-6, atol=1e-9)
    else:
        np.testing.assert_array_equal(ours, stock)


def assert_same_steps(ours, stock, choose):
    assert_close(ours.reset(), stock.reset())
    for _ in range(40):
        if stock.has_attr("action_masks"):
            assert_close(ours.env_method("action_masks"), stock.env_method("action_masks"))
        actions = np.array([choose(env) for env in stock.envs])
        assert_close(ours.step(actions), stock.step(actions))
        assert_close(ours.reset_infos, stock.reset_infos)
    assert ours.has_attr("action_masks") == stock.has_attr("action_masks")
    ours.close()


def test_the_signature_is_sb3s():
    ours, stock = (
        [(p.name, p.default) for p in inspect.signature(function).parameters.values()]
        for function in (make_vec_env, env_util.make_vec_env)
    )
    assert ours == stock


@pytest.mark.parametrize("env_id", [name for name in ENTRY_POINTS if "Portfolio" in name])
@pytest.mark.parametrize("gaps", [0.0, 0.1])
def test_the_batch_equals_separate_envs(env_id, gaps):
    env_kwargs = {"prices": random_prices(gaps=gaps), "episode_length": 15, "lot_size": 0.3}
    ours = make_vec_env(env_id, 3, seed=5, env_kwargs=env_kwargs)
    stock = env_util.make_vec_env(env_id, 3, seed=5, env_kwargs=env_kwargs)
    assert isinstance(ours, BatchedVecEnv)
    rng = np.random.default_rng(0)
    assert_same_steps(ours, stock, lambda env: legal_action(env, rng))
    assert_close(ours.get_attr("weights"), stock.get_attr("weights"))
    assert_close(ours.render(), stock.render())


@pytest.mark.parametrize("options", [{}, FORKED], ids=["in process", "subprocess"])
@pytest.mark.parametrize("env", ["CartPole-v1", DictGates])
def test_other_envs_step_as_in_sb3(env, options):
    def choose(env):
        rows = getattr(env.unwrapped, "rows", None)
        return [row.argmax() for row in rows] if rows else 1

    assert_same_steps(make_vec_env(env, 2, 5, **options), env_util.make_vec_env(env, 2, 5), choose)


def test_what_needs_separate_envs_gets_them(tmp_path):
    class Doubled(PortfolioEnv):
        def step(self, action):
            observation, _, *rest = super().step(action)
            return observation, 2.0, *rest

    hold = np.ones((1, 20), dtype=int)
    subclassed = make_vec_env(Doubled)
    subclassed.reset()
    assert subclassed.step(hold)[1] == 2

    limited = make_vec_env("Portfolio-v0", env_kwargs={"max_episode_steps": 1})
    limited.reset()
    assert limited.step(hold)[2]

    logged = make_vec_env(
        PortfolioEnv, monitor_dir=tmp_path / "m", env_kwargs={"episode_length": 1}
    )
    logged.reset()
    logged.step(hold)
    assert load_results(tmp_path / "m")["l"].tolist() == [1]
    assert isinstance(make_vec_env(PortfolioEnv, vec_env_cls=DummyVecEnv), DummyVecEnv)


def test_a_setting_of_a_batch_can_be_read_but_not_silently_changed():
    venv = make_vec_env(PortfolioEnv, 2, env_kwargs={"cost_bps": 3})
    assert venv.get_attr("cost_bps") == [3, 3]
    with pytest.raises(AttributeError):
        venv.set_attr("cost_bps", 0)


def test_the_terminal_observation_survives_a_reused_buffer():
    class Reusing(gym.ObservationWrapper):
        buffer = np.zeros(3, np.float32)

        def observation(self, observation):
            self.buffer[:] = self.unwrapped.time
            return self.buffer

    venv = make_vec_env(Gates, wrapper_class=Reusing, env_kwargs={"length": 1})
    venv.reset()
    observations, _, _, infos = venv.step(np.zeros((1, 3), dtype=int))
    assert (observations[0, 0], infos[0]["terminal_observation"][0]) == (0, 1)


@pytest.mark.parametrize("options", [{}, FORKED], ids=["in process", "subprocess"])
def test_masks_follow_changes_made_between_steps(options):
    venv = make_vec_env(FlatGates, 2, seed=0, **options)
    venv.reset()
    assert not venv.action_masks().all()
    venv.set_attr("rows", [np.ones(9, dtype=bool)], indices=1)
    assert venv.action_masks().all(axis=1).tolist() == [False, True]
    venv.close()


def test_a_workers_exception_arrives_whole_and_the_worker_lives_on():
    venv = make_vec_env(FlatGates, 2, **FORKED)
    with pytest.raises(AttributeError, match="no_such_name") as caught:
        venv.get_attr("no_such_name")
    assert "Traceback" in caught.value.__notes__[0]
    assert venv.get_attr("length") == [7, 7]
    venv.close()
    with pytest.raises(TypeError, match="colour"):
        make_vec_env(FlatGates, 2, env_kwargs={"colour": 1}, **FORKED)


def test_a_killed_worker_is_reported_and_the_rest_close():
    venv = make_vec_env(Gates, 2, **FORKED)
    venv.reset()
    venv.processes[1].kill()
    with pytest.raises(RuntimeError, match="env 1 died"):
        venv.step(np.zeros((2, 3), dtype=int))
    venv.close()
    assert [process.exitcode for process in venv.processes] == [0, -9]
