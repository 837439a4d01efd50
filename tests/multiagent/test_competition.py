import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import yaml

import sb3x
from sb3x.errors import InputError
from tests.team_probes import duel

pytestmark = pytest.mark.slow

DUEL = "tests.team_probes:duel"
QUICK_Q = partial(sb3x.VDN, learning_rate=0.01, batch_size=16, learning_starts=20, train_freq=3)
QUICK_PG = partial(sb3x.IPPO, learning_rate=0.01, n_steps=8, recurrent=True)


def test_each_group_learns_from_its_own_reward_with_its_own_algorithm(tmp_path):
    venv = sb3x.make_vec_env(duel, 4, seed=0)
    model = sb3x.Competition("MlpPolicy", venv, {"hider": QUICK_Q, "seeker": QUICK_PG}, seed=0)
    model.learn(400).save(tmp_path / "model")
    loaded = sb3x.Competition.load(tmp_path / "model", env=venv)
    assert loaded.predict(venv.reset(), deterministic=True)[0].tolist() == [[0, 1, 0]] * 4
    assert loaded.learners["hider"]._n_updates == model.learners["hider"]._n_updates > 0
    assert loaded.learn(40, reset_num_timesteps=False)._n_updates > model._n_updates


def test_a_random_group_stays_random_when_the_rest_are_deterministic():
    venv = sb3x.make_vec_env(duel, 100, seed=0)
    model = sb3x.Competition("MlpPolicy", venv, {"hider": sb3x.IQL, "seeker": sb3x.RandomAgent})
    hider, seeker, _ = model.predict(venv.reset(), deterministic=True)[0].T
    assert len(set(hider)) == 1
    assert 0.3 < np.mean(seeker) < 0.7


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ({"hider": sb3x.IQL}, "learner for the group 'seeker'"),
        ({"hiders": sb3x.IQL}, "Did you mean 'hider'"),
        ({"hider": sb3x.IQL, "seeker": sb3x.PPO}, "needs a team algorithm"),
    ],
)
def test_groups_that_do_not_fit_are_named(groups, message):
    with pytest.raises(InputError, match=message):
        sb3x.Competition("MlpPolicy", duel(), groups)


def test_a_run_reports_each_groups_return(cli):
    flags = ["--env", DUEL, "-n", 400, "--n-envs", 4, "--run-dir", "run"]
    groups = ["--algo", "ippo", "--groups", "seeker=random"]
    status, out, err = cli(
        "train", *groups, *flags, "--hyperparams", "learning_rate=0.01", "n_steps=8"
    )
    assert status == 0, err
    result = json.loads(Path("run/result.json").read_text())
    assert result["group_returns"]["hider"] == 2
    assert 0 < result["group_returns"]["seeker"] < 1
    assert "hider" in out
    assert (
        json.loads(cli("evaluate", "run", "--json")[1])["group_returns"] == result["group_returns"]
    )
    assert "rollout/return_seeker" in Path("run/progress.csv").read_text()


@pytest.mark.parametrize(("groups", "kind"), [("auto", sb3x.Competition), ("together", sb3x.IQL)])
@pytest.mark.filterwarnings("ignore:The run made no update")
def test_groups_that_compete_learn_apart_unless_told_otherwise(cli, groups, kind):
    Path("run.yaml").write_text(yaml.safe_dump({"algo": "iql", "env": DUEL, "groups": groups}))
    assert cli("train", "--config", "run.yaml", "-n", 32, "--run-dir", "run")[0] == 0
    assert type(sb3x.load("run").model) is kind


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--algo", "iql", "--env", DUEL, "--groups", "seekers=random"], "Did you mean 'seeker'"),
        (["--algo", "iql", "--env", DUEL, "--groups", "seeker=ppo"], "multi-agent algorithm"),
        (["--algo", "qmix", "--env", "CartPole-v1"], "has one agent"),
        (
            ["--algo", "qmix", "--env", "MPESpread-v0", "--env-kwargs", "continuous_actions=true"],
            "maddpg",
        ),
    ],
)
def test_the_command_line_names_what_does_not_fit(cli, flags, message):
    status, _, err = cli("train", *flags)
    assert status == 2
    assert message in err
