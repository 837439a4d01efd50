import runpy
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3

import sb3x
from sb3x.errors import InputError
from sb3x.wrappers import FlattenAction
from tests.toys import QUICK

EXAMPLE = Path(__file__).parents[2] / "envs" / "text_sampler.py"


def reward_for(env, seed, choose):
    return env.step(choose(env.reset(seed=seed)[0]))[1]


def test_the_known_best_settings_score_ten_and_any_others_less():
    env = sb3x.envs.SamplingEnv()
    env.action_space.seed(0)
    for seed in range(200):
        best = reward_for(env, seed, lambda seen: env.action_for(env.best_settings(seen)))
        assert best == pytest.approx(10)
        assert reward_for(env, seed, lambda _: env.action_space.sample()) < best


def test_a_scorer_gets_plain_named_settings():
    env = gym.make("Sampling-v0", scorer=lambda settings: settings["best_of"])
    env.reset(seed=0)
    _, reward, _, _, info = env.step(np.array([-1, 1, 0.5, 0, 1], np.float32))
    assert reward == 20
    assert list(info["settings"].values()) == [0, 1, 1, 0.5, 20]
    assert [type(value) for value in info["settings"].values()] == [float] * 4 + [int]


def test_a_scorer_may_be_named_and_must_give_a_number(tmp_path):
    (tmp_path / "judge.py").write_text("def rate(settings):\n    return None\n")
    env = gym.make("Sampling-v0", scorer=f"{tmp_path}/judge.py:rate")
    with pytest.raises(InputError, match="scorer gave None"):
        reward_for(env, 0, lambda _: np.zeros(5, np.float32))
    with pytest.raises(InputError, match="scorer must be"):
        gym.make("Sampling-v0", scorer="rate")


def test_ppo_learns_settings_that_follow_the_prompt():
    venv = sb3x.make_vec_env("Sampling-v0", 8, seed=0)
    model = sb3x.PPO("MlpPolicy", venv, 1e-3, n_steps=64, batch_size=128, seed=0).learn(6000)
    assert sb3x.evaluate_policy(model, venv, 200)[0] > 9  # The best fixed settings get 8.3.


@pytest.mark.parametrize("name", ["NamedKnobs", "TupleKnobs"])
def test_stock_ppo_trains_on_both_forms_of_the_example(name):
    env = FlattenAction(runpy.run_path(str(EXAMPLE))[name]())
    model = stable_baselines3.PPO("MlpPolicy", env, **QUICK).learn(64)
    assert len(model.ep_info_buffer) == 4
