import pytest
import stable_baselines3
from stable_baselines3.common import callbacks, evaluation
from stable_baselines3.common.env_util import make_vec_env as stock_factory
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecNormalize

import sb3x
from sb3x.errors import Notice
from tests.toys import QUICK, FlatGates, InfoGates, violations


@pytest.mark.parametrize("factory", [sb3x.make_vec_env, stock_factory])
def test_the_callback_uses_masks_and_does_all_that_sb3s_does(factory, tmp_path):
    venv, eval_env = (VecNormalize(factory(InfoGates, 2, seed)) for seed in (0, 9))
    stop = callbacks.StopTrainingOnRewardThreshold(-1e9)
    callback = sb3x.EvalCallback(
        eval_env, stop, eval_freq=40, best_model_save_path=tmp_path, log_path=tmp_path, verbose=0
    )
    model = sb3x.MaskablePPO("MlpPolicy", venv, **QUICK).learn(1000, callback)
    assert violations(eval_env) == 0
    assert callback.model is model
    assert eval_env.obs_rms.count > venv.obs_rms.count  # Copied over, and then added to.
    assert sb3x.MaskablePPO.load(tmp_path / "best_model").num_timesteps == model.num_timesteps == 80
    assert (tmp_path / "evaluations.npz").exists()


def test_the_callback_takes_a_bare_env():
    env = InfoGates()
    callback = sb3x.EvalCallback(Monitor(env), eval_freq=16, n_eval_episodes=2, verbose=0)
    sb3x.PPO("MlpPolicy", InfoGates(), **QUICK).learn(32, callback)
    assert (env.steps, env.violations) == (28, 0)


def test_sb3s_callback_is_loud():
    callback = callbacks.EvalCallback(stock_factory(FlatGates), eval_freq=16, verbose=0)
    with pytest.warns(Notice, match="predict.. got none"):
        sb3x.MaskablePPO("MlpPolicy", FlatGates(), **QUICK).learn(32, callback)


def test_without_masks_the_result_is_sb3s():
    model = sb3x.PPO("MlpPolicy", "CartPole-v1", **QUICK)
    ours, stock = (
        evaluate(model, stock_factory("CartPole-v1", 3, seed=0), 7, return_episode_rewards=True)
        for evaluate in (sb3x.evaluate_policy, evaluation.evaluate_policy)
    )
    assert ours == stock


def test_a_model_that_cannot_take_masks_is_reported():
    model = stable_baselines3.PPO("MlpPolicy", FlatGates(), **QUICK)
    with pytest.warns(Notice, match="takes none"):
        sb3x.evaluate_policy(model, stock_factory(FlatGates), 1)
