import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sb3x
from sb3x.envs import PortfolioEnv
from tests.toys import ShiftedGates, random_prices, trending_prices

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("default::sb3x.errors.Notice")]
ROOT = Path(__file__).parents[2]
WAREHOUSE = f"{ROOT / 'envs' / 'warehouse.py'}:Warehouse"
TINY = ["-n", 256, "--n-envs", 2, "--hyperparams", "n_steps=32", "batch_size=32", "n_epochs=1"]


@pytest.fixture
def train(cli):
    def run(env, *more, algo="maskable_ppo", status=0):
        outcome = cli("train", "--algo", algo, "--env", env, "--run-dir", "run", *TINY, *more)
        assert outcome[0] == status, outcome[2]
        return outcome[1:]

    return run


def result_of(run="run"):
    return json.loads(Path(run, "result.json").read_text())


def evaluate(cli, *arguments):
    status, out, err = cli("evaluate", *arguments, "--json")
    assert status == 0, err
    return json.loads(out)


def test_the_main_job_fills_its_folder_and_reports_test_beside_equal_weight(train):
    out, err = train("Portfolio-v0", "eval_every=128", "--checkpoint-every", 128)
    names = {path.name.split(".tfevents")[0] for path in Path("run").iterdir()}
    assert names == {
        *("config.yaml", "model.zip", "best_model.zip", "checkpoints", "progress.csv"),
        *("events.out", "report.html", "result.json"),
    }
    result = result_of()
    expected = {"algo": "maskable_ppo", "env": "Portfolio-v0", "seed": 0, "timesteps": 256}
    assert result.items() >= (expected | {"illegal_actions": 0, "split": "validation"}).items()
    assert (result["test"]["start"], result["test"]["end"]) == ("2018-01-17", "2022-12-28")
    assert f"Equal weight {result['test']['equal_weight']['total_return']:+.1%}" in " ".join(
        out.split()
    )
    assert "100%" in err
    assert "<svg" in Path("run/report.html").read_text()
    scores = pd.read_csv("run/progress.csv")["eval/mean_reward"].dropna()
    assert (len(scores), scores.iloc[-1]) == (2, result["mean_return"])
    assert sb3x.load("run/checkpoints/128", "last").model.num_timesteps == 128


@pytest.mark.parametrize("seed", [1, 2])
def test_the_preset_beats_equal_weight_out_of_sample_on_planted_trends(cli, seed):
    trending_prices(2500, 8, seed).to_csv("trends.csv")
    command = "train --algo maskable_ppo --env Portfolio-v0 --env-kwargs prices=trends.csv"
    assert cli(*command.split(), "-n", 150_000, "--seed", seed, "--run-dir", "run")[0] == 0
    test = result_of()["test"]
    assert test["agent"]["sharpe"] >= test["equal_weight"]["sharpe"] + 1


def test_test_prices_do_not_shape_the_models_or_the_choice_between_them(train):
    prices, outcomes = random_prices(200), []
    for scale in (1, 1.1):
        prices.iloc[170:] *= scale ** np.arange(30)[:, None]
        prices.to_csv("prices.csv")
        train("Portfolio-v0", "normalize=true", "--env-kwargs", "prices=prices.csv")
        weights = [
            sb3x.load("run", m).model.policy.parameters_to_vector() for m in ("best", "last")
        ]
        outcomes.append((weights, result_of()["test"]))
        shutil.rmtree("run")
    np.testing.assert_array_equal(outcomes[0][0], outcomes[1][0])
    assert outcomes[0][1] != outcomes[1][1]


def test_a_loaded_agent_repeats_the_result_from_raw_observations(train, cli, monkeypatch):
    prices = random_prices(200)
    prices.to_csv("prices.csv")
    train("Portfolio-v0", "normalize=true", "policy=MlpPolicy", "--env-kwargs", "prices=prices.csv")
    result, agent = result_of(), sb3x.load("run")
    env = PortfolioEnv(split="test", **sb3x.Run("run").config["env_kwargs"])
    (observation, info), is_over = env.reset(), False
    while not is_over:
        action, _ = agent.predict(observation, deterministic=True, action_masks=env.action_masks())
        observation, _, _, is_over, info = env.step(action)
    assert info["wealth"] - 1 == pytest.approx(result["test"]["agent"]["total_return"])

    monkeypatch.chdir("run")
    assert evaluate(cli, ".")["mean_return"] == result["mean_return"]
    on_test = evaluate(cli, ".", "--env-kwargs", "split=test")
    assert on_test["mean_return"] == pytest.approx(np.log(info["wealth"]), abs=1e-6)
    assert evaluate(cli, ".", "--model", "last", "--episodes", 2)["timesteps"] == 256

    for other, message in (
        (prices.iloc[:, ::-1], "in that order"),
        (prices.iloc[:, 1:], "not fit"),
    ):
        other.to_csv("other.csv")
        status, _, err = cli("evaluate", ".", "--env-kwargs", "prices=other.csv")
        assert status == 2
        assert message in err


def test_training_on_all_the_data_is_called_in_sample(train):
    random_prices().to_csv("prices.csv")
    _, err = train("Portfolio-v0", "--env-kwargs", "prices=prices.csv", "split=all")
    assert "test split is not out of sample" in err


@pytest.mark.parametrize(
    "env", ["sb3x:PortfolioDiscrete-v0", "PortfolioContinuous-v0", "sb3x.envs:PortfolioEnv"]
)
def test_each_way_to_name_a_portfolio_gets_its_splits(train, env):
    random_prices().to_csv("prices.csv")
    train(env, "--env-kwargs", "prices=prices.csv", algo="ppo")
    assert result_of()["split"] == "validation"
    assert result_of()["test"]["end"] == "2001-06-15"


@pytest.mark.parametrize("env", ["tests.toys:DictGates", "tests.toys:InfoGates", "CartPole-v1"])
def test_other_envs_train_and_evaluate_alike(train, cli, env):
    train(env, "policy_kwargs={net_arch: [8], activation_fn: ReLU}", "eval_episodes=3", algo="ppo")
    again = evaluate(cli, "run")
    keys = ("algo", "env", "seed", "episodes", "mean_return", "std_return", "illegal_actions")
    assert {key: again[key] for key in keys} == {key: result_of()[key] for key in keys}
    assert again["illegal_actions"] == 0
    assert evaluate(cli, "run", "--seed", 5)["mean_return"] != again["mean_return"]


def test_pictures_get_a_cnn_and_keep_their_masks(train, cli):
    _, err = train("tests.toys:PixelGates")
    assert "not normalised" in err
    assert "Cnn" in type(sb3x.load("run").model.policy).__name__
    assert result_of()["illegal_actions"] == evaluate(cli, "run")["illegal_actions"] == 0


def test_the_example_env_learns(cli):
    flags = ["--env-kwargs", "shelves=3", "days=20", "-n", 16_000, "--run-dir", "run"]
    assert cli("train", "--algo", "maskable_ppo", "--env", WAREHOUSE, *flags)[0] == 0
    assert result_of()["mean_return"] > 2  # Trading at random loses, and never trading gives 0.
    assert result_of()["illegal_actions"] == 0


def test_a_loaded_agent_gives_the_envs_own_action_numbers(train):
    train("tests.toys:ShiftedGates")
    agent, env = sb3x.load("run"), ShiftedGates()
    assert agent.predict(np.zeros(3), action_masks=[1, 0, 0])[0] == -1
    sb3x.evaluate_policy(agent, env, 3, warn=False)
    assert (env.violations, result_of()["illegal_actions"]) == (0, 0)


def test_an_env_may_print_and_its_name_stays_text(train, cli):
    source = (
        "from tests.toys import FlatGates\nprint('hi')\ndef make(): print('hi'); return FlatGates()"
    )
    Path("<b>&.py").write_text(source)
    train("<b>&.py:make")
    assert evaluate(cli, "run")["episodes"] == 10
    page = Path("run/report.html").read_text()
    assert "&lt;b&gt;&amp;.py" in page
    assert "<b>" not in page


def test_a_run_never_overwrites_another(train, cli):
    train("CartPole-v1", algo="ppo")
    before = Path("run/model.zip").read_bytes()
    assert "never overwrites" in train("CartPole-v1", algo="ppo", status=2)[1]
    assert Path("run/model.zip").read_bytes() == before
    for _ in range(2):
        cli("train", "--config", "run/config.yaml")
    first, second = (sb3x.load(run).model.policy for run in Path("runs").iterdir())
    np.testing.assert_array_equal(first.parameters_to_vector(), second.parameters_to_vector())


def test_a_failure_during_training_exits_1_and_keeps_the_model(train):
    _, err = train("tests.toys:ShutGates", status=1)
    assert "ShutGates (env 0 of 2) gave an action mask that is all False" in err
    assert sb3x.load("run", "last").model.num_timesteps == 6


def test_an_endless_evaluation_is_cut_short(train):
    _, err = train("tests.toys:FlatGates", "eval_max_steps=20", "--env-kwargs", "length=.inf")
    assert "eval_max_steps=20" in err
    assert (result_of()["episodes"], result_of()["mean_length"]) == (2, 20)
    assert "No episode ended" in Path("run/report.html").read_text()


def test_a_damaged_model_is_named(train, cli):
    train("CartPole-v1", algo="ppo")
    Path("run/best_model.zip").write_bytes(b"")
    status, _, err = cli("evaluate", "run")
    assert status == 2
    assert "best_model.zip" in err


def test_ctrl_c_exits_130_and_keeps_the_model(tmp_path):
    command = [sys.executable, ROOT / "scripts" / "train.py", "--algo", "ppo", "--env", WAREHOUSE]
    with subprocess.Popen(
        [*command, "-n", "1e9", "--run-dir", tmp_path],
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        progress = tmp_path / "progress.csv"
        while process.poll() is None and not (progress.exists() and progress.stat().st_size):
            time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        err = process.communicate()[1]
    assert process.returncode == 130
    assert "Traceback" not in err
    assert sb3x.load(tmp_path, "last").model.num_timesteps > 0
