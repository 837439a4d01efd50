import json
import sys
from pathlib import Path

import pytest

from tests.fake_jobs import use_fake_cluster

POLE = ["sweep", "--env", "CartPole-v1", "-n", 100]
POLE_FILE = "import gymnasium\ndef make(): return gymnasium.make('CartPole-v1')\n"


@pytest.fixture
def cluster(monkeypatch):
    return use_fake_cluster(monkeypatch, lambda job: 10 + job.config.seed, slots=2)


def states(cli, *arguments):
    return [job["state"] for job in json.loads(cli(*arguments, "--json")[1])["jobs"]]


def test_each_job_has_the_config_that_train_would(cli, cluster):
    Path("grid.yaml").write_text("policy_kwargs:\n  net_arch: [[8], [8, 8]]")
    grid = ["learning_rate=1e-3,lin_1e-4", "env_kwargs.sutton_barto_reward=[true]", "grid.yaml"]
    status, out, err = cli(*POLE, "--algo", "ppo", "a2c", "--seeds", 0, 1, "--grid", *grid)
    assert status == 0, err
    assert len(cluster.started) == len(list(Path("runs/sweep").glob("*/result.json"))) == 16
    train = "train --algo a2c --env CartPole-v1 -n 100 --seed 1 --keep-checkpoints 0 --dry-run"
    pairs = ["learning_rate=lin_1e-4", "policy_kwargs={net_arch: [8, 8]}"]
    expected = cli(
        *train.split(), "--env-kwargs", "sutton_barto_reward=true", "--hyperparams", *pairs
    )[1]
    assert cluster.started[-1].config.to_yaml() == expected
    assert "CartPole-v1: a2c learning_rate=lin_1e-4 policy_kwargs.net_arch=[8, 8]" in out
    assert Path("runs/sweep/compare.html").is_file()


def test_only_jobs_with_the_same_settings_are_skipped(cli, cluster):
    command = [*POLE, "--algo", "a2c", "--seeds", 0]
    assert states(cli, *command) == ["finished"]
    assert states(cli, *command, 1, 2, "--dry-run") == ["finished", "to run", "to run"]
    assert states(cli, *command, 1) == ["skipped", "finished"]
    assert states(cli, *command, "--hyperparams", "gamma=0.5") == ["finished"]
    next(Path("runs/sweep").glob("*seed1*/result.json")).write_text("{")
    assert states(cli, *command, 1) == ["skipped", "finished"]
    assert len(cluster.started) == 4


@pytest.mark.filterwarnings("default::sb3x.errors.Notice")
def test_a_job_whose_code_has_changed_runs_again_and_the_old_run_is_kept(cli, cluster):
    Path("pole.py").write_text(POLE_FILE)
    command = ["sweep", "--algo", "a2c", "--env", "pole.py:make"]
    assert states(cli, *command) + states(cli, *command) == ["finished", "skipped"]
    Path("pole.py").write_text(POLE_FILE + "SPEED = 2\n")
    assert "pole.py has changed" in cli(*command)[2]
    assert len(cluster.started) == 2
    assert len(list(Path("runs/sweep/outdated").glob("*/result.json"))) == 1
    assert len(json.loads(cli("compare", "runs", "--json")[1])["groups"][0]["runs"]) == 1


def test_a_failed_job_stops_no_other_and_is_tried_by_the_next_command(cli, cluster):
    cluster.score = lambda job: 1 / job.config.seed
    command = [*POLE, "--algo", "a2c", "--seeds", 0, 1, 2]
    status, _, err = cli(*command)
    assert (status, "1 of 3 jobs failed: a2c on CartPole-v1, seed 0" in err) == (1, True)
    (log,) = Path("runs/sweep/failed").glob("*/log.txt")
    assert "division by zero" in log.read_text()
    cluster.score = lambda job: 1
    assert states(cli, *command) == ["finished", "skipped", "skipped"]
    assert not log.exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--algo ppo sac", "sac does not fit CartPole-v1"),
        ("--algo ppo dqn --grid n_epochs=1,2", "dqn CartPole-v1 n_epochs=1: "),
        ("--algo ppo --grid gamma=0.9,7", "gamma=7"),
        ("--algo ppo --grid env_kwargs.speed=1,2", "speed"),
        ("--algo ppo --grid gamma=[]", "has no values"),
        ("--algo ppo --grid gamma", "takes KEY=VALUES"),
        ("--algo ppo --grid seed=1,2", "a flag of its own"),
        ("--algo ppo --grid gamma=0.5,1 --hyperparams gamma=1", "gamma is given too"),
        ("--algo ppo --seeds 0 -1", "seed=-1"),
        ("--algo ppo --files nowhere", "nowhere does not exist"),
        ("--algo ppo --workers 0", "1 or more"),
        ("", "No algo"),
    ],
)
def test_bad_input_is_refused_before_any_job_starts(cli, cluster, arguments, message):
    status, _, err = cli(*POLE, *arguments.split())
    assert (status, cluster.started, list(Path().iterdir())) == (2, [], [])
    assert message in err


@pytest.mark.parametrize(("command", "package"), [("sweep", "distributed"), ("tune", "optuna")])
def test_a_missing_extra_is_named_and_a_dry_run_needs_none(cli, monkeypatch, command, package):
    monkeypatch.setitem(sys.modules, package, None)
    arguments = [command, "--algo", "ppo", "--env", "CartPole-v1"]
    status, _, err = cli(*arguments)
    assert (status, f'pip install ".[{command}]"' in err) == (2, True)
    assert cli(*arguments, "--dry-run")[0] == 0
    assert not Path("runs").exists()
