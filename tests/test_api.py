"""Runs from Python, with what a notebook has."""

import inspect
import json
import os
import subprocess
import sys
import threading
from importlib import import_module
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
import stable_baselines3
import torch as th
from stable_baselines3.common.envs import BitFlippingEnv
from stable_baselines3.common.vec_env import VecNormalize

import sb3x
from sb3x import objects
from sb3x.cli import _parse
from sb3x.cli.arguments import keywords
from sb3x.envs import Task
from sb3x.errors import InputError, Notice
from sb3x.moved import MOVED
from sb3x.signatures import explanations
from tests.fake_jobs import use_fake_cluster
from tests.toys import FlatGates, random_prices

pytestmark = pytest.mark.usefixtures("cli")

TINY = {"n_steps": 16, "batch_size": 16, "n_epochs": 1, "eval_episodes": 2}


def train(algo="ppo", env=FlatGates, hyperparams=None, **settings):
    settings = {"n_timesteps": 64, "n_envs": 2, "progress_bar": False} | settings
    return sb3x.train(algo, env, hyperparams=TINY | (hyperparams or {}), **settings)


def forget_objects(monkeypatch):
    """As in another process."""
    for table in ("_alive", "_pickles", "_failures"):
        monkeypatch.setattr(objects, table, {})


def weights(run, model="last"):
    return th.nn.utils.parameters_to_vector(sb3x.load(run, model).model.policy.parameters())


@pytest.mark.parametrize(
    ("function", "command"),
    [
        (sb3x.train, "train"),
        (sb3x.sweep, "sweep"),
        (sb3x.tune, "tune"),
        (sb3x.check_env, "check ENV"),
        (sb3x.compare, "compare RUN"),
        (sb3x.Run.evaluate, "evaluate RUN"),
        (sb3x.Run.backtest, "backtest RUN"),
        (sb3x.Run.orders, "orders RUN --prices FILE --cash 1"),
        (sb3x.Run.export, "export RUN"),
    ],
)
def test_every_flag_is_a_keyword_and_is_explained(function, command):
    names = inspect.signature(function).parameters.keys() - {"self"}
    assert vars(_parse(command.split())).keys() - {"command", "csv", "json", "run"} <= names
    assert explanations(function).keys() == names


def test_a_run_is_the_commands_run(cli):
    run = train(env="tests.toys:FlatGates", run_dir="mine", seed=3)
    assert cli("train", "--config", "mine/config.yaml", "--run-dir", "theirs")[0] == 0
    assert th.equal(weights(run), weights("theirs"))
    assert (run.path, run.config["seed"]) == (Path("mine"), 3)
    assert run.evaluate(episodes=3) == json.loads(
        cli("evaluate", run.path, "--episodes", 3, "--json")[1]
    )
    assert run.progress["eval/mean_reward"].max() == run.result["mean_return"]
    assert "Learning curve" in run._repr_html_()
    assert run.agent.model.num_timesteps == 64
    assert run.resume(n_timesteps=96).result["timesteps"] == 96
    assert keywords(_parse(["train", "--seed", "0"]))["seed"] == 0


def test_a_cells_objects_outlive_their_process(monkeypatch):
    class Cell(FlatGates):
        def __init__(self, length):
            super().__init__(length=length[0])

    class Mine(sb3x.PPO):
        pass

    def settings():
        return {
            "env_kwargs": {"length": np.array([5])},
            "hyperparams": {"learning_rate": lambda left: 0.01},
        }

    unbroken = train(Mine, Cell, n_timesteps=128, **settings())
    run = train(Mine, Cell, **settings())
    forget_objects(monkeypatch)
    run = sb3x.Run(run.path)
    assert run.evaluate()["mean_length"] == 5
    assert type(run.agent.model).__name__ == "Mine"
    assert th.equal(weights(run.resume(n_timesteps=128)), weights(unbroken))


def test_a_schedule_that_has_run_down_is_named_on_resuming():
    run = train(hyperparams={"learning_rate": lambda left: 0.01 * left})
    with pytest.warns(Notice, match="function has run down to 0"):
        run.resume(n_timesteps=96)


def test_a_run_takes_a_replay_buffers_class():
    her = {"replay_buffer_class": sb3x.HerReplayBuffer, "learning_starts": 16, "buffer_size": 200}
    her |= {"normalize": False, "n_steps": 1, "learning_rate": 1e-3}
    run = sb3x.train("dqn", lambda: BitFlippingEnv(3), n_timesteps=64, n_envs=1, hyperparams=her)
    assert run.resume(n_timesteps=96).result["timesteps"] == 96
    assert run.agent.model.replay_buffer_class is sb3x.HerReplayBuffer


@pytest.mark.slow
def test_a_table_of_prices_is_stored_as_it_was_given(monkeypatch):
    prices = random_prices(days=300)
    run = train(env=sb3x.envs.PortfolioEnv, env_kwargs={"prices": prices})
    assert run.config["env"] == "Portfolio-v0"
    before = run.backtest()
    other = run.backtest(prices=prices.iloc[:, ::-1])
    assert other["agent"]["sharpe"] == before["agent"]["sharpe"]
    prices.iloc[:] = 1.0
    assert run.backtest() == before
    forget_objects(monkeypatch)
    assert run.backtest() == before
    assert run.resume(n_timesteps=96).result["timesteps"] == 96


def test_what_cannot_be_stored_is_named_at_the_start(monkeypatch):
    lock = threading.Lock()

    def locked():
        assert not lock.locked()
        return FlatGates()

    with pytest.warns(Notice, match="locked cannot be pickled .* give it again"):
        run = train(env=locked)
    expected = run.evaluate()["mean_return"]
    forget_objects(monkeypatch)
    with pytest.raises(InputError, match=r"object:locked-.* Give it again"):
        run.evaluate()
    assert run.evaluate(env=locked)["mean_return"] == expected
    with pytest.raises(InputError, match="so the model could not be saved"):
        train(hyperparams={"learning_rate": lambda left: 0.1 + lock.locked()})
    with pytest.raises(InputError, match="Give the class"):
        train(env=FlatGates())


class Levels(FlatGates):
    """Each split pays another bonus."""

    def __init__(self, levels="easy"):
        super().__init__(gym.spaces.Discrete(3), length=1)
        self.levels = levels

    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, {"easy": 1.0, "hard": 2.0, "secret": 3.0}[self.levels], *rest

    def describe_task(self):
        splits = {"validation": {"levels": "hard"}, "test": {"levels": "secret"}}
        data = Path("data").read_text()
        return Task(
            splits, data=data, baseline=lambda _, mask: mask.argmax(), baseline_name="first"
        )


def test_any_env_can_offer_splits_a_digest_and_a_baseline():
    Path("data").write_text("old")
    run = train(env=Levels)
    result = run.result
    assert (result["split"], result["mean_return"]) == ("validation", 2)
    assert [result["test"][name]["mean_return"] for name in ("agent", "first")] == [3, 3]
    assert result["baseline"]["illegal_actions"] == 0
    assert run.evaluate()["baseline"] == result["baseline"]
    assert run.evaluate(env_kwargs={"levels": "easy"})["mean_return"] == 1
    assert "(first: 2)" in (run.path / "report.html").read_text("utf-8")
    Path("data").write_text("new")
    with pytest.raises(InputError, match="have changed"):
        run.resume(n_timesteps=96)


def test_a_run_starts_from_anothers_weights_and_normalisation():
    shape = {"normalize": True, "policy_kwargs": {"net_arch": [5]}}
    first = train(env="Pendulum-v1", env_kwargs={"g": 1.0}, n_timesteps=640, hyperparams=shape)
    second = train(None, None, {"learning_rate": 1e-12}, init_from=first, seed=1, n_timesteps=32)
    assert (second.config["env_kwargs"], second.result["timesteps"]) == ({"g": 1.0}, 32)
    th.testing.assert_close(weights(second), weights(first, "best"))
    means = [run.agent.scaler.means[""] for run in (first, second)]
    assert means[1] == pytest.approx(means[0], abs=0.1)
    with pytest.raises(InputError, match="cannot start from"):
        train(env="MountainCarContinuous-v0", init_from=first, run_dir="never")
    assert not Path("never").exists()


@pytest.mark.parametrize(
    ("cls", "env"),
    [
        (sb3x.Rainbow, "CartPole-v1"),
        (sb3x.MaskablePPO, "tests.toys:FlatGates"),
        *((getattr(stable_baselines3, name), "CartPole-v1") for name in ("PPO", "A2C", "DQN")),
        *((getattr(stable_baselines3, name), "Pendulum-v1") for name in ("SAC", "TD3")),
    ],
)
def test_a_plain_zip_is_scored_on_the_env_that_is_given(cli, cls, env):
    model = cls("MlpPolicy", FlatGates() if ":" in env else env, seed=0)
    model.save("plain.zip")
    assert "Pass --env" in cli("evaluate", "plain.zip")[2]
    result = json.loads(cli("evaluate", "plain.zip", "--env", env, "--episodes", 1, "--json")[1])
    assert result["algo"].replace("_", "") == cls.__name__.lower()
    venv = sb3x.make_vec_env(FlatGates if ":" in env else env, seed=1_000_000)
    assert result["mean_return"] == pytest.approx(sb3x.evaluate_policy(model, venv, 1)[0])


def test_a_plain_zip_that_lacks_its_normalisation_is_named():
    venv = VecNormalize(sb3x.make_vec_env("CartPole-v1", seed=0))
    stable_baselines3.A2C("MlpPolicy", venv).learn(20).save("plain.zip")
    with pytest.warns(Notice, match="VecNormalize"):
        sb3x.Run("plain.zip").evaluate(env="CartPole-v1", episodes=1)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The env's actions are flattened")
def test_a_plain_zip_exports_its_envs_own_actions():
    sb3x.PPO("MlpPolicy", sb3x.make_vec_env("Platform-v0")).save("plain.zip")
    assert sb3x.Run("plain.zip").export(env="Platform-v0", observations=20) == Path("plain.onnx")
    assert len(json.loads(Path("plain.json").read_text())["outputs"]) > 1


def test_a_check_takes_a_class_or_an_env():
    for env in (FlatGates, FlatGates()):
        report = sb3x.check_env(env)
        assert not report.faults
        assert "maskable_ppo" in repr(report)


def test_sweeps_searches_and_comparisons_are_tables(monkeypatch):
    use_fake_cluster(monkeypatch, lambda job: job.config.seed + job.config.hyperparams["gamma"])
    shared = {"n_timesteps": 100, "n_envs": 1}
    jobs = sb3x.sweep(
        sb3x.PPO, FlatGates, seeds=range(2), grid={"gamma": np.array([0.5, 1])}, **shared
    )
    assert jobs["mean_return"].tolist() == [0.5, 1, 1.5, 2]
    table = sb3x.compare(jobs)
    assert table.set_index("name")["mean"].to_dict() == {"ppo gamma=0.5": 1, "ppo gamma=1.0": 1.5}
    pd.testing.assert_frame_equal(table, sb3x.compare(*map(sb3x.Run, jobs["run"])))
    assert not Path("compare.html").exists()

    trials = sb3x.tune("ppo", FlatGates, search={"gamma": "0.5..1"}, trials=3, **shared)
    best = sb3x.train(config=trials.attrs["config"], dry_run=True)
    assert best["hyperparams"]["gamma"] == trials["gamma"].max() == trials["gamma"][0]
    with pytest.raises(InputError, match="Did you mean 'n_timesteps'"):
        sb3x.sweep("ppo", FlatGates, timesteps=1)


@pytest.mark.slow
def test_a_script_with_no_main_guard_sweeps_its_own_class():
    Path("script.py").write_text(
        "import gymnasium as gym, sb3x\n"
        "print('begun')\n"
        "def short(): return gym.make('CartPole-v1', max_episode_steps=3)\n"
        "print(*sb3x.sweep('a2c', short, n_timesteps=10)['mean_return'])\n"
    )
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["begun", "3.0"]
    (folder,) = Path("runs/sweep").glob("a2c_short*")
    assert sb3x.Run(folder).evaluate()["mean_return"] == 3


def test_the_modules_of_earlier_releases_still_import():
    for old, new in MOVED.items():
        assert import_module(f"sb3x.{old}") is import_module(f"sb3x.{new}")


@pytest.mark.slow
def test_a_cell_that_is_run_in_another_process_names_the_same_job():
    cell = (
        "import sb3x\n"
        "class Cell:\n"
        "    kinds = set('abcdefg')\n"
        "print(sb3x.train('ppo', Cell, dry_run=True)['env'])"
    )
    command = [sys.executable, "-c", cell]
    names = {
        subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12"
    }
    assert len(names) == 1
