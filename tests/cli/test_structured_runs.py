"""A run keeps the env's own spaces, and its wrappers."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3
import yaml

import sb3x
from sb3x.errors import Notice
from tests.structured import Cluttered, Dial

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("default::sb3x.errors.Notice")]
QUICK = ["-n", 64, "--n-envs", 2, "--hyperparams", "n_steps=32", "batch_size=32", "n_epochs=1"]


def train(cli, env, *more):
    status, _, err = cli("train", "--algo", "ppo", "--env", env, "--run-dir", "run", *QUICK, *more)
    assert status == 0, err
    return json.loads(Path("run/result.json").read_text()), err


def evaluate(cli, *more):
    status, out, err = cli("evaluate", "run", "--json", *more)
    assert status == 0, err
    return json.loads(out)["mean_return"]


@pytest.mark.parametrize("force", [True, False])
def test_a_loaded_run_speaks_the_envs_own_structure(cli, force):
    result, err = train(cli, "tests.structured:Cluttered", "--env-kwargs", f"force={force}")
    assert err.count("actions are flattened") == 1
    assert evaluate(cli) == result["mean_return"]

    agent, env = sb3x.load("run"), Cluttered(force)
    observation, _ = env.reset(seed=0)
    for _ in range(4):  # The env raises at an action that is illegal or not in its space.
        observation = env.step(agent.predict(observation, action_masks=env.free)[0])[0]
    with pytest.warns(Notice, match="trained with action masks"):
        agent.predict(observation)
    assert sb3x.evaluate_policy(agent, env, 2, warn=False)[0] >= 5

    space = gym.vector.utils.batch_space(env.observation_space, 2)
    masks = [{"tool": [0, 0, 0, 1]}, {"tool": [1, 0, 0, 0]}]
    actions, _ = agent.predict(space.sample(), action_masks=masks)
    assert [action["tool"] for action in actions] == [4, 1]

    status, _, err = cli("evaluate", "run", "--env-kwargs", f"force={not force}")
    assert (status, "does not fit" in err) == (2, True)


def test_a_run_opens_where_its_env_cannot_be_imported(cli):
    example = Path(__file__).parents[2] / "envs" / "text_sampler.py"
    Path("mine.py").write_bytes(example.read_bytes())
    train(cli, "mine.py:TupleKnobs")
    Path("mine.py").unlink()
    code = "import sb3x; print(*(x.dtype for x in sb3x.load('run').predict([0.5, 0.5])[0]))"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert printed.split() == ["float32"] * 4 + ["int8"]


def test_an_env_that_is_flat_by_itself_gets_flat_actions(cli):
    train(cli, "CartPole-v1", "wrappers=sb3x.wrappers:FlattenAction")
    assert sb3x.load("run").predict(np.zeros(4))[0].shape == (2,)


def test_a_format_1_run_still_opens_even_on_an_integer_box(cli, tmp_path):
    model = stable_baselines3.PPO("MlpPolicy", Dial(), seed=0)
    model.policy.action_net.bias.data[:] = 7
    model.save("run/best_model.zip")
    extras = {"format_version": 1, "normalization": None, "action_start": None, "assets": None}
    with zipfile.ZipFile("run/best_model.zip", "a") as archive:
        archive.writestr("sb3x.json", json.dumps(extras))
    Path("run/config.yaml").write_text("format_version: 1\nalgo: ppo\nenv: tests.structured:Dial")
    assert sb3x.load("run").predict([0.0], deterministic=True)[0] == 7
    assert evaluate(cli) == 7


def test_wrappers_serve_training_and_evaluation_and_leave_the_returns_alone(cli, monkeypatch):
    Path("mute.py").write_text(
        "import gymnasium\n"
        "def mute(env):\n"
        "    return gymnasium.wrappers.TransformReward(env, lambda reward: 0.0)\n"
    )
    wrappers = "wrappers=[mute.py:mute, {sb3x.wrappers:FrameStack: {frame_stack: 3}}]"
    result, _ = train(cli, "CartPole-v1", wrappers)
    assert result["mean_return"] == result["mean_length"] == evaluate(cli)

    run = Path("run").resolve()
    monkeypatch.chdir(run)
    agent, env = sb3x.load(run), gym.make("CartPole-v1")
    assert agent.model.observation_space.shape == (12,)
    assert agent.predict(agent.wrap(env).reset()[0])[0] in env.action_space
    with pytest.raises(ValueError, match=r"agent\.wrap"):
        agent.predict(env.reset()[0])


def test_a_dry_run_shows_the_wrappers_and_the_stop_without_importing_them(cli):
    settings = ["wrappers=absent:Wrapper", "stop_at_return=-2e2"]
    command = "train --algo ppo --env CartPole-v1 --dry-run --hyperparams"
    config = yaml.safe_load(cli(*command.split(), *settings)[1])
    assert (config["wrappers"], config["stop_at_return"]) == (["absent:Wrapper"], -200)
