from contextlib import closing
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import sb3x
from sb3x.errors import InputError


@pytest.fixture(autouse=True)
def _metadrive(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).with_name("mocks"))


def ending(env, *actions):
    env.reset()
    for action in actions:
        *_, terminated, truncated, info = env.step(np.array(action, np.float32))
    return terminated, truncated, info.get("is_success")


@pytest.mark.parametrize("is_old", [True, False])
def test_both_versions_give_gymnasiums_episodes(is_old, capfd):
    with gym.make("MetaDrive-v0", is_old=is_old, horizon=3, start_seed=50) as env:
        scenarios = [env.reset(seed=seed)[0][0] for seed in [*range(10), 0]]
        assert scenarios[0] == scenarios[-1]
        assert 50 <= min(scenarios) < max(scenarios) < 70

        assert ending(env, [0, 1]) == (False, False, None)
        assert ending(env, [0, 1], [0, 1]) == (True, False, True)
        assert ending(env, [1, 0]) == (True, False, False)
        assert ending(env, [0, 0], [0, 0], [0, 0]) == (False, True, False)
        assert ending(env, [0, 0], [0, 0], [1, 0]) == (True, True, False)
    assert capfd.readouterr().out == ""
    with pytest.raises(InputError, match="is closed"):
        env.reset()


def test_several_envs_run_side_by_side():
    with closing(sb3x.make_vec_env("MetaDrive-v0", 2, seed=0)) as venv:
        venv.reset()
        observations, *_ = venv.step(np.array([[0, 1], [0, 0.5]], np.float32))
    assert observations[:, 1].tolist() == [1, 0.5]


def test_a_failure_in_the_engine_reaches_the_caller():
    with gym.make("MetaDrive-v0") as env:
        env.reset()
        with pytest.raises(RuntimeError, match="ValueError: not enough values"):
            env.unwrapped.step([0])
        assert ending(env, [1, 0]) == (True, False, False)
        with pytest.raises(RuntimeError, match="died, with exit code 3"):
            ending(env, [-1, 0])


def test_a_misspelt_setting_is_named():
    with pytest.raises(InputError, match="Did you mean 'map'"):
        gym.make("MetaDrive-v0", mapp="C")


def test_a_missing_package_says_what_to_install(cli, monkeypatch, tmp_path):
    (tmp_path / "metadrive.py").write_text("raise ModuleNotFoundError(name='metadrive')")
    monkeypatch.syspath_prepend(tmp_path)
    status, _, err = cli("train", "--algo", "ppo", "--env", "MetaDrive-v0")
    assert (status, "pip install metadrive-simulator" in err) == (2, True)
