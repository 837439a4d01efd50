"""Each family of algorithms, through the commands."""

import json
from pathlib import Path

import gymnasium as gym
import pytest

import sb3x
from tests.toys import TAXI

pytestmark = pytest.mark.slow

MASKED = "tests.toys:FlatGates"
SMALL_REPLAY = "learning_starts=100 batch_size=8 train_freq=16 policy_kwargs={net_arch:[8]}"


@pytest.mark.parametrize(
    ("algo", "env", "hyperparams"),
    [
        ("a2c", MASKED, "n_steps=5"),
        ("pg", MASKED, "n_steps=32"),
        ("ppg", MASKED, "n_steps=32 batch_size=32 n_policy_iterations=2"),
        ("recurrent_ppo", MASKED, "n_steps=32 batch_size=64 policy_kwargs={rnn_type:gru}"),
        ("random", MASKED, "stats_window_size=10"),
        ("rainbow", "CartPole-v1", "learning_starts=100 batch_size=8 train_freq=[2,episode]"),
        ("discrete_sac", "CartPole-v1", SMALL_REPLAY),
        ("sac", "Pendulum-v1", f"{SMALL_REPLAY} actor_learning_rate=lin_1e-3"),
        ("ddpg", "Pendulum-v1", f"{SMALL_REPLAY} noise_std=lin_0.3"),
        ("trpo", "CartPole-v1", "n_steps=64 batch_size=64"),
        ("ars", "CartPole-v1", "delta_std=lin_0.1 normalize=true"),
        ("tqc", "Pendulum-v1", SMALL_REPLAY),
        ("crossq", "Pendulum-v1", SMALL_REPLAY),
    ],
)
def test_it_trains_evaluates_and_loads(cli, algo, env, hyperparams):
    flags = ["--algo", algo, "--env", env, "-n", 200, "--n-envs", 1, "--run-dir", "run"]
    settings = [setting.replace(":", ": ") for setting in hyperparams.split()]
    status, _, err = cli("train", *flags, "--hyperparams", "eval_episodes=2", *settings)
    assert status == 0, err
    result = json.loads(Path("run/result.json").read_text())
    assert (result["algo"], result["illegal_actions"]) == (algo, 0)
    assert json.loads(cli("evaluate", "run", "--json")[1])["mean_return"] == result["mean_return"]
    if env != MASKED:
        own_env = gym.make(env)
        assert own_env.action_space.contains(sb3x.load("run").predict(own_env.reset()[0])[0])


@pytest.mark.parametrize("algo", ["trpo", "ars"])
@pytest.mark.parametrize("env", ["PortfolioDiscrete-v0", TAXI], ids=["method", "info"])
def test_a_class_that_ignores_masks_is_refused_an_env_that_has_them(cli, algo, env):
    status, _, err = cli("train", "--algo", algo, "--env", env, "--run-dir", "run")
    assert status == 2
    assert f"masks, which {algo} ignores" in err
    assert not Path("run").exists()


@pytest.mark.filterwarnings("ignore:The run made no update")
def test_a_replay_run_stops_at_a_return_and_logs_by_steps(cli):
    flags = ["--env", "CartPole-v1", "-n", 4000, "--hyperparams", "stop_at_return=5"]
    assert cli("train", "--algo", "dqn", *flags, "--run-dir", "run")[0] == 0
    assert json.loads(Path("run/result.json").read_text())["timesteps"] < 1000
    assert "rollout/exploration_rate" in Path("run/progress.csv").read_text()

    status, _, err = cli("train", "--algo", "ars", *flags)
    assert status == 2
    assert "cannot be stopped early" in err
