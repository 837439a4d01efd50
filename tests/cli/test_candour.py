"""A run says what went wrong, and can go on once that is mended."""

import json
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import sb3x
from tests.cli.test_resume import MISHAPS, OFTEN, resume, run  # noqa: F401
from tests.resumes import command, logs

# ruff: noqa: F811
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("default::sb3x.errors.Notice")]

READER = """
import time, gymnasium as gym, numpy as np
import pay_rules

class Reader(gym.Env):
    observation_space, action_space = gym.spaces.Box(0, 9, (1,)), gym.spaces.Discrete(2)

    def __init__(self, edits=False):
        self.table, self.rate = np.loadtxt("pay.csv"), pay_rules.RATE
        self.steps, self.edits = 0, edits
        self.made_at, self.names = time.perf_counter(), set("abcdef")

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.float32([0]), {}

    def step(self, action):
        self.steps += 1
        if self.edits and self.steps == 9:
            print("# edited", file=open(__file__, "a"))
        return np.float32([0]), self.rate * self.table[self.steps // 50], True, False, {}
"""


@pytest.fixture
def reader(cli, monkeypatch):
    """An env in a file, which reads a module and a table. Calling this is like a new process."""
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("reader.py").write_text(READER)
    Path("pay_rules.py").write_text("RATE = 1\n")
    Path("pay.csv").write_text("1\n1\n1\n")

    def forget():
        for name in ("_sb3x_env_reader", "pay_rules"):
            sys.modules.pop(name, None)

    yield forget
    forget()


def start(run, *more, status=0, steps=64):
    flags = "--env", "reader.py:Reader", *OFTEN, *more
    return run(*command("pg", *flags, steps=steps), status=status)


@pytest.mark.parametrize(
    ("file", "text", "note", "pay"),
    [
        ("pay.csv", "2\n2\n2\n", "the data in Reader.table have changed", 2),
        ("pay_rules.py", "RATE = 3\n", "the code of pay_rules has changed", 3),
        ("pay.csv", "1.0\n1\n1\n", None, 1),
    ],
)
def test_a_resumed_run_trains_on_what_the_env_now_reads(run, resume, reader, file, text, note, pay):
    start(run)
    Path(file).write_text(text)
    reader()
    err = resume("-n", 192)
    assert note in err if note else "new episodes" not in err
    assert logs("run")["rollout/ep_rew_mean"].dropna().iloc[-1] == pay


def test_an_edit_during_the_run_is_noticed(run, resume, reader):
    start(run, "--env-kwargs", "edits=true")
    reader()
    assert "the code of reader has changed" in resume("-n", 72)


def test_a_run_goes_on_once_a_nan_in_its_data_is_mended(run, resume, reader):
    Path("pay.csv").write_text("1\nnan\n1\n")
    assert "NaN in its reward" in start(run, status=1, steps=128)
    Path("pay.csv").write_text("1\n1\n1\n")
    assert "the data in Reader.table have changed" in resume()


@pytest.mark.parametrize(
    ("algo", "first", "changes"),
    [
        ("ppg", "", {"learning_rate": 1e-5, "n_steps": 8, "gamma": 0.5}),
        ("sac", "ent_coef=0.2", {"ent_coef": 0.1, "learning_starts": 70, "batch_size": 4}),
        ("dqn", "", {"n_steps": 3, "exploration_final_eps": 0.5}),
        ("mappo", "", {"clip_range": 0.05, "n_epochs": 2}),
    ],
)
def test_a_resumed_run_takes_and_records_a_setting_that_leaves_the_shapes_alone(
    run, resume, algo, first, changes
):
    run(*command(algo, steps=64, changes=first))
    pairs = [f"{name}={value}" for name, value in changes.items()]
    assert "Nothing is left to train" in resume("--hyperparams", *pairs, status=2)
    resume("-n", 192, "--hyperparams", *pairs)
    model = sb3x.load("run", "last").model
    assert {name: getattr(model, name) for name in changes} == changes
    recorded = json.loads(Path("run/result.json").read_text())["changes"]
    assert {(row["timesteps"], row["setting"], row["after"]) for row in recorded} == {
        (64, f"hyperparams.{name}", value) for name, value in changes.items()
    }
    for name in changes.keys() & {"learning_rate", "ent_coef"}:
        assert logs("run")[f"train/{name}"].dropna().iloc[-1] == pytest.approx(changes[name])


def test_an_argument_of_the_env_may_change_unless_it_changes_the_spaces(run, resume):
    flags = "--env", f"{Path(__file__).parents[2]}/envs/warehouse.py:Warehouse"
    run(*command("pg", *flags, "--env-kwargs", "days=9", steps=64, changes="normalize=false"))
    assert "does not fit" in resume("-n", 128, "--env-kwargs", "shelves=3", status=2)
    assert "shapes what it saved" in resume("--hyperparams", "normalize=true", status=2)
    assert "because env_kwargs.days changed" in resume("-n", 1000, "--env-kwargs", "days=2")
    assert logs("run")["rollout/ep_len_mean"].dropna().iloc[-1] == 2


@pytest.mark.parametrize(
    ("flags", "kept"), [([], "No model was saved"), (OFTEN, "Only its earlier checkpoints")]
)
def test_a_failed_run_claims_no_model_that_it_did_not_save(run, flags, kept):
    arguments = command("rainbow", *flags, *MISHAPS, "mishap=observation", changes="eval_every=999")
    assert kept in run(*arguments, status=1)
    assert not Path("run/model.zip").exists()


@pytest.mark.parametrize("algo", ["dqn", "tqc", "masac"])
def test_a_run_that_makes_no_update_says_so(run, algo):
    assert "made no update" in run(*command(algo, steps=32, changes="learning_starts=99"))


def test_illegal_actions_are_not_counted_where_no_mask_was_checked(cli):
    assert "not checked, since the env gives no masks" in cli(*command("dqn", steps=32))[1]
    assert (
        cli(*command("pg", run="masked", steps=32))[1].split("Illegal actions")[1].split()[0] == "0"
    )


class Sloppy(gym.Env):
    action_space = spaces.Discrete(2)

    def __init__(self, fault):
        self.fault = fault
        kinds = {"choice": spaces.Discrete(2), "fraction": spaces.Box(0, 9, (2,), int)}
        self.observation_space = kinds.get(fault, spaces.Box(0, 1, (2,)))

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), {}

    def step(self, action):
        faults = {"choice": 2, "fraction": [0.5, 1], "range": [0, 7], "shape": [0, 0, 0]}
        reward = np.ones(1) if self.fault == "reward" else 1
        return np.array(faults.get(self.fault, [0, 0])), reward, True, False, {}


@pytest.mark.parametrize(
    ("fault", "status", "message"),
    [
        ("reward", 2, "the reward is array([1.]), and must be one number"),
        ("choice", 2, "is not in Discrete(2)"),
        ("shape", 2, "of shape (3,)"),
        ("fraction", 0, "Its fractions are cut off"),
        ("range", 0, "from 0 to 7"),
    ],
)
def test_the_first_steps_are_checked(run, fault, status, message):
    flags = "--env", f"{__file__}:Sloppy", "--env-kwargs", f"fault={fault}"
    err = run(*command("a2c", *flags, family="pg", steps=16), status=status)
    assert err.count(message) == 1
    assert "Traceback" not in err


@pytest.mark.parametrize(
    ("algo", "setting", "message"),
    [
        ("dqn", "buffer_size=1e12", "buffer_size=1000000000000 needs"),
        ("qmix", "buffer_size=1e12", "buffer_size=1000000000000 needs"),
        ("sac", "batch_size=1e11", "batch_size=100000000000 needs"),
        ("ppg", "n_steps=1e11", "n_steps=100000000000 needs"),
        ("dqn", "policy_kwargs={net_arch:[1000000,1000000]}", "net_arch=[1000000, 1000000] needs"),
        ("ppg", "policy_kwargs={optimizer_class:LBFGS}", "optimizer_class LBFGS needs"),
    ],
)
def test_a_setting_that_cannot_work_is_named_before_the_run(run, algo, setting, message):
    assert message in run(*command(algo, changes=setting), status=2)
    assert not Path("run").exists()


@pytest.mark.parametrize("words", [command("dqn", run="x" * 300), ["evaluate", "x" * 300]])
def test_a_name_that_is_too_long_is_bad_input(run, words):
    assert "too long" in run(*words, status=2)


def test_check_lists_only_the_algorithms_that_take_the_observations(cli):
    def listed(env):
        return cli("check", env)[1].split("Algorithms")[1].split("\n")[0].replace(",", "").split()

    assert "ars" in listed("CartPole-v1")
    assert {"ars", "trpo"} & set(listed("stable_baselines3.common.envs:SimpleMultiObsEnv")) == {
        "trpo"
    }
